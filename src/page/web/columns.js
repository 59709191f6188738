// Reads the JSON and the columns of numbers that page/columns.h describes.

/** @typedef {Int32Array | Float64Array} Column */
/** @typedef {{count: number, wide: boolean, all?: number, at?: number, steps?: boolean}} Stored */

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const inflater = new /** @type {any} */ (globalThis).DecompressionStream("deflate");
  const stream = /** @type {any} */ (new Blob([deflated]).stream()).pipeThrough(inflater);
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {Uint8Array} block
 * @param {Stored} stored
 */
function decode(block, { count, wide, all, at = 0, steps }) {
  const column = wide ? new Float64Array(count) : new Int32Array(count);
  if (all !== undefined) return all ? column.fill(all) : column;
  for (let i = 0, previous = 0; i < count; i++) {
    // The lowest bit is the sign.
    const first = block[at++];
    let value = (first & 127) >> 1;
    for (let byte = first, scale = 64; byte > 127; scale *= 128) value += ((byte = block[at++]) & 127) * scale;
    column[i] = previous = (first & 1 ? -value - 1 : value) + (steps ? previous : 0);
  }
  return column;
}

/**
 * @param {Uint8Array} block
 * @param {any} part
 */
function decodeAll(block, part) {
  for (const key of Object.keys(part)) {
    const value = part[key];
    if (typeof value !== "object" || !value || key === "texts" || key === "functions" || key === "points") continue;
    if ("wide" in value) part[key] = decode(block, value);
    else decodeAll(block, value);
  }
}

export async function readData() {
  const textOf = (/** @type {string} */ id) => document.getElementById(id)?.textContent ?? "";
  const data = JSON.parse(textOf("data"));
  decodeAll(await inflate(textOf("columns")), data);
  return data;
}

/**
 * Returns the first index from `low` up to `high` at which `holds`, which has to stay true from there on.
 * @param {number} low
 * @param {number} high
 * @param {(index: number) => boolean} holds
 */
export function firstWhere(low, high, holds) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
