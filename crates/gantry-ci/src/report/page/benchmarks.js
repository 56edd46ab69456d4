// @ts-check
// Each benchmark's time, beside its history on the primary branch.

const TRENDS = {
  slower: { rank: 0, look: "bad", words: "slower" },
  faster: { rank: 1, look: "good", words: "faster" },
  same: { rank: 2, look: "faint", words: "as before" },
  new: { rank: 3, look: "faint", words: "no baseline" },
};

/** @param {number} seconds */
function shortTime(seconds) {
  /** @type {[number, string][]} */
  const units = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1e-9, "ns"];
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => Element} */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/**
 * The earlier times as a line, and this run's as a dot at its end. Higher is slower.
 * @param {Benchmark} benchmark
 */
function historyPlot({ history, seconds, trend }) {
  const [width, height, margin] = [320, 36, 5];
  const times = [...history.map((it) => it.seconds), seconds];
  const fastest = Math.min(...times);
  // A range of at least a quarter keeps noise from looking like a change.
  const range = Math.max(Math.max(...times) - fastest, fastest / 4) || 1;
  const step = Math.min((width - 2 * margin) / Math.max(history.length, 1), 40);
  const points = times.map((it, index) => ({
    cx: margin + step * index,
    cy: height - margin - ((height - 2 * margin) * (it - fastest)) / range,
  }));
  const dots = points.map((point, index) => {
    const past = history[index];
    const when = past ? `${past.commit?.slice(0, 10) ?? ""} ${new Date(1000 * past.measured).toLocaleDateString()}` : "this run";
    const title = shape("title", {}, visible(`${shortTime(times[index])}: ${when}`));
    return shape("circle", { ...point, r: past ? 2.5 : 4, class: past ? "" : TRENDS[trend].look }, title);
  });
  const line = shape("polyline", { points: points.map(({ cx, cy }) => `${cx},${cy}`).join(" ") });
  return shape("svg", { width, height, class: "history", role: "img", "aria-label": "history" }, line, ...dots);
}

/** @type {(stages: Stage[]) => View} */
function benchmarksView(stages) {
  const all = stages.flatMap((stage) => stage.benchmarks.map((benchmark) => ({ stage: stage.name, benchmark })));
  all.sort((a, b) => TRENDS[a.benchmark.trend].rank - TRENDS[b.benchmark.trend].rank);
  return (matches) => {
    const found = all.filter(({ stage, benchmark: it }) => matches(`benchmark ${stage} ${it.target} ${it.name} ${it.trend}`.toLowerCase()));
    const heads = [el("th", "stage"), el("th", "benchmark"), el("th.end", "time"), el("th.end", "baseline"), el("th"), el("th"), el("th.wide", "history")];
    const list = el("table.benchmarks", el("tr", heads));
    const more = paged(list, found, 10, ({ stage, benchmark }) => {
      const { name, seconds, baseline_seconds: baseline, trend } = benchmark;
      const change = baseline ? Math.round(100 * (seconds / baseline - 1)) : null;
      return el(
        "tr",
        el("td", el("b", stage)),
        el("td", el("code.path", name)),
        el("td.end", shortTime(seconds)),
        el("td.faint.end", baseline !== null && shortTime(baseline)),
        el("td.end", change !== null && `${change > 0 ? "+" : ""}${change}%`),
        el("td", el(`span.tag.${TRENDS[trend].look}`, TRENDS[trend].words)),
        el("td.wide", benchmark.history.length > 0 && historyPlot(benchmark)),
      );
    });
    return found.length > 0 && section("Benchmarks", el("div.panel", list), more);
  };
}
