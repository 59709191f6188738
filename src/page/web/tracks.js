// The timeline's tracks for the present choices, grouped by process.
import { data, nameOf, textOf, viewNamed } from "data";
import { amount, count, moment, time } from "format";
import { describeTimes, routeOf, timesOf } from "requests";
import { chosenRoute, isInProcess, rangeAround, requestAt } from "selection";
import { state } from "state";
import { threadRows } from "thread_tracks";
import { Intervals, drawBar, drawColumns, lineTrack, spread, xIn } from "track_shapes";
import { functions } from "tree";

/** @typedef {import("track_shapes").Track} Track */
/** @typedef {import("track_shapes").Frame} Frame */

/** Up to this many requests in view are drawn one by one. */
const MOST_BARS = 400;
const rowsWhere = (/** @type {number} */ length, /** @type {(row: number) => boolean} */ holds) =>
  new Int32Array(length).map((_, row) => row).filter(holds);

/**
 * @param {number} pid
 * @returns {Track | undefined}
 */
function requestTrack(pid) {
  const { start, duration, failed, id, route } = data.requests;
  const intervals = new Intervals(
    start,
    duration,
    rowsWhere(start.length, row => data.requests.pid[row] === pid),
  );
  let wanted = 0;
  const counts = (/** @type {number} */ row) =>
    (!wanted || route[row] === wanted) && (!state.request || id[row] === state.request);
  const describe = (/** @type {number} */ row) => ({
    text: `Request ${id[row]}, ${routeOf(row)}: ${time(duration[row])}\n${describeTimes(timesOf(row))}`,
    changes: requestAt(row),
  });

  /**
   * @param {Frame} frame
   * @param {number[]} rows
   */
  function drawBars(frame, rows) {
    /** @type {number[]} */
    const ends = [];
    const lanes = rows.map(row => {
      const free = ends.findIndex(end => end <= start[row]);
      ends[free < 0 ? ends.length : free] = intervals.endOf(row);
      return free < 0 ? ends.length - 1 : free;
    });
    const size = Math.min(16, frame.height / ends.length);
    rows.forEach((row, i) => {
      const text = () => (size > 11 ? `${failed[row] ? "× " : ""}${routeOf(row)} ${time(duration[row])}` : "");
      drawBar(
        frame,
        [start[row], intervals.endOf(row)],
        failed[row] ? "lock" : "runtime",
        size * 0.9,
        text,
        frame.height - lanes[i] * size,
      );
    });
  }

  /** @param {Frame} frame */
  function draw(frame) {
    /** @type {number[]} */
    const rows = [];
    wanted = chosenRoute();
    intervals.each(frame.from, frame.to, row => counts(row) && rows.push(row));
    if (rows.length <= MOST_BARS) return drawBars(frame, rows);
    const columns = new Float32Array(frame.width);
    for (const row of rows) spread(columns, xIn(frame, start[row]), xIn(frame, intervals.endOf(row)), duration[row]);
    drawColumns(frame, columns, Math.max(...columns), "wait", undefined, 1);
  }

  return intervals.rows.length
    ? {
        label: "Requests in progress",
        height: 32,
        changes: { tab: "requests" },
        draw,
        ...intervals.finders(describe, counts),
      }
    : undefined;
}

/**
 * A pause's bar is as high as it is long, so the longest stands out.
 * @param {number} pid
 * @returns {Track | undefined}
 */
function pauseTrack(pid) {
  const { start, length, generation, reason, reasons } = data.pauses;
  const intervals = new Intervals(
    start,
    length,
    rowsWhere(start.length, row => data.pauses.pid[row] === pid),
  );
  const longest = intervals.rows.reduce((most, row) => Math.max(most, length[row]), 1);
  const describe = (/** @type {number} */ row) => ({
    text: `GC pause of ${time(length[row])}, at ${moment(start[row])}\nGeneration ${generation[row]}, ${reasons[reason[row]]}`,
    changes: { ...rangeAround(start[row], length[row]), request: 0 },
  });

  /** @param {Frame} frame */
  function draw(frame) {
    const columns = new Float32Array(frame.width);
    intervals.each(frame.from, frame.to, row => {
      const [left, right] = [xIn(frame, start[row]), xIn(frame, intervals.endOf(row))];
      if (right - left > 2)
        drawBar(
          frame,
          [start[row], intervals.endOf(row)],
          "gc",
          Math.max(3, (frame.height * length[row]) / longest),
          () => time(length[row]),
        );
      else columns[Math.floor(left)] = Math.max(columns[Math.floor(left)], length[row]);
    });
    drawColumns(frame, columns, longest, "gc", undefined, 3);
  }

  return intervals.rows.length
    ? { label: "GC pauses", height: 20, changes: { tab: "pauses" }, draw, ...intervals.finders(describe) }
    : undefined;
}

/**
 * Returns a track that adds up weights in each column.
 * @param {Intervals} intervals
 * @param {import("columns").Column} weights
 * @param {string} colourName
 * @param {(row: number) => boolean} counts
 */
function amountTrack(intervals, weights, colourName, counts = () => true) {
  /** @param {Frame} frame */
  function draw(frame) {
    const columns = new Float32Array(frame.width);
    intervals.each(
      frame.from,
      frame.to,
      row =>
        counts(row) &&
        spread(columns, xIn(frame, intervals.starts[row]), xIn(frame, intervals.endOf(row)), weights[row]),
    );
    drawColumns(frame, columns, Math.max(...columns), colourName, undefined, 3);
  }
  return { height: 18, draw };
}

/**
 * @param {number} pid
 * @returns {Track | undefined}
 */
function exceptionTrack(pid) {
  const view = viewNamed("exceptions");
  const rows = rowsWhere(view.start.length, row => data.threads[view.thread[row] - 1]?.pid === pid).sort(
    (a, b) => view.start[a] - view.start[b],
  );
  const intervals = new Intervals(view.start, view.length, rows, view.slot);
  const counts = (/** @type {number} */ row) =>
    (!state.thread || data.threads[view.thread[row] - 1].tid === state.thread) &&
    (!state.route || data.routes[view.route[row] - 1]?.name === state.route) &&
    (!state.request || view.request[row] === state.request);
  const describe = (/** @type {number} */ row) => ({
    text: `${view.weight[row] > 1 ? `${count(view.weight[row])} × ` : ""}${nameOf(functions[view.node[row]])}, at ${moment(view.start[row])}\n${textOf(view.detail[row])}`,
    changes: { tab: "exceptions" },
  });
  return rows.length
    ? {
        label: "Exceptions",
        changes: { tab: "exceptions" },
        ...amountTrack(intervals, view.weight, "lock", counts),
        ...intervals.finders(describe, counts),
      }
    : undefined;
}

/**
 * The kernel tells of throttling for the tenth of a second before each report.
 * @returns {Track[]}
 */
function throttlingTracks() {
  const { time: times, amount: amounts } = data.throttling;
  const starts = Float64Array.from(times, at => Math.max(0, at - 1e8));
  const intervals = new Intervals(
    starts,
    starts.map((start, row) => times[row] - start),
    rowsWhere(times.length, () => true),
  );
  const finders = intervals.finders(row => ({
    text: `A CPU quota held threads back for ${time(amounts[row])}, summed over CPUs.`,
  }));
  return times.length ? [{ label: "CPU throttling", ...amountTrack(intervals, amounts, "runnable"), ...finders }] : [];
}

/** @param {number} pid */
function heapTrack(pid) {
  const rows = [...rowsWhere(data.heapSizes.pid.length, row => data.heapSizes.pid[row] === pid)];
  return rows.length
    ? lineTrack(
        "Heap after each GC",
        rows.map(row => data.heapSizes.time[row]),
        rows.map(row => data.heapSizes.bytes[row]),
        bytes => amount("bytes", bytes),
      )
    : undefined;
}

/** @param {import("data").Counter} counter */
function counterTrack({ name, unit, points }) {
  const format = (/** @type {number} */ value) =>
    `${value >= 1000 ? count(value) : Number(value.toPrecision(3))}${unit.startsWith("/") ? "" : " "}${unit}`;
  return lineTrack(
    name,
    points.filter((_, i) => !(i % 2)),
    points.filter((_, i) => i % 2),
    format,
  );
}

/** @type {Map<number, typeof threadRows>} */
const threadsByProcess = new Map();
for (const pid of [
  ...threadRows.map(row => row.pid),
  ...new Set(data.requests.pid),
  ...new Set(data.pauses.pid),
  ...data.counters.map(counter => counter.pid),
])
  threadsByProcess.set(pid, []);
for (const row of threadRows) threadsByProcess.get(row.pid)?.push(row);
for (const thread of new Set(viewNamed("exceptions").thread))
  if (thread && !threadsByProcess.has(data.threads[thread - 1].pid))
    threadsByProcess.set(data.threads[thread - 1].pid, []);

const processes = [...threadsByProcess].map(([pid, threads]) => ({
  pid,
  threads,
  name: data.processes.filter(process => process.pid === pid).at(-1)?.name ?? "",
  fixed: [requestTrack(pid), pauseTrack(pid), heapTrack(pid), exceptionTrack(pid)].flatMap(track => track ?? []),
  counters: data.counters.filter(counter => counter.pid === pid).map(counterTrack),
}));
const throttling = throttlingTracks();

export const hasTracks = processes.length > 0 || throttling.length > 0;

/**
 * With a request chosen, only the threads that worked for it are listed.
 * @returns {Track[]}
 */
export function listTracks() {
  return [
    ...throttling,
    ...processes
      .filter(process => isInProcess(process.pid))
      .flatMap(({ pid, name, fixed, counters, threads }) => [
        ...(processes.length > 1
          ? [
              {
                label: `Process ${pid} ${name}`,
                height: 20,
                isHeading: true,
                isChosen: state.pid === pid,
                changes: { pid: state.pid ? 0 : pid },
              },
            ]
          : []),
        ...fixed,
        ...(state.counters ? counters : []),
        ...threads.filter(row => !state.request || row.servesRequest).map(row => row.track()),
      ]),
  ];
}
