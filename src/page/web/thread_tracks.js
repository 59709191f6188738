// A track for each thread: its states, or else its CPU samples. A state shows in the height of its bar too.
import { firstWhere } from "columns";
import { data, describeThread } from "data";
import { moment, percent, time } from "format";
import { chosenRoute, rangeOf } from "selection";
import { state } from "state";
import { Intervals, drawBar, drawColumns, spread } from "track_shapes";

const isSampled = !data.states.start.length;
const entries = isSampled ? data.views[0] : data.states;
const stateAt = (/** @type {number} */ i) => (isSampled ? 0 : entries.node[i]);
const IDLE = data.stateNames.indexOf("idle");

/** @type {Record<string, number>} */
const HEIGHTS = { running: 1, runnable: 0.75, idle: 0.12 };
export const heightOf = (/** @type {string} */ name) => HEIGHTS[name] ?? 0.45;
const label = (/** @type {string} */ name, /** @type {number} */ ns) => () => `${name} ${time(ns)}`;
const seen = new Set();

class ThreadRow {
  /**
   * @param {number} thread
   * @param {number} first
   * @param {number} end
   */
  constructor(thread, first, end) {
    this.thread = thread;
    this.first = first;
    this.end = end;
    this.pid = data.threads[thread - 1].pid;
    this.tid = data.threads[thread - 1].tid;
    this.busy = 0;
    let states = 0;
    for (let i = first; i < end; i++) {
      this.busy += stateAt(i) === IDLE ? 0 : entries.weight[i] * (stateAt(i) ? 1 : 4);
      states |= 1 << stateAt(i);
    }
    data.stateNames.forEach((name, index) => (states >> index) & 1 && seen.add(name));
    /** @type {Intervals | undefined} */
    this.cached = undefined;
  }

  /** A CPU sample is drawn as long as the time that it stands for. */
  get intervals() {
    const rows = () => new Int32Array(this.end - this.first).map((_, i) => this.first + i);
    return (this.cached ??= new Intervals(
      entries.start,
      entries.length,
      rows(),
      isSampled ? entries.slot || entries.weight[this.first] : 0,
    ));
  }

  /** Whether the thread has worked for the chosen request. */
  get servesRequest() {
    return entries.request.subarray(this.first, this.end).includes(state.request);
  }

  /** @param {import("track_shapes").Frame} frame */
  draw(frame) {
    const [{ intervals }, route, request] = [this, chosenRoute(), state.request];
    const nsPerPixel = (frame.to - frame.from) / frame.width;
    /**
     * For each state, the time in each column that is outside the choice, and then that within it.
     * @type {Float32Array[]}
     */
    const columns = [];
    const { start: starts, length, weight, route: routes, request: requests, node } = entries;
    const { from, to, width } = frame;
    const { shortest } = intervals;
    // This runs for up to a million entries, so it makes no objects.
    for (let i = this.first + intervals.firstReaching(from); i < this.end && starts[i] <= to; i++) {
      const span = Math.max(length[i], shortest);
      const isChosen = (!route || routes[i] === route) && (!request || requests[i] === request);
      if (span < 3 * nsPerPixel || isSampled || weight[i] < span) {
        const left = (starts[i] - from) / nsPerPixel;
        spread(
          (columns[(isSampled ? 0 : 2 * node[i]) + (isChosen ? 1 : 0)] ??= new Float32Array(width)),
          left,
          left + span / nsPerPixel,
          weight[i],
        );
      } else if (starts[i] + span > from) {
        const name = data.stateNames[node[i]];
        frame.context.globalAlpha = isChosen ? 1 : 0.25;
        drawBar(
          frame,
          [starts[i], starts[i] + span],
          name,
          frame.height * heightOf(name),
          name === "idle" ? () => "" : label(name, span),
        );
      }
    }
    const below = new Float32Array(frame.width);
    columns.forEach((sums, index) => {
      const name = data.stateNames[index >> 1];
      frame.context.globalAlpha = index & 1 ? 1 : 0.25;
      drawColumns(frame, sums, nsPerPixel / heightOf(name), name, below);
    });
  }

  /** @param {number} i */
  describe(i) {
    const [start, end, name] = [entries.start[i], this.intervals.endOf(i), data.stateNames[stateAt(i)]];
    const length =
      entries.weight[i] < end - start
        ? `${percent(entries.weight[i], end - start)} of ${time(end - start)}`
        : time(entries.weight[i]);
    const request = entries.request[i]
      ? `\nFor request ${entries.request[i]}, ${data.routes[entries.route[i] - 1]?.name}`
      : "";
    const view = isSampled || name === "running" ? "cpu" : "thread-time";
    return {
      text: `${describeThread(this.thread)}\n${isSampled ? "A CPU sample of" : `${name} for`} ${length}, from ${moment(start, 1000)}${request}`,
      changes:
        name === "idle"
          ? { thread: this.tid }
          : { tab: "flames", view, zoom: [], thread: this.tid, request: 0, route: "", ...rangeOf(start, end) },
    };
  }

  /** @returns {import("track_shapes").Track} */
  track() {
    const finders = () => this.intervals.finders(i => this.describe(i));
    const isChosen = state.thread === this.tid;
    return {
      label: describeThread(this.thread),
      height: 18,
      isChosen,
      changes: { thread: isChosen ? 0 : this.tid },
      draw: frame => this.draw(frame),
      itemIn: (from, to) => finders().itemIn((from + to) / 2, (from + to) / 2) ?? finders().itemIn(from, to),
      itemAfter: (at, step) => finders().itemAfter(at, step),
    };
  }
}

/**
 * The threads that have any entries, the busiest first.
 * @type {ThreadRow[]}
 */
export const threadRows = [];
for (let first = 0, end; first < entries.start.length; first = end) {
  end = firstWhere(first, entries.start.length, i => entries.thread[i] > entries.thread[first]);
  if (entries.thread[first]) threadRows.push(new ThreadRow(entries.thread[first], first, end));
}
threadRows.sort((a, b) => b.busy - a.busy);

export const shownStates = data.stateNames.filter(name => seen.has(name));
