// The data that the C files of page/ have written. Times are ns from the start of the trace. Places, functions,
// files, texts, routes and threads are numbered from 1, and 0 stands for none.
import { readData } from "columns";

/** @typedef {import("columns").Column} Column */
/**
 * They are sorted by thread, and then by start. page/samples.h says what each column is.
 * @typedef {{slot: number, start: Float64Array, length: Float64Array, weight: Float64Array, thread: Column,
 *   node: Column, self: Column, line: Column, route: Column, request: Column, detail: Column}} Entries
 * @typedef {Entries & {mergedStacks: boolean, exact: {place: Column, self: Column, total: Column}}} Samples
 * @typedef {Samples & {view: string, unit: string, title: string, missing: ?string, remark: ?string,
 *   earlier: Samples}} View
 * @typedef {{from: number, to: number, heading: string, processes: string, filter: string, warning: ?string,
 *   overview: string, requestNotes: string, heapProblem: ?string}} Trace
 * @typedef {{kind: string, text: string, view: number, place: number, route: number}} Finding
 * @typedef {{count: number, errors: number, sum: number, p50: number, p99: number, max: number}} Durations
 * @typedef {Durations & {name: string, time: number[]}} Route
 * @typedef {Durations & {index: number, kind: string, text: string, place: number, requests: number}} CallText
 * @typedef {{pid: number, name: string, source: string, unit: string, thinned: boolean, points: number[]}} Counter
 * @typedef {{name: string, retained: number, path: string[]}} HeapRoot
 * @typedef {{name: string, count: number, size: number, retained: number}} HeapType
 * @type {{
 *   trace: Trace, earlier?: Trace, firstView: number, findings: Finding[],
 *   nodes: Record<"parent" | "place", Column>, views: View[], states: Entries, stateNames: string[],
 *   timeKinds: string[], routes: Route[], callTexts: CallText[],
 *   requests: {stride: number, time: Column[]} & Record<"id" | "start" | "duration" | "route" | "pid" | "status" |
 *     "failed" | "finished" | "calls" | "steps" | "path" | "trace", Column>,
 *   calls: Record<"text" | "duration" | "failed", Column>,
 *   steps: Record<"start" | "length" | "kind" | "critical" | "text" | "place" | "failed", Column>,
 *   processes: {pid: number, name: string}[], threads: {pid: number, tid: number, name: string}[],
 *   pauses: {totals: string, leftOut: number, reasons: Record<number, string>} & Record<"start" | "length" |
 *     "suspend" | "pid" | "number" | "generation" | "background" | "reason", Column>,
 *   heapSizes: Record<"time" | "pid" | "bytes", Column>, throttling: Record<"time" | "amount", Column>,
 *   counters: Counter[], countersLeftOut: number,
 *   heap: {bytes: number, objects: number, roots: HeapRoot[], types: HeapType[]},
 *   functions: string[], places: Record<"fn" | "file" | "line", Column>,
 *   files: {path: string, remark: ?string, lines: (number | string)[]}[], texts: string[]}}
 */
export const data = await readData();

for (const entries of [data.states, ...data.views, ...data.views.map(view => view.earlier)]) {
  for (const key of /** @type {const} */ (["start", "length", "weight"]))
    if (!(entries[key] instanceof Float64Array)) entries[key] = new Float64Array(entries[key]);
  const { weight, length, line, self } = entries;
  for (let i = 0; i < weight.length; i++) {
    weight[i] += length[i];
    line[i] ||= self[i];
  }
}

export const functionCount = data.functions.length / 3 + 1;
export const placeCount = data.places.fn.length + 1;

export const nameOf = (/** @type {number} */ fn) => (fn ? data.functions[3 * fn - 3] : "all");
export const shortNameOf = (/** @type {number} */ fn) => (fn && data.functions[3 * fn - 2]) || nameOf(fn);
export const kindOf = (/** @type {number} */ fn) => (fn ? data.functions[3 * fn - 1] : "label");
export const functionAt = (/** @type {number} */ place) => (place ? data.places.fn[place - 1] : 0);
export const textOf = (/** @type {number} */ text) => (text ? data.texts[text - 1] : "");
export const viewNamed = (/** @type {string} */ name) => data.views.find(view => view.view === name) ?? data.views[0];

/**
 * Returns "Cart.cs:42", or "" for a place without a line.
 * @param {number} place
 */
export function lineOf(place) {
  const file = place ? data.files[data.places.file[place - 1] - 1] : undefined;
  return file ? `${file.path.split(/[/\\]/).pop()}:${data.places.line[place - 1]}` : "";
}

/**
 * Returns "Cart.Total at Cart.cs:42".
 * @param {number} place
 */
export function describePlace(place) {
  return place ? [shortNameOf(functionAt(place)), lineOf(place)].filter(Boolean).join(" at ") : "";
}

/** @param {number} thread */
export function describeThread(thread) {
  return thread ? `${data.threads[thread - 1].name} ${data.threads[thread - 1].tid}` : "no thread";
}
