// @ts-check
// What compilers and clang-tidy warned of, once each however many stages saw it.

/** @type {(stages: Stage[]) => View} */
function warningsView(stages) {
  /** @type {Map<string, {warning: Warning, isOwn: boolean, stages: string[]}>} */
  const rows = new Map();
  let unlisted = 0;
  for (const { name, build_warnings: all } of stages) {
    unlisted += all.own_count - all.own.length + all.others_count - all.others.length;
    for (const warning of [...all.own, ...all.others]) {
      const key = `${where(warning.location)}\n${warning.message}`;
      const row = rows.get(key) ?? { warning, isOwn: all.own.includes(warning), stages: [] };
      row.stages.push(name);
      rows.set(key, row);
    }
  }
  const ownFirst = [...rows].sort(([, a], [, b]) => Number(b.isOwn) - Number(a.isOwn));
  return (matches) => {
    const found = ownFirst.filter(([key, row]) => matches(`${key}\n${row.warning.check}\n${row.stages}`.toLowerCase()));
    const list = el("table");
    const more = paged(list, found, 10, ([, { warning, isOwn, stages }]) =>
      el(
        "tr",
        el("td", el("code.path", where(warning.location))),
        el("td.wide", warning.message, " ", warning.check && el("span.tag.doubtful", warning.check), !isOwn && el("span.faint", " not the project's file")),
        el("td.faint.stages", stages.join(", ")),
      ),
    );
    const rest = unlisted > 0 && el("p.faint", `${number(unlisted)} more are only in the logs.`);
    return found.length > 0 && section(`Build warnings (${number(found.length)})`, el("div.panel", list), more, rest);
  };
}
