// The requests' durations over time, on a logarithmic scale. Where they crowd, it becomes a heat map.
import { colour, prepare } from "canvas";
import { data } from "data";
import { element, explainOnHover, marked } from "dom";
import { counted, moment, time } from "format";
import { describeTimes, routeOf, timesOf } from "requests";
import { requestAt, shownRange } from "selection";
import { choose } from "state";

const [LEFT, BOTTOM, CELL] = [52, 16, 5];

/** @param {number[]} rows */
export function latencyPlot(rows) {
  const { start, duration, failed } = data.requests;
  const canvas = marked(element("canvas"), {
    id: "latency",
    role: "img",
    "aria-label": "Duration over time. The table beside it lists the same requests.",
  });
  const holder = element("div.fill", canvas);
  let [across, counts, slowest] = [1, new Int32Array(), new Int32Array()];
  holder.style.overflow = "hidden";
  canvas.style.cursor = "pointer";

  function show() {
    const [width, height] = [holder.clientWidth, holder.clientHeight];
    const [context, [from, to]] = [prepare(canvas, width, height), shownRange()];
    let [low, high] = [Infinity, 1e4];
    for (const row of rows) {
      low = Math.min(low, duration[row]);
      high = Math.max(high, duration[row]);
    }
    [low, high] = [Math.floor(Math.log10(Math.min(Math.max(low, 1e3), high / 2))), Math.log10(high) + 0.15];
    const yOf = (/** @type {number} */ power) =>
      (height - BOTTOM - CELL) * (1 - Math.max(0, power - low) / (high - low));
    across = Math.max(1, Math.floor((width - LEFT) / CELL));
    [counts, slowest] = [0, 0].map(() => new Int32Array(across * Math.ceil(height / CELL)));
    const failures = new Uint8Array(counts.length);
    for (const row of rows) {
      const cell =
        Math.floor(yOf(Math.log10(duration[row] || 1)) / CELL) * across +
        Math.max(0, Math.min(across - 1, Math.floor(((start[row] - from) / (to - from)) * across)));
      if (!counts[cell]++ || duration[row] > duration[slowest[cell]]) slowest[cell] = row;
      failures[cell] |= failed[row];
    }
    for (let power = low; power < high; power++) {
      context.fillStyle = colour("line");
      context.fillRect(LEFT, yOf(power) + CELL / 2, width, 1);
      context.fillStyle = colour("quiet");
      context.fillText(time(10 ** power).replace(/\.0+/, ""), 2, Math.max(7, yOf(power) + CELL / 2));
    }
    context.fillText(moment(from, (to - from) / 20), LEFT, height - 7);
    context.textAlign = "right";
    context.fillText(
      `${failures.includes(1) ? "× failed      " : ""}${moment(to, (to - from) / 20)}`,
      width,
      height - 7,
    );
    context.textAlign = "center";
    const densest = Math.log(counts.reduce((a, b) => Math.max(a, b), 2));
    counts.forEach((inCell, cell) => {
      if (!inCell) return;
      const [x, y] = [LEFT + (cell % across) * CELL, Math.floor(cell / across) * CELL];
      [context.fillStyle, context.globalAlpha] = failures[cell]
        ? [colour("lock"), 1]
        : [colour("accent"), 0.45 + (0.55 * Math.log(inCell)) / densest];
      if (failures[cell]) context.fillText("×", x + CELL / 2, y + CELL / 2);
      else context.fillRect(x, y, CELL - 1, CELL - 1);
    });
  }

  /**
   * Returns the nearest cell that has a request, or undefined.
   * @param {number} x
   * @param {number} y
   */
  function cellAt(x, y) {
    const centre = Math.floor(y / CELL) * across + Math.floor((x - LEFT) / CELL);
    return x < LEFT
      ? undefined
      : [0, -across, 1, -1, across, 1 - across, -1 - across, across + 1, across - 1]
          .map(step => centre + step)
          .find(cell => counts[cell]);
  }

  explainOnHover(canvas, (x, y) => {
    const cell = cellAt(x, y);
    if (cell === undefined) return "";
    const row = slowest[cell];
    return `${routeOf(row)}: ${time(duration[row])}\n${describeTimes(timesOf(row))}${counts[cell] > 1 ? `\nIt is the slowest of ${counted(counts[cell], "request")} here.` : ""}`;
  });
  canvas.onclick = event => {
    const cell = cellAt(event.offsetX, event.offsetY);
    if (cell !== undefined) choose(requestAt(slowest[cell]));
  };
  return { element: holder, show };
}
