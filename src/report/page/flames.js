// The flame graph, with callers above callees, and the table of functions below it.

const flames = (() => {
  const [ROW, TOP_ROWS] = [18, 12];
  const canvas = byId("flames");
  const count = data.nodes.length / 2 + 1;
  const isManaged = (/** @type {number} */ frame) => ["managed", "own"].includes(KINDS[data.kinds[frame]]);
  const isLabel = (/** @type {number} */ frame) => KINDS[data.kinds[frame]] === "label";

  // The tree as shown. Node 0 is the root, and a parent comes before its children.
  const [parents, frames, shownAs, firstChild, nextSibling] = [0, 0, 0, 0, 0].map(() => new Int32Array(count));
  const [totals, selves] = [new Float64Array(count), new Float64Array(count)];
  let shownCount = 1;
  /** @type {{node: number, x: number, width: number}[][]} */
  let boxes = [];

  /** @param {boolean} fold Whether to hang each managed frame directly under its managed caller. */
  function build(fold) {
    const anchors = new Int32Array(count); // the nearest ancestor that is managed, or a mark like [cut]
    /** @type {Map<number, number>} */
    const known = new Map();
    const managed = data.kinds.map((_, frame) => isManaged(frame));
    shownCount = 1;
    firstChild.fill(0);
    for (let node = 1; node < count; node++) {
      const [from, frame] = [data.nodes[2 * node - 2], data.nodes[2 * node - 1]];
      const parent = fold && managed[frame] ? anchors[from] : shownAs[from];
      const key = parent * data.names.length + frame;
      let shown = known.get(key);
      if (shown === undefined) {
        known.set(key, (shown = shownCount++));
        [parents[shown], frames[shown], nextSibling[shown]] = [parent, frame, firstChild[parent]];
        firstChild[parent] = shown;
      }
      shownAs[node] = shown;
      anchors[node] = managed[frame] || isLabel(frame) ? shown : anchors[from];
    }
    choice.zoom = 0;
  }

  const isNarrowed = () => choice.thread >= 0 || choice.from > 0 || choice.to < data.duration;

  /** The thread-time view comes without its CPU samples, which the CPU view has. */
  function chosenViews() {
    const view = data.views[choice.view];
    return view.view === "thread-time" && !view.missing ? [view, data.views[0]] : [view];
  }

  /**
   * Visits the weight that the chosen thread and time have in each node of a view.
   * @param {View} view
   * @param {(node: number, weight: number) => void} visit
   */
  function eachWeight({ sums, entries }, visit) {
    const narrowed = isNarrowed();
    for (let i = 0; !narrowed && i < sums.length; i += 2) visit(sums[i], sums[i + 1]);
    for (let i = 0; narrowed && i < entries.length; i += STRIDE) {
      const [start, length] = [entries[i + START], entries[i + LENGTH]];
      const overlap = Math.min(start + length, choice.to) - Math.max(start, choice.from);
      if (overlap > 0 && (choice.thread < 0 || choice.thread === entries[i + THREAD]))
        visit(entries[i + NODE], (entries[i + WEIGHT] * overlap) / length);
    }
  }

  function addUp() {
    selves.fill(0);
    for (const view of chosenViews()) eachWeight(view, (node, weight) => (selves[shownAs[node]] += weight));
    totals.set(selves);
    for (let node = shownCount - 1; node > 0; node--) totals[parents[node]] += totals[node];
    if (!totals[choice.zoom]) choice.zoom = 0;
  }

  /** @param {number} node */
  function childrenOf(node) {
    const children = [];
    for (let child = firstChild[node]; child; child = nextSibling[child]) if (totals[child]) children.push(child);
    return children;
  }

  /** @param {number} width */
  function layOut(width) {
    boxes = [];
    for (let node = choice.zoom; !boxes.length || boxes[0][0].node; node = parents[node]) boxes.unshift([{ node, x: 0, width }]);
    for (let row = boxes[boxes.length - 1]; row.length && totals[0]; boxes.push(row)) {
      row = row.flatMap(({ node, x }) =>
        childrenOf(node).sort((a, b) => totals[b] - totals[a]).map(child => {
          const box = { node: child, x, width: (totals[child] / totals[choice.zoom]) * width };
          x += box.width;
          return box;
        }).filter(box => box.width >= 0.5));
    }
    boxes = boxes.filter(row => row.length);
  }

  /**
   * Drops what a narrow box has no room for: the module, the parameters, the namespace.
   * @param {string} name
   * @param {number} room
   */
  function abridge(name, room) {
    const plain = name.slice(name.indexOf("!") + 1);
    const bare = plain.replace(/\(.*\)$/, "");
    const last = (bare !== plain && /([^.<>]+(?:<.*>)?\.\.?[^.]+)$/.exec(bare)?.[1]) || bare;
    return /^(0x|\?)/.test(plain) ? name : [name, plain, bare].find(text => text.length <= room) ?? last;
  }

  /** @param {number} frame */
  function colourName(frame) {
    const state = /^\[(?:blocked: )?(\w+)\]$/.exec(data.names[frame])?.[1] ?? "";
    return isLabel(frame) && STATES.includes(state) ? state : KINDS[data.kinds[frame]];
  }

  function draw() {
    const needle = choice.search.toLowerCase();
    const matching = data.names.map(name => needle !== "" && name.toLowerCase().includes(needle));
    const width = byId("graph").clientWidth;
    layOut(width);
    const context = prepare(canvas, width, totals[0] ? boxes.length * ROW : 0);
    const colours = Object.fromEntries([...KINDS, ...STATES, "match", "text"].map(name => [name, colour(name)]));
    boxes.forEach((row, depth) => {
      for (const box of row) {
        const frame = frames[box.node];
        const name = !box.node ? "label" : matching[frame] ? "match" : colourName(frame);
        context.globalAlpha = box.node < choice.zoom ? 0.5 : 1;
        context.fillStyle = colours[name];
        context.fillRect(box.x, depth * ROW, box.width > 3 ? box.width - 1 : box.width, ROW - 1);
        if (box.width < 28) continue;
        context.fillStyle = ["lock", "gc", "wait"].includes(name) ? "#fff" : name === "runnable" ? "#111" : colours.text;
        const text = !box.node ? "all" : isLabel(frame) ? data.names[frame] : abridge(data.names[frame], box.width / 7);
        context.fillText(fit(context, text, box.width - 8), box.x + 4, depth * ROW + ROW / 2);
      }
    });

    const inside = new Uint8Array(shownCount);
    let matched = 0;
    for (let node = 1; needle && node < shownCount; node++) {
      inside[node] = inside[parents[node]] || Number(matching[frames[node]]);
      if (inside[node] && !inside[parents[node]]) matched += totals[node];
    }
    byId("matches").textContent = needle ? `${percent(matched, totals[0])} matches` : "";
  }

  /**
   * Adds the weight of the chosen thread and time to the name that dntrace gave each stack's self time to.
   * @param {View} view
   * @param {Float64Array} self
   */
  function addChosenSelfTimes(view, self) {
    const names = new Map();
    for (let i = 0; i < view.selfNames.length; i += 2) names.set(view.selfNames[i], view.selfNames[i + 1]);
    eachWeight(view, (node, weight) => (self[names.get(node) ?? data.nodes[2 * node - 1]] += weight));
  }

  /**
   * Adds the weight of the stacks that each name in `top` is on, once for each stack.
   * @param {number[]} top
   * @param {Float64Array} total
   */
  function addChosenTotals(top, total) {
    const seen = new Uint16Array(shownCount); // a bit for each of them on the way from the root
    for (let node = 1; node < shownCount; node++) {
      const bit = totals[node] ? 1 << top.indexOf(frames[node]) & 0xffff : 0;
      if (bit & ~seen[parents[node]]) total[frames[node]] += totals[node];
      seen[node] = seen[parents[node]] | bit;
    }
  }

  /** The self and total weight by name. The totals of a chosen thread or time are left to addChosenTotals(). */
  function weighFunctions() {
    const [self, total] = [new Float64Array(data.names.length), new Float64Array(data.names.length)];
    for (const view of chosenViews()) {
      if (isNarrowed()) addChosenSelfTimes(view, self);
      for (let i = 0; !isNarrowed() && i < view.functions.length; i += 3) {
        self[view.functions[i]] += view.functions[i + 1];
        total[view.functions[i]] += view.functions[i + 2];
      }
    }
    return { self, total };
  }

  function fillTable() {
    const { self, total } = weighFunctions();
    const top = [...self.keys()].filter(frame => self[frame]).sort((a, b) => self[b] - self[a]).slice(0, TOP_ROWS);
    if (isNarrowed()) addChosenTotals(top, total);
    const body = /** @type {HTMLTableElement} */ (byId("top")).tBodies[0];
    body.replaceChildren();
    byId("top").hidden = !top.length;
    for (const frame of top) {
      const row = add(body, "tr");
      for (const text of [percent(self[frame], totals[0]), amount(data.views[choice.view].unit, self[frame]), percent(total[frame], totals[0]), data.names[frame]])
        add(row, "td", text);
      row.onclick = () => search(data.names[frame]);
    }
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  const nodeAt = (x, y) => boxes[Math.floor(y / ROW)]?.find(box => x >= box.x && x < box.x + box.width)?.node;
  const nameOf = (/** @type {number} */ node) => (node ? data.names[frames[node]] : "all");

  canvas.addEventListener("click", event => {
    choice.zoom = nodeAt(event.offsetX, event.offsetY) ?? choice.zoom;
    update();
  });
  explainOnHover(canvas, (x, y) => {
    const node = nodeAt(x, y);
    const unit = data.views[choice.view].unit;
    if (node === undefined) return "";
    return `${nameOf(node)}\n${amount(unit, totals[node])}, ${percent(totals[node], totals[0])}; itself ${amount(unit, selves[node])}`;
  });

  return { build, addUp, draw, fillTable, weighFunctions, nameOf, total: () => totals[0] };
})();
