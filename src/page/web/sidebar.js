// The trace's name, what the page lacks, and the findings with the way to their evidence.
import { data, functionAt, lineOf, nameOf, shortNameOf } from "data";
import { button, byId, element } from "dom";
import { thinningNotes } from "recording_tab";
import { NOTHING_CHOSEN, choose } from "state";

/** @typedef {import("data").Finding} Finding */

/**
 * The findings whose evidence is a list.
 * @type {Record<string, string>}
 */
const LISTS = {
  "gc-pauses": "pauses",
  "induced-gc": "pauses",
  exceptions: "exceptions",
  "repeated-queries": "calls",
  "slow-dependency": "calls",
};

/**
 * Returns the changes that show a finding's evidence.
 * @param {Finding} finding
 */
function evidenceOf({ kind, view: index, place, route }) {
  const [view, fn] = [data.views[index], functionAt(place)];
  const ofRequests = view.view === "async";
  const plain = {
    ...NOTHING_CHOSEN,
    inverted: false,
    sort: "",
    compare: false,
    fn,
    place: 0,
    route: ofRequests && route ? data.routes[route - 1].name : "",
  };
  if (Object.hasOwn(LISTS, kind)) return { ...plain, tab: LISTS[kind] };
  if (view.missing && (kind === "heap-growth" || kind === "allocation-pressure")) return { ...plain, tab: "pauses" };
  if (view.missing) return { ...plain, tab: lineOf(place) ? "source" : "flames", view: "cpu", place };
  if (kind === "cpu-shortage" || kind === "cpu-throttling")
    return { ...plain, tab: "flames", view: view.view, search: "[runnable]", inverted: true };
  return { ...plain, tab: "flames", view: view.view, search: fn ? nameOf(fn) : kind === "jit" ? "[JIT]" : "" };
}

/**
 * @param {Finding} finding
 * @param {number} index
 */
function showFinding(finding, index) {
  const fn = functionAt(finding.place);
  const parts = fn ? finding.text.split(nameOf(fn)) : [finding.text];
  const link = (/** @type {string} */ text, /** @type {Partial<import("state").State>} */ changes) =>
    button(
      text,
      () => {
        choose(changes);
        byId("panel").scrollIntoView({ block: "nearest" });
      },
      { class: "link", "data-key": `${text} ${index}`, "aria-label": `${text}, for finding ${index + 1}` },
    );
  const view = data.views[finding.view].missing ? "cpu" : data.views[finding.view].view;
  return element(
    "li",
    element(
      "span",
      ...parts.flatMap((part, i) =>
        i ? [Object.assign(element("strong", shortNameOf(fn)), { title: nameOf(fn) }), part] : [part],
      ),
    ),
    " ",
    link("Show", evidenceOf(finding)),
    " ",
    lineOf(finding.place) &&
      link("Source", { ...evidenceOf(finding), search: "", tab: "source", view, place: finding.place }),
  );
}

/**
 * @param {import("data").Trace} trace
 * @param {string} prefix
 */
function warningsOf(trace, prefix) {
  const lines = [
    trace.filter && `This page holds only a part of the trace. It was made with${trace.filter}.`,
    trace.warning,
    trace.heapProblem && `The snapshot is incomplete, because ${trace.heapProblem}.`,
  ];
  return lines.filter(Boolean).map(line => element("p.warning", prefix + line));
}

export function showSidebar() {
  const named = data.processes.filter(process => process.pid && process.name);
  const name = named.length === 1 ? named[0].name : named.length ? `${named.length} processes` : "Trace";
  const lines = data.trace.processes.trim().split("\n");
  byId("title").textContent = data.earlier ? `${name}: what changed` : name;
  document.title = `${byId("title").textContent} · dntrace`;
  byId("heading").textContent = data.earlier
    ? `Old: ${data.earlier.heading} New: ${data.trace.heading}`
    : `${lines.length > 1 ? "" : lines[0]} ${data.trace.heading}`;
  byId("warnings").append(
    ...(data.earlier ? warningsOf(data.earlier, "Old: ") : []),
    ...warningsOf(data.trace, data.earlier ? "New: " : ""),
  );
  if (thinningNotes().length)
    byId("warnings").append(
      element(
        "p.warning",
        "The trace is large, so the page holds some of it in less detail. ",
        button("What is left out", () => choose({ tab: "recording" }), { class: "link" }),
      ),
    );
  byId("findings").append(...data.findings.map(showFinding));
  if (data.earlier && data.findings.length) byId("findings").before(element("p.quiet", "These are of the new trace."));
  if (!data.findings.length)
    byId("findings").after(
      element(
        "p.quiet",
        data.heap.roots.length
          ? "A snapshot has none. The tab Heap has its roots."
          : "Nothing in what was recorded stands out.",
      ),
    );
}
