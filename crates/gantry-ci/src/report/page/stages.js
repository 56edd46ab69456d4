// @ts-check
// When each stage ran, and exactly what with.

/** @type {(whole: Timed, part: Timed, look: string, label: string) => HTMLElement} */
function span(whole, part, look, label) {
  /** @param {number} seconds */
  const share = (seconds) => `${(100 * Math.max(seconds, 0)) / Math.max(whole.seconds, 0.001)}%`;
  const hasRoom = part.seconds > whole.seconds / 10;
  const node = having(el(`span.${look}`, hasRoom && label), { title: `${label} ${time(part.seconds)}` });
  Object.assign(node.style, { left: share(part.started - whole.started), width: share(part.seconds) });
  return node;
}

/** @param {Stage} stage */
function facts(stage) {
  const { image } = stage;
  const gpus = stage.gpus.map((gpu) => {
    const memory = gpu.memory_mib && `${number(gpu.memory_mib)} MiB`;
    const parts = [gpu.name, gpu.arch, memory, gpu.driver && `driver ${gpu.driver}`, gpu.uuid];
    return ["GPU", parts.filter((part) => part).join(", ")];
  });
  return [
    ...stage.tools.map((tool) => [tool.kind, `${tool.version ?? "unknown version"}, ${tool.path}`]),
    ...gpus,
    ...(stage.gpu_arch ? [["built for", stage.gpu_arch]] : []),
    ...(image ? [[`${image.engine} image`, `${image.name}, ${image.id}`]] : []),
    ...(stage.host ? [["host", stage.host]] : []),
  ];
}

/** @type {(run: Run, stage: Stage) => HTMLElement} */
function stageRow(run, stage) {
  const steps = stage.steps.map((step) => span(run, step, step.failed ? "step.bad" : "step", step.title));
  const track = stage.started
    ? el("span.track", span(run, stage, "whole", ""), steps)
    : el("span.faint.why", stage.reason);
  const commands = stage.steps.flatMap((step) => [
    el(step.failed ? "dt.bad" : "dt", step.title),
    el("dd", el("span.faint", `${time(step.seconds)} `), el("code", step.command)),
  ]);
  const inside = stage.inner_cases?.total ? [el("dt", "cases inside the tests"), el("dd", counted(stage.inner_cases))] : [];
  const spent = ACTIVITY_NAMES.filter((activity) => stage.times[activity] > 0);
  const times = spent.flatMap((activity) => [el("dt", ACTIVITIES[activity].title), el("dd", time(stage.times[activity]))]);
  const files = stage.artifacts.map((it) => el("div", fileLink(it.name, it.path), el("span.faint", ` ${number(it.bytes)} bytes`)));
  const kept = files.length > 0 ? [el("dt", "artifacts"), el("dd", files)] : [];
  return el(
    "details.stage",
    el(
      "summary",
      el("b", stage.name),
      el(`span.${tone(stage.verdict)}`, stage.skipped ? "skipped" : spelt(stage.verdict)),
      track,
      el("span.faint.end", counted(stage.tests)),
      el("span.end", stage.started > 0 && time(stage.seconds)),
    ),
    el("dl", el("dt", "verdict"), el("dd", stage.reason ?? spelt(stage.verdict), " ", logLink(stage), " ", webLink("CDash", stage.cdash?.accepted)), inside, kept, times, commands),
  );
}

/** @type {(run: Run, stages: Stage[]) => View} */
const stagesView = (run, stages) => (matches) => {
  const found = stages.filter((stage) => matches(stage.name.toLowerCase()));
  return found.length > 0 && section("Stages", el("div.panel", found.map((it) => stageRow(run, it))));
};

/** @type {(stages: Stage[]) => View} */
const ccacheView = (stages) => (matches) => {
  const rows = stages.flatMap(({ name, ccache }) => {
    if (!ccache || !matches(`ccache ${name.toLowerCase()}`)) return [];
    const rate = ccache.hits / Math.max(ccache.hits + ccache.misses, 1);
    const reasons = Object.entries(ccache.uncacheable).map(([why, calls]) => `, ${calls} not cacheable (${why})`);
    const meter = having(el("meter"), { value: String(rate) });
    const counts = `${number(ccache.hits)} hits, ${number(ccache.misses)} misses${reasons.join("")}`;
    return [[el("b", name), meter, `${Math.round(100 * rate)}%`, el("span.faint", counts)]];
  });
  return rows.length > 0 && section("ccache", table(rows));
};

/** @type {(run: Run, stages: Stage[]) => View} */
function environmentView(run, stages) {
  const { commit } = run.origin;
  const groups = [
    { name: run.pipeline, lines: commit ? [["commit", commit]] : [] },
    ...stages.map((stage) => ({ name: stage.name, lines: facts(stage) })),
  ];
  return (matches) => {
    const rows = groups.flatMap(({ name, lines }) =>
      lines
        .filter((line) => matches([name, ...line].join(" ").toLowerCase()))
        .map(([what, value], index) => [index === 0 && el("b", name), what, el("code", value)]),
    );
    return rows.length > 0 && section("Environment", table(rows));
  };
}
