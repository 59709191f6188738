// One request: its steps from start to end, and its stacks.
import { data, describePlace, functionAt, lineOf, textOf, viewNamed } from "data";
import { button, element, marked, swatch } from "dom";
import { sidesOf } from "flames_tab";
import { counted, moment, percent, time } from "format";
import { graph } from "graph";
import { calleesOf, pathTo } from "layout";
import { firstStep, routeOf, showTimes, timesOf } from "requests";
import { choose, state } from "state";
import { table } from "table";
import { managedTree } from "tree";

const { requests, steps } = data;
const lengthOf = (/** @type {number[]} */ run) => run.reduce((sum, step) => sum + steps.length[step], 0);

/**
 * Returns "sql in Store.Load at Store.cs:9: SELECT 1".
 * @param {number} step
 */
export function describeStep(step) {
  const [place, text] = [describePlace(steps.place[step]), textOf(steps.text[step])];
  return `${textOf(steps.kind[step])}${steps.failed[step] ? " (failed)" : ""}${place && ` in ${place}`}${text && `: ${text}`}`;
}

/**
 * Returns the changes that show the code of a step.
 * @param {number} step
 */
export function codeOf(step) {
  const place = steps.place[step];
  return { tab: lineOf(place) ? "source" : "flames", view: "async", zoom: [], place, fn: functionAt(place) };
}

/**
 * Returns a key that steps of the same kind and line share.
 * @param {number} step
 */
export const likenessOf = step => steps.place[step] * 64 + data.timeKinds.indexOf(textOf(steps.kind[step]));

/**
 * Names the line that has most of the request's time.
 * @param {number[]} all
 * @param {number} duration
 */
function verdict(all, duration) {
  /** @type {Map<number, {sum: number, count: number, longest: number}>} */
  const groups = new Map();
  for (const step of all.filter(one => steps.critical[one])) {
    const group = groups.get(likenessOf(step)) ?? { sum: 0, count: 0, longest: step };
    groups.set(likenessOf(step), {
      sum: group.sum + steps.length[step],
      count: group.count + 1,
      longest: steps.length[step] > steps.length[group.longest] ? step : group.longest,
    });
  }
  const [most] = [...groups.values()].sort((a, b) => b.sum - a.sum);
  if (!most) return null;
  const amount = `${percent(most.sum, duration)} of it, ${time(most.sum)}${most.count > 1 ? ` in ${counted(most.count, "step")}` : ""}, is `;
  const link = button(
    lineOf(steps.place[most.longest]) ? "Show the line" : "Show the stacks",
    () => choose(codeOf(most.longest)),
    { class: "link" },
  );
  return marked(element("p", amount, element("strong", describeStep(most.longest).slice(0, 300)), " ", link), {
    id: "verdict",
  });
}

/**
 * @param {number} row
 * @param {number[]} run
 */
function bar(row, run) {
  const whole = requests.duration[row] || 1;
  return element(
    "span.span",
    ...run.slice(0, 500).map(step => {
      const made = swatch(textOf(steps.kind[step]));
      made.classList.toggle("beside", !steps.critical[step]);
      made.style.left = `${(100 * (steps.start[step] - requests.start[row])) / whole}%`;
      made.style.width = `${(100 * steps.length[step]) / whole}%`;
      return made;
    }),
  );
}

/**
 * Returns the rows of the waterfall. Steps that read alike share one, and those with little time in all have none.
 * @param {number[]} all
 * @param {number} duration
 */
function foldSteps(all, duration) {
  /** @type {Map<string, number[]>} */
  const runs = new Map();
  for (const step of all) {
    const key = [steps.critical, steps.kind, steps.place, steps.text, steps.failed].map(column => column[step]).join();
    runs
      .set(key, runs.get(key) ?? [])
      .get(key)
      ?.push(step);
  }
  const isNotable = (/** @type {number} */ step) =>
    !steps.critical[step] || /^(sql|http|gc)$/.test(textOf(steps.kind[step]));
  return [...runs.values()].filter(run => isNotable(run[0]) || lengthOf(run) >= duration / 200);
}

function stacks() {
  const { own, options } = sidesOf(viewNamed("async"), []);
  const zoomTo = (/** @type {import("layout").Box} */ box) =>
    choose({ tab: "flames", view: "async", inverted: false, native: false, zoom: pathTo(box), fn: box.fn, place: 0 });
  return graph({
    ...options,
    key: "request's stacks",
    label: "The request's stacks",
    rows: calleesOf(managedTree, 0, [0], own, null),
    choose: zoomTo,
  });
}

/** @param {number} row */
function heading(row) {
  const [path, trace] = [textOf(requests.path[row]), textOf(requests.trace[row])];
  const facts = [
    `began at ${moment(Math.max(requests.start[row], 0))}`,
    !routeOf(row).endsWith(path) && path,
    requests.status[row] && `status ${requests.status[row]}`,
    requests.failed[row] && "failed",
    trace && `trace id ${trace}`,
  ];
  return [
    element(
      "div.bar",
      button("← All requests", () => choose({ request: 0, sort: "" })),
      marked(
        element(
          "h2",
          `Request ${state.request}, ${routeOf(row)}, ${requests.finished[row] ? "took" : "had not ended after"} ${time(requests.duration[row])}`,
        ),
        { id: "request" },
      ),
      showTimes(timesOf(row), 4),
    ),
    element("p.quiet", `It ${facts.filter(Boolean).join("; ")}.`),
  ];
}

/**
 * @param {number} row
 * @returns {import("view_bar").Panel}
 */
export function waterfall(row) {
  const all = Array.from({ length: requests.steps[row] }, (_, i) => firstStep[row] + i);
  if (!all.length)
    return {
      children: [
        ...heading(row),
        element(
          "p.quiet",
          `The page has no room for this request's steps. 'dntrace report FILE --request ${state.request}' shows them.`,
        ),
      ],
    };
  const runs = state.rows ? all.map(step => [step]) : foldSteps(all, requests.duration[row]);
  const list = table({
    key: "waterfall",
    label: "Steps of the request",
    rows: runs,
    order: "+At",
    most: 200,
    columns: [
      {
        title: "At",
        value: ([step]) => steps.start[step],
        show: ([step]) => time(steps.start[step] - requests.start[row]).replace(/^0 ns$/, "0"),
      },
      { title: "Takes", value: lengthOf, show: run => time(lengthOf(run)) },
      { title: "", show: run => bar(row, run) },
      {
        title: "Step",
        style: "text.wide",
        show: run =>
          `${run.length > 1 ? `${run.length} × ` : ""}${steps.critical[run[0]] ? "" : "(beside) "}${describeStep(run[0])}`,
      },
    ],
    choose: ([step]) => choose(codeOf(step)),
  });
  if (runs.length < all.length)
    list.append(
      element(
        "p.quiet",
        "Like steps share a row, and short ones are left out. ",
        button(`Show all ${all.length}`, () => choose({ rows: 240 }), { class: "link" }),
      ),
    );
  const flames = stacks();
  const below = element("div.rows", flames.element);
  below.style.height = "max(90px, 26%)";
  return { children: [...heading(row), verdict(all, requests.duration[row]), list, below], shown: flames.show };
}
