// A row for each thread. Each column of pixels shows the shares of its states at that time.

const timeline = (() => {
  const [ROW, AXIS, MOST_ROWS] = [18, 42, 800];
  const IDLE = STATES.indexOf("idle");
  const [axis, canvas] = [byId("axis"), byId("timeline")];
  // Without thread states, CPU samples still show when each thread ran.
  const sampled = !data.states.length;
  const entries = sampled ? data.views[0].entries : data.states;

  /** @type {Map<number, {thread: number, first: number, end: number, busy: number}>} */
  const found = new Map();
  const seen = new Set();
  for (let i = 0; i < entries.length; i += STRIDE) {
    const thread = entries[i + THREAD];
    const row = found.get(thread) ?? { thread, first: i, end: i, busy: 0 };
    const state = sampled ? 0 : entries[i + NODE];
    row.end = i + STRIDE; // they are sorted by thread
    row.busy += state === IDLE ? 0 : entries[i + WEIGHT] * (state === 0 ? 4 : 1);
    found.set(thread, row);
    seen.add(state);
  }
  const rows = [...found.values()].sort((a, b) => b.busy - a.busy).slice(0, MOST_ROWS);
  const picture = document.createElement("canvas");
  let [left, width] = [0, 1];

  const xOf = (/** @type {number} */ at) => left + (at / data.duration) * width;
  const timeAt = (/** @type {number} */ x) => Math.max(0, Math.min(1, (x - left) / width)) * data.duration;

  /**
   * For each column and state, the share of that time.
   * @param {(typeof rows)[0]} row
   */
  function sharesOf(row) {
    const shares = new Float32Array(width * STATES.length);
    for (let i = row.first; i < row.end; i += STRIDE) {
      const from = xOf(entries[i + START]) - left;
      const to = Math.min(width, from + (entries[i + LENGTH] / data.duration) * width);
      const density = entries[i + WEIGHT] / 1000 / entries[i + LENGTH];
      for (let x = Math.floor(from); x < to; x++)
        shares[x * STATES.length + (sampled ? 0 : entries[i + NODE])] += density * (Math.min(to, x + 1) - Math.max(from, x));
    }
    return shares;
  }

  /** The part that no choice changes. */
  function paint() {
    const total = byId("rows").clientWidth;
    left = Math.min(190, Math.floor(total / 3));
    width = Math.max(1, total - left - 2);
    const context = prepare(picture, total, Math.max(rows.length, 1) * ROW);
    const colours = STATES.map(colour);
    const text = colour("text");
    rows.forEach((row, index) => {
      const shares = sharesOf(row);
      const bottom = (index + 1) * ROW - 2;
      context.fillStyle = text;
      context.fillText(fit(context, data.threads[row.thread], left - 12), 4, index * ROW + ROW / 2);
      for (let x = 0, end = 0; x < width; x = end) {
        const column = shares.subarray(x * STATES.length, (x + 1) * STATES.length);
        const same = (/** @type {number} */ other) => column.every((share, state) => Math.abs(share - shares[other * STATES.length + state]) < 0.01);
        for (end = x + 1; end < width && same(end);) end++;
        const sum = column.reduce((a, b) => a + b);
        const scale = (ROW - 3) / (sampled ? Math.max(1, sum) : sum);
        let y = bottom;
        column.forEach((share, state) => {
          if (!share) return;
          context.fillStyle = colours[state];
          context.fillRect(left + x, (y -= share * scale), end - x, share * scale);
        });
      }
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  function shadeUnchosenTime(context, height) {
    if (choice.from <= 0 && choice.to >= data.duration) return;
    context.fillStyle = colour("shade");
    context.fillRect(left, 0, xOf(choice.from) - left, height);
    context.fillRect(xOf(choice.to), 0, left + width - xOf(choice.to), height);
    context.fillStyle = colour("accent");
    for (const edge of [choice.from, choice.to]) context.fillRect(xOf(edge) - 0.5, 0, 1.5, height);
  }

  function drawAxis() {
    const context = prepare(axis, left + width + 2, AXIS);
    const rough = data.duration / Math.max(1, width / 110);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10);
    context.fillStyle = colour("quiet");
    for (let at = 0; xOf(at) < left + width - 45; at += step) {
      context.fillRect(Math.round(xOf(at)), 2, 1, 14);
      context.fillText(at ? time(at) : "0", xOf(at) + 4, 9);
    }
    const labels = [data.pauses.length ? "GC pauses" : "", data.throttled.length ? "CPU throttling" : ""];
    context.fillText(labels.filter(Boolean).join(", "), 4, 30);
    context.fillStyle = colour("gc");
    for (const pause of data.pauses)
      context.fillRect(xOf(pause.start), 22, Math.max(1, xOf(pause.length) - left), 15);
    context.fillStyle = colour("runnable");
    for (const at of data.throttled) context.fillRect(xOf(Math.max(0, at - 1e5)), 33, xOf(Math.min(at, 1e5)) - left, 6);
    shadeUnchosenTime(context, AXIS);
  }

  function draw() {
    const height = Math.max(rows.length, 1) * ROW;
    const context = prepare(canvas, left + width + 2, height);
    context.drawImage(picture, 0, 0, left + width + 2, height);
    shadeUnchosenTime(context, height);
    const chosen = rows.findIndex(row => row.thread === choice.thread);
    if (chosen >= 0) {
      context.fillStyle = colour("shade");
      context.fillRect(left, 0, width, chosen * ROW);
      context.fillRect(left, (chosen + 1) * ROW, width, height);
      context.strokeStyle = colour("accent");
      context.strokeRect(0.5, chosen * ROW + 0.5, left + width + 1, ROW - 1);
    }
    drawAxis();
  }

  for (const element of [axis, canvas]) {
    /** @type {?number} */
    let pressedAt = null;
    let dragged = false;
    element.addEventListener("pointerdown", event => {
      [pressedAt, dragged] = [event.offsetX, false];
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", event => {
      if (pressedAt === null || (!dragged && Math.abs(event.offsetX - pressedAt) < 4)) return;
      dragged = true;
      [choice.from, choice.to] = [timeAt(pressedAt), timeAt(event.offsetX)].sort((a, b) => a - b);
      draw();
    });
    element.addEventListener("pointercancel", () => (pressedAt = null));
    element.addEventListener("pointerup", event => {
      const row = element === canvas ? rows[Math.floor(event.offsetY / ROW)] : undefined;
      pressedAt = null;
      if (!dragged && row) choice.thread = choice.thread === row.thread ? -1 : row.thread;
      else if (!dragged || choice.from === choice.to) [choice.from, choice.to] = [0, data.duration];
      update();
    });
  }

  explainOnHover(canvas, (x, y) => {
    const row = rows[Math.floor(y / ROW)];
    if (!row || x < left || x >= left + width) return row ? data.threads[row.thread] : "";
    const column = sharesOf(row).subarray(Math.floor(x - left) * STATES.length);
    const lines = STATES.flatMap((name, state) => (column[state] > 0.005 ? [`${name} ${percent(Math.min(column[state], 1), 1)}`] : []));
    return [`${data.threads[row.thread]}, at ${time(timeAt(x))}`, ...lines].join("\n");
  });
  explainOnHover(axis, x => {
    const pause = data.pauses.find(p => x >= xOf(p.start) - 2 && x <= xOf(p.start + p.length) + 2);
    return pause ? `GC pause of ${time(pause.length)}: generation ${pause.generation}, ${pause.reason}` : "";
  });

  return { paint, draw, states: sampled ? ["running"] : STATES.filter((_, state) => seen.has(state)), hidden: found.size - rows.length };
})();
