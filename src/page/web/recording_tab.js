// What was recorded, what the page has had to leave out, and its keys.
import { data } from "data";
import { element, marked } from "dom";
import { count, counted, time } from "format";

/** Returns a sentence for each way in which the page holds less than the trace. */
export function thinningNotes() {
  const { requests, pauses, states } = data;
  const lacking = requests.steps.filter(steps => !steps).length;
  const notes = [
    ...data.views.map(
      view =>
        view.slot &&
        `${view.title}: times are told apart to ${time(view.slot)}, and only a request with a waterfall has samples of its own.`,
    ),
    ...data.views.map(
      view =>
        view.mergedStacks &&
        `${view.title}: the rarest stacks are merged as [rare stacks]. Totals stay exact, and so does the table of functions until something is chosen.`,
    ),
    states.slot && `Thread states that are shorter than ${time(states.slot)} are added up.`,
    requests.stride > 1 &&
      `Only the slowest requests and one in ${requests.stride} of the others are listed. The totals of routes and queries are for the whole trace.`,
    lacking &&
      `${count(requests.id.length - lacking)} of the ${count(requests.id.length)} listed requests have a waterfall: the slowest of each route, and a sample of the others.`,
    pauses.leftOut && `The ${count(pauses.leftOut)} shortest GC pauses are left out.`,
    data.counters.some(counter => counter.thinned) && "Long counters keep the greatest value of each stretch of time.",
    data.countersLeftOut && `${counted(data.countersLeftOut, "counter")} found no room.`,
  ];
  return notes.filter(Boolean).map(String);
}

const KEYS = [
  "Tab moves among the parts of the page, the arrow keys within one, and Enter chooses. / searches, and Escape takes the last choice back.",
  "In the timeline, + and − zoom, Left and Right pan, and 0 shows all. Up and Down choose a track, and [ and ] step through what it holds.",
  "With the pointer, drag over the timeline to zoom. Ctrl with the wheel zooms too, and Shift with the wheel or a drag pans.",
];

/** @returns {import("view_bar").Panel} */
export function recordingTab() {
  const section = (/** @type {string} */ title, /** @type {string[]} */ lines) =>
    lines.length ? [element("h2", title), ...lines.map(line => element("p", line))] : [];
  const describe = (/** @type {string} */ title, /** @type {import("data").Trace} */ trace) => [
    element("h2", title),
    element(
      "pre",
      `${trace.processes}${trace.heading}\n\n${trace.overview}${data.requests.id.length ? trace.requestNotes : ""}`,
    ),
  ];
  const notes = thinningNotes();
  const content = element(
    "div.scrolls.fill",
    ...section(
      "What this page leaves out",
      notes.length
        ? [...notes, "A page that is made with --from, --to, --thread or --route has room for more of that part."]
        : [],
    ),
    ...(data.earlier
      ? [...describe("The old trace", data.earlier), ...describe("The new trace", data.trace)]
      : describe("What was recorded", data.trace)),
    ...section(
      "Views that this trace lacks",
      data.views.filter(view => view.missing).map(view => `${view.title}: ${view.missing}`),
    ),
    ...section("Keys", KEYS),
  );
  return { children: [marked(content, { id: "overview", tabindex: 0, "data-key": "overview" })] };
}
