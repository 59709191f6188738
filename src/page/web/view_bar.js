// What the tabs that show a stack view share: the choice of the view, its total, and its remarks.
import { data, viewNamed } from "data";
import { button, element, marked } from "dom";
import { amount, counted, moment, percent, time } from "format";
import { chosenRow, foundFunctions, hasRange, isNarrowed, isSearching } from "selection";
import { choose, state } from "state";
import { weigh } from "weights";

/** @typedef {import("dom").Child} Child */
/** @typedef {{children: Child[], shown?: () => void}} Panel `shown` is called once the children are in the document. */

/**
 * @param {string} text
 * @param {"inverted" | "native" | "old" | "compare" | "counters"} key
 * @param {Partial<import("state").State>} more
 */
export function toggle(text, key, more = {}) {
  return button(text, () => choose({ [key]: !state[key], ...more }), { "aria-pressed": state[key] });
}

/** @param {import("data").View} view */
function describeTotal(view) {
  const { now, before } = weigh(view);
  const total = marked(element("strong", amount(view.unit, now.total)), { id: "total" });
  if (before) return element("span", `Old ${amount(view.unit, before.total)}, new `, total);
  return element(
    "span",
    total,
    state.zoom.length > 0 && ` in this frame, ${percent(now.total, now.whole)} of ${amount(view.unit, now.whole)}`,
  );
}

/** @param {import("data").View} view */
function describeMatches(view) {
  const [found, { now }] = [foundFunctions(), weigh(view)];
  const [weight, matches] = [now.ofFunctions(found), found.reduce((sum, one) => sum + one, 0)];
  const text = matches
    ? `${amount(view.unit, weight)}, ${percent(weight, now.total)}, is in stacks that match`
    : `None of ${counted(found.length - 1, "function")} matches`;
  return marked(element("span", text), { id: "matches" });
}

/**
 * Returns the bar above a stack view.
 * @param {Child[]} extras
 */
export function viewBar(...extras) {
  const view = viewNamed(state.view);
  const buttons = data.views
    .filter(one => !one.missing || one === view)
    .map(one =>
      button(one.title, () => choose({ view: one.view, zoom: [] }), {
        "aria-pressed": one === view,
        "data-key": `view ${one.view}`,
      }),
    );
  const views = marked(element("div", ...buttons), { id: "views", role: "group", "aria-label": "Stack views" });
  return element(
    "div.bar",
    views,
    !view.missing && describeTotal(view),
    !view.missing && isSearching() && describeMatches(view),
    ...extras,
  );
}

/** Returns why the chosen view shows nothing, or "". */
export function whyEmpty() {
  const view = viewNamed(state.view);
  const { now, before } = weigh(view);
  if (view.missing || now.total || before?.total) return view.missing ?? "";
  return isNarrowed() || state.zoom.length
    ? "This view has nothing for what is chosen. The buttons at the top take choices back."
    : "This view has nothing.";
}

/** Returns what makes the view's figures differ from the truth, or from the terminal's. */
export function viewRemarks() {
  const view = viewNamed(state.view);
  const { slot, range, mergedStacks, exact } = weigh(view).now;
  const remarks = [
    view.remark && `Whole trace: ${view.remark}`,
    slot &&
      hasRange() &&
      `This view tells times apart to ${time(slot)}, so it covers ${moment(range[0], slot)} to ${moment(Math.min(range[1], data.trace.to), slot)}.`,
    slot && state.request && !data.requests.steps[chosenRow()] && "The page has no room for this request's samples.",
    mergedStacks &&
      `Rare stacks are merged as [rare stacks]${exact ? " in the graphs" : ", so a function's total may be too low"}.`,
    view.view === "async" && state.thread && "A request has no one thread, so the chosen thread does not apply here.",
  ].filter(Boolean);
  return remarks.length > 0 && marked(element("p.quiet", remarks.join(" ")), { id: "remarks" });
}
