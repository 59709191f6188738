// The shape of the call tree. Node 0 is the root, a parent comes before its children, and each line has its own node.
import { data, functionAt, functionCount, kindOf, placeCount } from "data";

/** @typedef {import("columns").Column} Column */

export const nodeCount = data.nodes.parent.length;
export const functions = new Int32Array(nodeCount).map((_, node) => functionAt(data.nodes.place[node]));

export class Tree {
  /** @param {Column} parents */
  constructor(parents) {
    this.parents = parents;
    this.firstChild = new Int32Array(nodeCount);
    this.nextSibling = new Int32Array(nodeCount);
    for (let node = nodeCount - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[parents[node]];
      this.firstChild[parents[node]] = node;
    }
  }

  /**
   * Returns each node's weight with that of all below it.
   * @param {Float64Array} own
   */
  sum(own) {
    const [totals, parents] = [own.slice(), this.parents];
    for (let node = nodeCount - 1; node > 0; node--) totals[parents[node]] += totals[node];
    return totals;
  }

  /**
   * Returns 1 for each node whose key no node above it has, so that a recursion can count once.
   * @param {Column} keys
   * @param {number} keyCount
   */
  outermost(keys, keyCount) {
    const [flags, open] = [new Uint8Array(nodeCount), new Int32Array(keyCount)];
    for (let node = this.firstChild[0]; node; ) {
      flags[node] = Number(!open[keys[node]]++);
      let next = this.firstChild[node];
      for (; !next && node; node = this.parents[node]) {
        open[keys[node]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return flags;
  }

  /**
   * Returns 1 for each node whose stack begins with the functions of `path`, at the root or else at the leaf.
   * @param {number[]} path
   * @param {boolean} fromLeaf
   */
  matching(path, fromLeaf) {
    const [flags, matched] = [new Uint8Array(nodeCount), new Int32Array(nodeCount)];
    for (let node = 1; node < nodeCount; node++) {
      let depth = fromLeaf ? 0 : matched[this.parents[node]];
      if (fromLeaf)
        for (let at = node; depth < path.length && functions[at] === path[depth]; at = this.parents[at]) depth++;
      else if (depth >= 0 && depth < path.length) depth = functions[node] === path[depth] ? depth + 1 : -1;
      matched[node] = depth;
      flags[node] = Number(depth === path.length);
    }
    return flags;
  }
}

export const wholeTree = new Tree(data.nodes.parent);
export const outermostFunctions = wholeTree.outermost(functions, functionCount);
export const outermostPlaces = wholeTree.outermost(data.nodes.place, placeCount);

/** The same nodes, with each managed frame directly below its managed caller, or below a mark such as [cut]. */
export const managedTree = (() => {
  const kinds = Array.from({ length: functionCount }, (_, fn) => kindOf(fn));
  const [parents, anchors] = [new Int32Array(nodeCount), new Int32Array(nodeCount)];
  for (let node = 1; node < nodeCount; node++) {
    const [parent, kind] = [data.nodes.parent[node], kinds[functions[node]]];
    const isManaged = kind === "user" || kind === "library";
    parents[node] = isManaged ? anchors[parent] : parent;
    anchors[node] = isManaged || kind === "label" ? node : anchors[parent];
  }
  return new Tree(parents);
})();
