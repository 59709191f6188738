// Adds up the selected samples of a view by node, function and line. dntrace has said which frame gets the self time.
import { data, functionAt, functionCount, placeCount } from "data";
import { isNarrowed, rangeInSlots, selectedWeights } from "selection";
import { state } from "state";
import { functions, managedTree, nodeCount, outermostFunctions, outermostPlaces, wholeTree } from "tree";

/** @typedef {import("data").View} View */
/** @typedef {import("data").Samples} Samples */

export const shownTree = () => (state.native ? wholeTree : managedTree);

/**
 * Adds the weights that are in the zoomed frame to the three tables. Returns the sum of all, also those outside it.
 * @param {Samples} samples
 * @param {Float64Array} weights
 * @param {?Uint8Array} inZoom
 * @param {Float64Array[]} tables
 */
function addUp({ node, self, line }, weights, inZoom, [own, bySelf, byLine]) {
  let sum = 0;
  for (let i = 0; i < weights.length; i++) {
    const weight = weights[i];
    if (weight <= 0) continue;
    sum += weight;
    if (inZoom && !inZoom[node[i]]) continue;
    own[node[i]] += weight;
    bySelf[self[i]] += weight;
    byLine[line[i]] += weight;
  }
  return sum;
}

export class Weights {
  /**
   * @param {View} view
   * @param {boolean} isEarlier Whether to weigh the old trace of a diff.
   * @param {number[]} zoom
   */
  constructor(view, isEarlier, zoom) {
    // Thread time comes without its CPU samples, which the CPU view has.
    const views = view.view === "thread-time" && !view.missing ? [view, data.views[0]] : [view];
    /** @type {Samples[]} */
    const parts = views.map(part => (isEarlier ? part.earlier : part));
    const inZoom = zoom.length ? shownTree().matching(zoom, state.inverted) : null;
    const [own, bySelf, byLine] = [nodeCount, placeCount, placeCount].map(size => new Float64Array(size));

    this.slot = Math.max(...parts.map(part => part.slot));
    this.range = rangeInSlots(this.slot);
    const sums = parts.map(part =>
      addUp(part, selectedWeights(part, this.range, view.view !== "async"), inZoom, [own, bySelf, byLine]),
    );
    /** The weight of the selection. */
    this.whole = sums.reduce((a, b) => a + b);
    /** The weight of the zoomed frame in it. */
    this.total = inZoom ? bySelf.reduce((a, b) => a + b) : this.whole;
    this.own = own;
    this.bySelf = bySelf;
    this.byLine = byLine;
    this.mergedStacks = parts.some(part => part.mergedStacks);
    this.exact = this.mergedStacks && !isNarrowed() && !inZoom ? parts[0].exact : null;
  }

  /** Returns each function's self and total weight. */
  byFunction() {
    const [self, total] = [new Float64Array(functionCount), new Float64Array(functionCount)];
    const exact = this.exact;
    if (exact) {
      exact.place.forEach((place, i) => {
        self[functionAt(place)] += exact.self[i];
        total[functionAt(place)] += exact.total[i];
      });
      return { self, total };
    }
    const totals = wholeTree.sum(this.own);
    for (let node = 1; node < nodeCount; node++) if (outermostFunctions[node]) total[functions[node]] += totals[node];
    for (let place = 1; place < placeCount; place++) self[functionAt(place)] += this.bySelf[place];
    return { self, total: total.map((weight, fn) => Math.max(weight, self[fn])) };
  }

  /** Returns each place's self and total weight. A place without a line has only its self weight. */
  byPlace() {
    const [totals, total] = [wholeTree.sum(this.own), new Float64Array(placeCount)];
    for (let node = 1; node < nodeCount; node++)
      if (outermostPlaces[node]) total[data.nodes.place[node]] += totals[node];
    return {
      self: this.byLine,
      total: total.map((weight, place) => Math.max(data.places.file[place - 1] ? weight : 0, this.byLine[place])),
    };
  }

  /**
   * Returns the weight of the stacks that have any of the functions.
   * @param {Uint8Array} found
   */
  ofFunctions(found) {
    const one = found.indexOf(1);
    if (this.exact && one === found.lastIndexOf(1)) return this.byFunction().total[one] ?? 0;
    const inside = new Uint8Array(nodeCount);
    let sum = 0;
    for (let node = 1; node < nodeCount; node++) {
      inside[node] = inside[wholeTree.parents[node]] | found[functions[node]];
      if (inside[node]) sum += this.own[node];
    }
    return sum;
  }
}

/** @type {{key: string, now: Weights, before: ?Weights} | undefined} */
let last;

/**
 * Returns the weights of a view under the present choices, and for a diff those of the old trace.
 * @param {View} view
 */
export function weigh(view, zoom = state.zoom) {
  const key = JSON.stringify([
    view.view,
    state.from,
    state.to,
    state.pid,
    state.thread,
    state.route,
    state.request,
    zoom.length && [zoom, state.inverted, state.native],
  ]);
  if (last?.key !== key)
    last = { key, now: new Weights(view, false, zoom), before: data.earlier ? new Weights(view, true, zoom) : null };
  return last;
}
