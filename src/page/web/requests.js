// Adds up the selected requests and their calls. A request is known by the index of its row, and is selected whole, by
// its start.
import { firstWhere } from "columns";
import { data } from "data";
import { element, swatch } from "dom";
import { chosenRoute, hasRange, isInProcess, isInRange } from "selection";
import { state } from "state";

const { requests } = data;

/**
 * Returns where each row's parts begin, and then where the last one's end.
 * @param {import("columns").Column} counts
 */
function offsetsOf(counts) {
  const offsets = new Int32Array(counts.length + 1);
  counts.forEach((count, row) => (offsets[row + 1] = offsets[row] + count));
  return offsets;
}

export const firstCall = offsetsOf(requests.calls);
export const firstStep = offsetsOf(requests.steps);
/** If the page holds only some requests, its tables have dntrace's totals for the whole trace. */
export const hasAllRequests = requests.stride === 1;
export const routeOf = (/** @type {number} */ row) => data.routes[requests.route[row] - 1].name;
export const timesOf = (/** @type {number} */ row) => requests.time.map(column => column[row]);

/** Returns the rows of the chosen process and range, and with `byRoute` of the chosen route and request. */
export function selectedRows(byRoute = true) {
  const [route, id] = byRoute ? [chosenRoute(), state.request] : [0, 0];
  const rows = [];
  for (let row = 0; row < requests.id.length; row++)
    if (
      (!route || requests.route[row] === route) &&
      (!id || requests.id[row] === id) &&
      isInProcess(requests.pid[row]) &&
      isInRange(Math.max(requests.start[row], 0))
    )
      rows.push(row);
  return rows;
}

/**
 * Like analysis/histogram.c, this gives the mean of the durations that share their leading bits with the one at that
 * rank.
 * @param {Float64Array} sorted
 * @param {number} percent
 */
export function percentile(sorted, percent) {
  const rank = Math.ceil((sorted.length * percent) / 100) - 1;
  if (rank >= sorted.length - 1) return sorted.at(-1) ?? 0;
  const width = 2 ** Math.max(Math.floor(Math.log2(sorted[rank] || 1)) - 7, 10);
  const lowest = Math.floor(sorted[rank] / width) * width;
  const bucket = sorted.subarray(
    ...[lowest, lowest + width].map(bound => firstWhere(0, sorted.length, i => sorted[i] >= bound)),
  );
  return Math.floor(bucket.reduce((sum, duration) => sum + duration) / bucket.length);
}

/** @param {number[]} durations */
function summarise(durations) {
  const sorted = new Float64Array(durations).sort();
  return {
    count: sorted.length,
    sum: sorted.reduce((sum, one) => sum + one, 0),
    p50: percentile(sorted, 50),
    p99: percentile(sorted, 99),
    max: sorted.at(-1) ?? 0,
  };
}

/** Returns the routes that have finished requests in the chosen process and range. */
export function routeTotals() {
  if (!hasAllRequests || (!hasRange() && !state.pid)) return data.routes.filter(route => route.count);
  const routes = data.routes.map(({ name }) => ({
    name,
    errors: 0,
    time: data.timeKinds.map(() => 0),
    durations: /** @type {number[]} */ ([]),
  }));
  for (const row of selectedRows(false)) {
    if (!requests.finished[row]) continue;
    const route = routes[requests.route[row] - 1];
    route.durations.push(requests.duration[row]);
    route.errors += requests.failed[row];
    for (let kind = 0; kind < route.time.length; kind++) route.time[kind] += requests.time[kind][row];
  }
  return routes.filter(route => route.durations.length).map(route => ({ ...route, ...summarise(route.durations) }));
}

/** Returns the calls of the selected requests, by their text. */
export function callTotals() {
  if (!hasAllRequests || (!hasRange() && !state.pid && !state.route && !state.request)) return data.callTexts;
  const texts = new Map(
    data.callTexts.map(text => [
      text.index,
      { ...text, errors: 0, requests: 0, last: -1, durations: /** @type {number[]} */ ([]) },
    ]),
  );
  for (const row of selectedRows())
    for (let call = firstCall[row]; call < firstCall[row + 1]; call++) {
      const text = texts.get(data.calls.text[call]);
      if (!text) continue;
      text.durations.push(data.calls.duration[call]);
      text.errors += data.calls.failed[call];
      text.requests += Number(text.last !== row);
      text.last = row;
    }
  return [...texts.values()].filter(text => text.requests).map(text => ({ ...text, ...summarise(text.durations) }));
}

/**
 * Returns "sql 60%, cpu 25%".
 * @param {number[]} times by kind
 */
export function describeTimes(times, most = 3) {
  const total = times.reduce((sum, one) => sum + one, 0);
  const kinds = [...times.keys()]
    .filter(kind => total && times[kind] >= total / 100)
    .sort((a, b) => times[b] - times[a]);
  return kinds
    .slice(0, most)
    .map(kind => `${data.timeKinds[kind]} ${((100 * times[kind]) / total).toFixed(0)}%`)
    .join(", ");
}

/**
 * The same after a bar.
 * @param {number[]} times
 */
export function showTimes(times, most = 3) {
  const parts = times.flatMap((weight, kind) => {
    const part = swatch(data.timeKinds[kind]);
    part.style.flex = `${weight} 0 0`;
    return weight ? [part] : [];
  });
  return element("span", element("span.meter", ...parts), describeTimes(times, most));
}
