// @ts-check
// The grid of tests by stages, and what was slowest.

/** A test's outcomes, the worst first. Each has a mark, since colour alone would not tell. */
const OUTCOMES = [
  { name: "failed", mark: "✗", look: "bad" },
  { name: "flaky", mark: "~", look: "doubtful" },
  { name: "passed", mark: "✓", look: "good" },
  { name: "skipped", mark: "–", look: "faint" },
];
const [FAILED, FLAKY] = [0, 1];

/** @typedef {{name: string, cells: (Case | undefined)[], worst: number, text: string}} Row */

/** @param {Case} test */
const rank = (test) => (test.flaky ? FLAKY : OUTCOMES.findIndex((it) => it.name === test.status));

/** @param {Stage[]} stages */
function gridRows(stages) {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  stages.forEach((stage, column) => {
    for (const test of stage.cases) {
      const name = testName(test.suite, test.name);
      const row = rows.get(name) ?? { name, cells: [], worst: OUTCOMES.length, text: name.toLowerCase() };
      const namesake = row.cells[column];
      if (!namesake || rank(test) < rank(namesake)) row.cells[column] = test;
      row.worst = Math.min(row.worst, rank(test));
      row.text += `\n${stage.name.toLowerCase()} ${OUTCOMES[rank(test)].name}`;
      rows.set(name, row);
    }
  });
  return [...rows.values()].sort((a, b) => a.worst - b.worst);
}

/** @type {(row: Row, stages: Stage[]) => string} */
function pattern(row, stages) {
  /** @param {(test: Case) => boolean} wanted */
  const names = (wanted) => row.cells.flatMap((test, column) => (test && wanted(test) ? stages[column].name : []));
  if (row.worst > FLAKY) return row.cells.find((test) => test?.message)?.message ?? "";
  const worst = names((test) => rank(test) === row.worst);
  if (row.worst === FLAKY) return `flaky on ${worst.join(", ")}`;
  if (names((test) => test.status === "passed").length > 0) return `fails only on ${worst.join(", ")}`;
  return worst.length > 1 ? "fails wherever it ran" : `ran only on ${worst[0]}`;
}

/** @param {Case | undefined} test */
function cell(test) {
  if (!test) return el("td.cell");
  const { name, mark, look } = OUTCOMES[rank(test)];
  const inside = test.inner_cases ? ` (cases: ${counted(test.inner_cases)})` : "";
  const title = `${name} in ${time(test.seconds)}${inside}${test.message ? `: ${test.message}` : ""}`;
  return el("td.cell", having(el(`span.tag.${look}`, mark), { title }));
}

/** @type {(stages: Stage[]) => View} */
function gridView(all) {
  const stages = all.filter((stage) => stage.cases.length > 0);
  const rows = gridRows(stages);
  const isCrowded = stages.reduce((width, stage) => width + stage.name.length, 0) > 60;
  /** @param {Row} row */
  const render = (row) => {
    const note = el(`td.wide.${row.worst > FLAKY ? "faint" : OUTCOMES[row.worst].look}`, pattern(row, stages));
    return el("tr", el("td", el("code", row.name)), stages.map((_, column) => cell(row.cells[column])), note);
  };
  return (matches) => {
    const found = rows.filter((row) => matches(row.text));
    const heads = stages.map((stage) => el("th.cell", el("span", stage.name)));
    const head = el("tr", el("th", `${number(found.length)} of ${number(rows.length)}`), heads, el("th"));
    const grid = el(isCrowded ? "table.grid.crowded" : "table.grid", head);
    const more = paged(grid, found, 30, render);
    return found.length > 0 && section("Tests", el("div.panel", grid), more);
  };
}

/** @type {(title: string, stages: Stage[], timesOf: (stage: Stage) => [string, number][]) => View} */
function slowestView(title, stages, timesOf) {
  const all = stages
    .flatMap((stage) => timesOf(stage).map(([name, seconds]) => ({ stage: stage.name, name, seconds })))
    .sort((a, b) => b.seconds - a.seconds);
  return (matches) => {
    const rows = [];
    for (const { stage, name, seconds } of all) {
      if (!matches(`${name}\n${stage}`.toLowerCase())) continue;
      const meter = having(el("meter"), { value: String(seconds / (all[0].seconds || 1)) });
      if (rows.push([time(seconds), meter, el("b", stage), el("code", name)]) === 10) break;
    }
    return rows.length > 0 && section(title, table(rows));
  };
}
