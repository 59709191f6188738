// Lays a flame graph out in rows of boxes. It follows a branch only while that is wide enough to see.
import { functions, nodeCount } from "tree";

/** @typedef {import("tree").Tree} Tree */
/**
 * `x` and `width` are shares of the graph's width. `other` is the weight in the other trace of a diff.
 * @typedef {{fn: number, x: number, width: number, weight: number, other: number, depth: number, parent: ?Box}} Box
 * @typedef {{fn: number, nodes: number[], weight: number, other: number}} Group
 */

const NARROWEST = 1 / 2000;

/**
 * @param {Group} root
 * @param {(group: Group, depth: number, add: (fn: number, node: number) => void) => void} expand
 * @param {Float64Array} weights by node
 * @param {?Float64Array} others
 */
function layOut(root, expand, weights, others) {
  /** @type {Box[][]} */
  const rows = [];
  /** @type {[Group, Box][]} */
  let level = root.weight ? [[root, { ...root, x: 0, width: 1, depth: 0, parent: null }]] : [];
  while (level.length) {
    rows.push(level.map(([, box]) => box));
    /** @type {[Group, Box][]} */
    const next = [];
    for (const [group, parent] of level) {
      /** @type {Map<number, Group>} */
      const children = new Map();
      expand(group, parent.depth, (fn, node) => {
        let child = children.get(fn);
        if (!child) children.set(fn, (child = { fn, nodes: [], weight: 0, other: 0 }));
        child.nodes.push(node);
        child.weight += weights[node];
        child.other += others ? others[node] : 0;
      });
      let x = parent.x;
      for (const child of [...children.values()]
        .filter(one => one.weight >= root.weight * NARROWEST)
        .sort((a, b) => b.weight - a.weight)) {
        const width = child.weight / root.weight;
        next.push([
          child,
          { fn: child.fn, x, width, weight: child.weight, other: child.other, depth: parent.depth + 1, parent },
        ]);
        x += width;
      }
    }
    level = next;
  }
  return rows;
}

/**
 * @param {number} fn
 * @param {number[]} nodes
 * @param {Float64Array} weights
 * @param {?Float64Array} others
 */
function groupOf(fn, nodes, weights, others) {
  const sum = (/** @type {?Float64Array} */ of) => (of ? nodes.reduce((total, node) => total + of[node], 0) : 0);
  return { fn, nodes, weight: sum(weights), other: sum(others) };
}

/**
 * Lays out what `nodes`, which are all of the function `fn`, call.
 * @param {Tree} tree
 * @param {number} fn
 * @param {number[]} nodes
 * @param {Float64Array} own
 * @param {?Float64Array} otherOwn
 */
export function calleesOf(tree, fn, nodes, own, otherOwn) {
  const [totals, others] = [tree.sum(own), otherOwn && tree.sum(otherOwn)];
  return layOut(
    groupOf(fn, nodes, totals, others),
    (group, _, add) => {
      for (const node of group.nodes)
        for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child])
          if (totals[child] || others?.[child]) add(functions[child], child);
    },
    totals,
    others,
  );
}

/**
 * Lays out the callers of the nodes that have a weight. With an `fn` of 0, the first row below the root has those
 * nodes.
 * @param {Tree} tree
 * @param {number} fn
 * @param {Float64Array} weights
 * @param {?Float64Array} others
 */
export function callersOf(tree, fn, weights, others) {
  const reached = new Int32Array(nodeCount);
  const nodes = [];
  for (let node = 1; node < nodeCount; node++) if (weights[node] || others?.[node]) nodes.push((reached[node] = node));
  return layOut(
    groupOf(fn, nodes, weights, others),
    (group, depth, add) => {
      for (const node of group.nodes) {
        if (fn || depth) reached[node] = tree.parents[reached[node]];
        if (reached[node]) add(functions[reached[node]], node);
      }
    },
    weights,
    others,
  );
}

/**
 * Returns the functions from below the root down to `box`.
 * @param {Box} box
 */
export function pathTo(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.fn);
  return path.reverse();
}
