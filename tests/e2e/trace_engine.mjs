// Parses a trace with the engine of Chrome DevTools, and prints the milliseconds of each kind of slice.
// Usage: node trace_engine.mjs NODE_MODULES FILE
import { readFileSync } from "node:fs";

const [modules, file] = process.argv.slice(2);
const engine = `${modules}/@paulirish/trace_engine`;
await import(`${engine}/analyze-trace.mjs`).then(module => module.polyfillDOMRect?.());
const { TraceModel } = await import(`${engine}/models/trace/trace.js`);

const model = TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(readFileSync(file, "utf8")).traceEvents);
const { Renderer } = model.parsedTrace().data;
const threads = {};
for (const process of Renderer.processes.values()) {
  for (const [tid, thread] of process.threads) {
    const totals = {};
    for (const entry of thread.entries) totals[entry.name] = (totals[entry.name] ?? 0) + (entry.dur ?? 0) / 1000;
    threads[tid] = { name: thread.name, totals };
  }
}
console.log(JSON.stringify(threads));
