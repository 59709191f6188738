// Which samples and requests the reader's choices select. The rules are those of the options of `dntrace report`.
import { firstWhere } from "columns";
import { data, functionCount, nameOf } from "data";
import { state } from "state";

/** @typedef {import("data").Entries} Entries */

export const chosenRoute = () => data.routes.findIndex(route => route.name === state.route) + 1;
/** Returns the index of the chosen request's row, or -1. */
export const chosenRow = () => (state.request ? data.requests.id.indexOf(state.request) : -1);
export const hasRange = () => state.from > 0 || state.to > 0;
export const isNarrowed = () => hasRange() || Boolean(state.pid || state.thread || state.route || state.request);
export const isInRange = (/** @type {number} */ at) =>
  (!state.from || at >= state.from) && (!state.to || at < state.to);
export const isInProcess = (/** @type {number} */ pid) => !state.pid || state.pid === pid;

/**
 * Returns the chosen range, widened to whole slots, within which merged entries cannot be told apart.
 * @param {number} slot
 */
export function rangeInSlots(slot) {
  const step = slot || 1;
  return [Math.floor(state.from / step) * step, state.to ? Math.ceil(state.to / step) * step : Infinity];
}

/** Returns the time that the timeline shows: the chosen range, or else the chosen request, or else all. */
export function shownRange() {
  const row = chosenRow();
  if (row < 0 || hasRange())
    return [state.from || data.trace.from, state.to || Math.max(data.trace.to, data.trace.from + 1000)];
  const [start, duration] = [data.requests.start[row], Math.max(data.requests.duration[row], 1000)];
  return [Math.max(0, start - duration / 20), start + duration * 1.05];
}

/**
 * Returns the changes that choose a range.
 * @param {number} from
 * @param {number} to
 */
export function rangeOf(from, to) {
  const first = Math.floor(Math.max(from, 0) / 1000) * 1000;
  return { from: first, to: Math.max(Math.ceil(to / 1000) * 1000, first + 1000) };
}

/**
 * Returns the changes that choose an interval with a margin around it.
 * @param {number} start
 * @param {number} length
 */
export function rangeAround(start, length) {
  return rangeOf(start - length / 2, start + length * 1.5);
}

/**
 * Returns the changes that show one request.
 * @param {number} row
 */
export function requestAt(row) {
  return { tab: "requests", request: data.requests.id[row], from: 0, to: 0, thread: 0, search: "", sort: "", rows: 0 };
}

let scratch = new Float64Array(0);

/**
 * Returns for each entry the part of its weight that is selected, or -1 if it is not. The next call overwrites that.
 * @param {Entries} entries
 * @param {number[]} range
 */
export function selectedWeights({ start, length, weight, thread, route, request }, [from, to], byThread = true) {
  const [wantedRoute, wantedRequest, tid] = [chosenRoute(), state.request, byThread ? state.thread : 0];
  scratch = scratch.length < start.length ? new Float64Array(start.length) : scratch;
  const weights = scratch.subarray(0, start.length).fill(-1);
  for (let first = 0, end = 0; first < start.length; first = end) {
    end = firstWhere(first, start.length, i => thread[i] > thread[first]);
    const one = data.threads[thread[first] - 1] ?? { pid: state.pid, tid: 0 };
    if (!isInProcess(one.pid) || (tid && tid !== one.tid)) continue;
    for (let i = first; i < end && start[i] < to; i++) {
      if ((wantedRoute && route[i] !== wantedRoute) || (wantedRequest && request[i] !== wantedRequest)) continue;
      if (length[i] === 0) weights[i] = start[i] >= from ? weight[i] : -1;
      else if (start[i] + length[i] > from)
        weights[i] = weight[i] * ((Math.min(start[i] + length[i], to) - Math.max(start[i], from)) / length[i]);
    }
  }
  return weights;
}

/**
 * @param {Entries} entries
 * @param {number[]} range
 * @param {(index: number, weight: number) => void} visit
 */
export function eachSelected(entries, range, visit) {
  selectedWeights(entries, range).forEach((weight, i) => weight >= 0 && visit(i, weight));
}

const needle = () => state.search.trim().toLowerCase();
/** @type {string[]} */
let lowerNames = [];

export const isSearching = () => needle() !== "";

/**
 * Whether any of the texts has what is searched for.
 * @param {string[]} texts
 */
export function isFound(...texts) {
  const wanted = needle();
  return !wanted || texts.some(text => text.toLowerCase().includes(wanted));
}

/** Returns 1 for each function that the search matches. */
export function foundFunctions() {
  const [wanted, found] = [needle(), new Uint8Array(functionCount)];
  if (wanted && !lowerNames.length) lowerNames = Array.from(found, (_, fn) => nameOf(fn).toLowerCase());
  for (let fn = 1; wanted && fn < functionCount; fn++) found[fn] = Number(lowerNames[fn].includes(wanted));
  return found;
}
