// The tabs that are lists: queries, GC pauses, waits for locks, exceptions, and a heap's roots and types.
import { data, describePlace, describeThread, functionAt, lineOf, nameOf, textOf, viewNamed } from "data";
import { button, element, marked } from "dom";
import { amount, count, counted, moment, signed, time } from "format";
import { callTotals } from "requests";
import { durationColumn, thinnedRequests } from "requests_tab";
import {
  chosenRow,
  eachSelected,
  isFound,
  isInProcess,
  isInRange,
  isSearching,
  rangeAround,
  rangeInSlots,
  rangeOf,
} from "selection";
import { choose } from "state";
import { table } from "table";
import { functions } from "tree";

/** @typedef {import("view_bar").Panel} Panel */

const nothing = (/** @type {string} */ why) => ({ children: [element("p.quiet", why)] });
const total = (/** @type {string} */ text) => marked(element("h2", text), { id: "list-total" });

/**
 * Shows a place's line, or else its function.
 * @param {string} view
 * @param {number} place
 */
function showCode(view, place) {
  choose({ tab: lineOf(place) ? "source" : "functions", view, zoom: [], search: "", place, fn: functionAt(place) });
}

/** @returns {Panel} */
export function callsTab() {
  if (!data.callTexts.length)
    return nothing(data.requests.id.length ? "The requests made no queries or HTTP calls." : data.trace.requestNotes);
  /** @type {import("table").TableColumn<import("data").CallText>[]} */
  const columns = [
    durationColumn("sum", "Time"),
    durationColumn("count", "Count"),
    {
      title: "Per request",
      value: call => call.count / call.requests,
      show: call => (call.count / call.requests).toFixed(1),
    },
    durationColumn("errors", "Errors"),
    durationColumn("p50"),
    durationColumn("p99"),
    {
      title: "Query or call",
      style: "text.wraps.code",
      show: call => `${call.kind}: ${call.text.slice(0, 400)}`,
      explain: call => call.text,
    },
    { title: "Made most by", style: "text.wide", show: call => describePlace(call.place) },
  ];
  const rows = callTotals().filter(call => isFound(call.text, describePlace(call.place)));
  return {
    children: [
      table({
        key: "calls",
        label: "Queries and calls",
        rows,
        order: "Time",
        columns,
        choose: call => showCode("async", call.place),
      }),
      thinnedRequests(),
    ],
  };
}

/** @returns {Panel} */
export function pausesTab() {
  const { start, length, suspend, pid, number, generation, background, reason, reasons, totals, leftOut } = data.pauses;
  if (!start.length)
    return nothing(totals || "The trace has no GC pauses. --profile gc-collect records them, and so does thread-time.");
  const request = chosenRow();
  const stopsRequest = (/** @type {number} */ i) =>
    pid[i] === data.requests.pid[request] &&
    start[i] + length[i] > data.requests.start[request] &&
    start[i] < data.requests.start[request] + data.requests.duration[request];
  const rows = [...start.keys()].filter(
    i => isInProcess(pid[i]) && isInRange(start[i]) && (request < 0 || stopsRequest(i)),
  );
  const why = (/** @type {number} */ i) =>
    reasons[reason[i]] +
    (background[i] ? ", background" : "") +
    (data.processes.length > 2 ? `, in process ${pid[i]}` : "");
  const list = table({
    key: "pauses",
    label: "GC pauses",
    rows,
    order: "Pause",
    columns: [
      { title: "Pause", value: i => length[i], show: i => time(length[i]) },
      { title: "At", value: i => start[i], show: i => moment(start[i]) },
      { title: "GC", value: i => number[i], show: i => String(number[i]) },
      { title: "Generation", value: i => generation[i], show: i => String(generation[i]) },
      { title: "To suspend", value: i => suspend[i], show: i => time(suspend[i]) },
      { title: "Reason", style: "text.wide", value: why, show: why },
    ],
    choose: i => choose({ ...rangeAround(start[i], length[i]), request: 0 }),
  });
  const sum = rows.reduce((ns, i) => ns + length[i], 0);
  const remark = `Whole trace: ${totals}${leftOut ? ` The ${count(leftOut)} shortest are not listed.` : ""}`;
  return {
    children: [
      element(
        "div.bar",
        total(`${counted(rows.length, "pause")}, ${time(sum)} in all`),
        marked(element("span.quiet", remark), { id: "pause-totals" }),
      ),
      list,
    ],
  };
}

/** @returns {Panel} */
export function locksTab() {
  const view = viewNamed("locks");
  if (view.missing) return nothing(view.missing);
  const [rows, weights] = [/** @type {number[]} */ ([]), new Float64Array(view.start.length)];
  let sum = 0;
  eachSelected(view, rangeInSlots(view.slot), (i, weight) => {
    if (isSearching() && !isFound(nameOf(functionAt(view.self[i])), describeThread(view.thread[i]))) return;
    sum += weights[i] = weight;
    if (!view.slot || view.length[i] > view.slot) rows.push(i);
  });
  const names = new Map(data.threads.map(thread => [thread.tid, thread.name]));
  const list = table({
    key: "locks",
    label: "Waits for locks",
    rows,
    order: "Wait",
    columns: [
      { title: "Wait", value: i => weights[i], show: i => (view.length[i] ? time(weights[i]) : "unknown") },
      { title: "At", value: i => view.start[i], show: i => moment(view.start[i]) },
      { title: "Where", style: "text.wide", show: i => describePlace(view.line[i]) },
      {
        title: "Thread",
        style: "text",
        value: i => describeThread(view.thread[i]),
        show: i => describeThread(view.thread[i]),
      },
      {
        title: "Released by",
        style: "text",
        show: i => (view.detail[i] ? `${names.get(view.detail[i]) ?? ""} ${view.detail[i]}` : ""),
      },
    ],
    choose: i =>
      choose({
        tab: "flames",
        view: "locks",
        zoom: [],
        request: 0,
        thread: data.threads[view.thread[i] - 1]?.tid ?? 0,
        ...rangeOf(view.start[i], view.start[i] + view.length[i]),
      }),
  });
  const remark = view.slot ? `Only the waits of over ${time(view.slot)} are listed.` : counted(rows.length, "wait");
  return {
    children: [
      element(
        "div.bar",
        total(`${time(sum)} in all`),
        element("span.quiet", remark),
        button("By stack", () => choose({ tab: "flames", view: "locks", zoom: [] }), { class: "link" }),
      ),
      list,
    ],
  };
}

/** @returns {Panel} */
export function exceptionsTab() {
  const view = viewNamed("exceptions");
  if (view.missing) return nothing(view.missing);
  /** @type {Map<number, {count: number, first: number, type: string, place: number, message: string}>} */
  const groups = new Map();
  eachSelected(view, rangeInSlots(view.slot), (i, weight) => {
    const [type, place] = [functions[view.node[i]], view.line[i]];
    const group = groups.get(type * 2 ** 26 + place) ?? {
      count: 0,
      first: Infinity,
      type: nameOf(type),
      place,
      message: textOf(view.detail[i]),
    };
    groups.set(type * 2 ** 26 + place, group);
    [group.count, group.first] = [group.count + weight, Math.min(group.first, view.start[i])];
  });
  const rows = [...groups.values()].filter(group =>
    isFound(group.type, group.message, nameOf(functionAt(group.place))),
  );
  const list = table({
    key: "exceptions",
    label: "Exceptions",
    rows,
    order: "Count",
    columns: [
      { title: "Count", value: group => group.count, show: group => count(group.count) },
      { title: "First at", value: group => group.first, show: group => moment(group.first) },
      {
        title: "Type and a message",
        style: "text.wraps",
        value: group => group.type,
        show: group => element("span", element("strong", group.type), ` ${group.message}`),
      },
      { title: "Thrown in", style: "text.wide", show: group => describePlace(group.place) },
    ],
    choose: group => showCode("exceptions", group.place),
  });
  return {
    children: [
      element(
        "div.bar",
        total(
          counted(
            rows.reduce((sum, group) => sum + group.count, 0),
            "exception",
          ),
        ),
        element("span.quiet", view.remark),
      ),
      list,
    ],
  };
}

/** @returns {Panel} */
export function heapTab() {
  const { bytes, objects, roots, types } = data.heap;
  const show = (/** @type {string} */ unit, /** @type {number} */ value) =>
    data.earlier ? signed(value, amount(unit, value)) : amount(unit, value);
  const brief = (/** @type {string} */ name) => name.replace(/(?:\w+\.)+/g, "");
  const rootList = table({
    key: "roots",
    label: "Roots",
    rows: roots.filter(root => isFound(...root.path)),
    order: "Retained",
    columns: [
      { title: "Retained", value: root => root.retained, show: root => show("bytes", root.retained) },
      {
        title: "Root, and the chain of what holds most",
        style: "text.wraps",
        show: root =>
          element("span", element("strong", root.path[0]), ...root.path.slice(1, 12).map(name => ` > ${brief(name)}`)),
      },
    ],
    choose: root => choose({ tab: "flames", view: "heap", zoom: [], inverted: false, search: root.path[0] }),
  });
  const typeList = table({
    key: "types",
    label: "Types",
    rows: types.filter(type => isFound(type.name)),
    order: "Size",
    columns: [
      { title: "Count", value: type => type.count, show: type => show("count", type.count) },
      { title: "Size", value: type => type.size, show: type => show("bytes", type.size) },
      { title: "Retained", value: type => type.retained, show: type => show("bytes", type.retained) },
      {
        title: "Type",
        style: "text.wide",
        value: type => brief(type.name),
        show: type => brief(type.name),
        explain: type => type.name,
      },
    ],
    choose: type =>
      choose({ tab: "functions", view: "heap", zoom: [], search: "", fn: data.functions.indexOf(type.name) / 3 + 1 }),
  });
  return {
    children: [
      total(`${show("bytes", bytes)} in ${show("count", objects)} objects`),
      element("div.fill.columns", rootList, typeList),
    ],
  };
}
