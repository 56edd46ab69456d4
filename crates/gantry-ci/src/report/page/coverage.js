// @ts-check
// Which lines the tests of all stages together have run, by file.

/**
 * The stretches of lines that did not run, such as `4-9, 12`.
 * @param {[number, number][]} lines each line's number and hits, in order
 */
function untested(lines) {
  /** @type {number[][]} */
  const stretches = [[]];
  for (const [line, hits] of lines) {
    if (hits > 0) stretches.push([]);
    else stretches[stretches.length - 1].push(line);
  }
  const spelt = stretches.filter((it) => it.length > 0).map((it) => (it.length > 1 ? `${it[0]}-${it.at(-1)}` : `${it[0]}`));
  return spelt.length > 12 ? `${spelt.slice(0, 12).join(", ")} and ${spelt.length - 12} more` : spelt.join(", ");
}

/** @type {(covered: number, total: number) => string} */
const percentage = (covered, total) => `${(Math.floor((1000 * covered) / Math.max(total, 1)) / 10).toFixed(1)}%`;

/** @param {Stage[]} stages */
function coverageRows(stages) {
  /** @type {Map<string, Map<number, number>>} */
  const files = new Map();
  for (const stage of stages) {
    for (const [file, lines] of Object.entries(stage.coverage?.files ?? {})) {
      const sums = files.get(file) ?? new Map();
      for (const [line, hits] of Object.entries(lines)) sums.set(Number(line), (sums.get(Number(line)) ?? 0) + hits);
      files.set(file, sums);
    }
  }
  const rows = [...files].map(([file, sums]) => {
    const lines = [...sums].sort(([a], [b]) => a - b);
    const isChanged = stages.some((stage) => stage.coverage?.changed?.[file]?.length);
    return { file, lines, isChanged, covered: lines.filter(([, hits]) => hits > 0).length };
  });
  return rows.sort((a, b) => Number(b.isChanged) - Number(a.isChanged) || b.lines.length - b.covered - (a.lines.length - a.covered));
}

/** @type {(stages: Stage[]) => View} */
function coverageView(stages) {
  const rows = coverageRows(stages);
  return (matches) => {
    const found = rows.filter((row) => matches(`coverage ${row.file.toLowerCase()}`));
    const list = el("table", el("tr", el("th", "file"), el("th"), el("th"), el("th.end", "lines"), el("th.wide", "not run")));
    const more = paged(list, found, 10, ({ file, lines, isChanged, covered }) =>
      el(
        "tr",
        el("td", el("code.path", file, " ", isChanged && el("span.tag.faint", "changed"))),
        el("td", having(el("meter"), { value: String(covered / lines.length) })),
        el("td.end", percentage(covered, lines.length)),
        el("td.faint.end", `${number(covered)} of ${number(lines.length)}`),
        el("td.wide", el("code.doubtful", untested(lines))),
      ),
    );
    const covered = found.reduce((sum, row) => sum + row.covered, 0);
    const total = found.reduce((sum, row) => sum + row.lines.length, 0);
    const title = `Coverage: ${percentage(covered, total)} of ${number(total)} lines`;
    return found.length > 0 && section(title, el("div.panel", list), more);
  };
}
