// The shapes that the timeline's tracks are made of: intervals, amounts by column, and lines.
import { colour, write } from "canvas";
import { firstWhere } from "columns";

/** @typedef {import("columns").Column} Column */
/** @typedef {Partial<import("state").State>} Changes */
/**
 * A frame is the part of the picture that a track draws in, and the time that it shows.
 * @typedef {{context: CanvasRenderingContext2D, from: number, to: number, width: number, height: number}} Frame
 * @typedef {{start: number, end: number, text: string, changes?: Changes}} Item
 * @typedef {{label: string, height: number, isHeading?: boolean, isChosen?: boolean, changes?: Changes,
 *   draw?: (frame: Frame) => void, itemIn?: (from: number, to: number) => Item | undefined,
 *   itemAfter?: (time: number, step: number) => Item | undefined}} Track
 *   `changes` are what choosing its label does. `itemAfter` goes backwards for a step of -1.
 */

export const xIn = (/** @type {Frame} */ frame, /** @type {number} */ time) =>
  ((time - frame.from) / (frame.to - frame.from)) * frame.width;

/** Some rows of two columns, in the order of their starts. */
export class Intervals {
  /**
   * @param {Column} starts
   * @param {Column} lengths
   * @param {Int32Array} rows
   * @param {number} shortest A shorter interval counts as this long.
   */
  constructor(starts, lengths, rows, shortest = 0) {
    this.starts = starts;
    this.lengths = lengths;
    this.rows = rows;
    this.shortest = shortest;
    /** The latest end of any row up to each. */
    this.reach = new Float64Array(rows.length);
    for (let i = 0, latest = -Infinity; i < rows.length; i++)
      this.reach[i] = latest = Math.max(latest, this.endOf(rows[i]));
  }

  /**
   * Returns the index in `rows` before which all have ended by `time`.
   * @param {number} time
   */
  firstReaching(time) {
    return firstWhere(0, this.rows.length, at => this.reach[at] >= time);
  }

  /** @param {number} row */
  endOf(row) {
    return this.starts[row] + Math.max(this.lengths[row], this.shortest);
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {(row: number) => void} visit
   */
  each(from, to, visit) {
    const { rows, starts } = this;
    for (let i = this.firstReaching(from); i < rows.length && starts[rows[i]] <= to; i++)
      if (this.endOf(rows[i]) >= from) visit(rows[i]);
  }

  /**
   * Returns a track's functions that find items. Of several at one point, the longest is the one that was meant.
   * @param {(row: number) => {text: string, changes?: Changes}} describe
   * @param {(row: number) => boolean} counts
   */
  finders(describe, counts = () => true) {
    const item = (/** @type {number | undefined} */ row) =>
      row === undefined ? undefined : { start: this.starts[row], end: this.endOf(row), ...describe(row) };
    return {
      itemIn: (/** @type {number} */ from, /** @type {number} */ to) => {
        /** @type {number | undefined} */
        let longest;
        this.each(
          from,
          to,
          row =>
            (longest =
              counts(row) && (longest === undefined || this.lengths[row] > this.lengths[longest]) ? row : longest),
        );
        return item(longest);
      },
      itemAfter: (/** @type {number} */ time, /** @type {number} */ step) => {
        let i =
          firstWhere(0, this.rows.length, at =>
            step > 0 ? this.starts[this.rows[at]] > time : this.starts[this.rows[at]] >= time,
          ) - Number(step < 0);
        while (i >= 0 && i < this.rows.length && !counts(this.rows[i])) i += step;
        return item(this.rows[i]);
      },
    };
  }
}

/**
 * Spreads `weight` over the columns of pixels from `left` to `right`.
 * @param {Float32Array} columns
 * @param {number} left
 * @param {number} right
 * @param {number} weight
 */
export function spread(columns, left, right, weight) {
  if (left >= 0 && left < columns.length && (left | 0) === (right | 0)) columns[left | 0] += weight;
  else
    for (let x = Math.max(0, Math.floor(left)); x < right && x < columns.length; x++)
      columns[x] += (weight * (Math.min(right, x + 1) - Math.max(left, x))) / (right - left);
}

/**
 * Draws each column on top of `below`, which it raises. A value of `full` fills the frame.
 * @param {Frame} frame
 * @param {Float32Array} columns
 * @param {number} full
 * @param {string} name
 */
export function drawColumns(
  { context, height },
  columns,
  full,
  name,
  below = new Float32Array(columns.length),
  least = 0,
) {
  context.fillStyle = colour(name);
  context.beginPath();
  columns.forEach((value, x) => {
    const size = value > 0 ? Math.min(Math.max((value / full) * height, least), height - below[x]) : 0;
    if (size) context.rect(x, height - (below[x] += size), 1, size);
  });
  context.fill();
}

/**
 * Draws an interval as a bar that stands on `bottom`, with its text if there is room.
 * @param {Frame} frame
 * @param {number[]} span
 * @param {string} name
 * @param {number} size
 * @param {() => string} text
 */
export function drawBar(frame, [start, end], name, size, text, bottom = frame.height) {
  const [left, right] = [Math.max(0, xIn(frame, start)), Math.min(frame.width, xIn(frame, end))];
  const { context } = frame;
  context.fillStyle = colour(name);
  context.fillRect(left, bottom - size, Math.max(1, right - left - Number(right - left > 4)), size);
  if (right - left < 44) return;
  context.fillStyle = colour("text");
  write(context, text(), left + 3, bottom - Math.max(size, 14) / 2, right - left - 6);
}

/**
 * Returns a track for values that each hold until the next.
 * @param {string} label
 * @param {number[]} times
 * @param {number[]} values
 * @param {(value: number) => string} format
 * @returns {Track}
 */
export function lineTrack(label, times, values, format) {
  const lengths = Float64Array.from(times, (time, i) => (times[i + 1] ?? Infinity) - time);
  const intervals = new Intervals(Float64Array.from(times), lengths, Int32Array.from(times.keys()));
  const [low, high] = [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
  return {
    label,
    height: 26,
    ...intervals.finders(i => ({ text: `${label}: ${format(values[i])}` })),
    draw(frame) {
      const columns = new Float32Array(frame.width);
      intervals.each(frame.from, frame.to, i => {
        for (
          let x = Math.max(0, Math.floor(xIn(frame, times[i])));
          x < frame.width && x <= xIn(frame, intervals.endOf(i));
          x++
        )
          columns[x] = Math.max(columns[x], values[i] - low);
      });
      frame.context.globalAlpha = 0.45;
      drawColumns(frame, columns, high - low, "accent", undefined, 1);
      [frame.context.globalAlpha, frame.context.fillStyle] = [1, colour("text")];
      frame.context.fillText(`up to ${format(high)}`, 3, 8);
    },
  };
}
