// What the slow requests of a route spend their time on that its fast ones do not.
import { data } from "data";
import { element } from "dom";
import { counted, signed, time } from "format";
import { firstStep } from "requests";
import { choose } from "state";
import { table } from "table";
import { codeOf, describeStep, likenessOf } from "waterfall";

/** @param {number[]} rows The finished requests of one route. */
export function comparison(rows) {
  const { duration } = data.requests;
  const sorted = Float64Array.from(rows, row => duration[row]).sort();
  const [median, tail] = [0.5, 0.95].map(
    share => sorted[Math.floor((sorted.length - 1) * share + (share > 0.5 ? 0.5 : 0))],
  );
  const detailed = rows.filter(row => data.requests.steps[row]);
  const sides = [
    detailed.filter(row => duration[row] <= median),
    detailed.filter(row => duration[row] >= tail && duration[row] > median),
  ];
  if (sides.some(side => !side.length)) return element("p.quiet", "There are too few requests to compare.");

  /** @type {Map<number, {step: number, time: number[], count: number[]}>} */
  const groups = new Map();
  sides.forEach((side, isSlow) => {
    for (const row of side)
      for (let step = firstStep[row]; step < firstStep[row + 1]; step++) {
        if (!data.steps.critical[step]) continue;
        const group = groups.get(likenessOf(step)) ?? { step, time: [0, 0], count: [0, 0] };
        groups.set(likenessOf(step), group);
        group.step = data.steps.length[step] > data.steps.length[group.step] ? step : group.step;
        group.time[isSlow] += data.steps.length[step] / side.length;
        group.count[isSlow] += 1 / side.length;
      }
  });
  return element(
    "div.fill.rows",
    element(
      "p.quiet",
      `The mean of ${counted(sides[1].length, "slow request")}, from ${time(tail)} up, against that of ${counted(sides[0].length, "fast one")}, up to ${time(median)}.`,
    ),
    table({
      key: "comparison",
      label: "Slow against fast requests",
      rows: [...groups.values()],
      order: "Difference",
      columns: [
        {
          title: "Difference",
          value: one => one.time[1] - one.time[0],
          show: one => signed(one.time[1] - one.time[0], time(one.time[1] - one.time[0])),
        },
        ...["Slow", "Fast"].map((title, i) => ({
          title,
          value: (/** @type {{time: number[]}} */ one) => one.time[1 - i],
          show: (/** @type {{time: number[]}} */ one) => time(one.time[1 - i]),
        })),
        { title: "Times in each", show: one => `${one.count[1].toFixed(1)} against ${one.count[0].toFixed(1)}` },
        { title: "Step", style: "text.wide", show: one => describeStep(one.step) },
      ],
      choose: one => choose(codeOf(one.step)),
    }),
  );
}
