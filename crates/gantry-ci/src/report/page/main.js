// @ts-check
// The heading, the search, and the order of the page.

/** @param {Run} run */
function heading(run) {
  const { number: build, branch, commit, url } = run.origin;
  const { defines, cxx, cc, fc, initial_caches, toolchain_file } = run.overrides;
  const overrides = Object.entries(defines).map(([name, value]) => `-D ${name}=${value}`);
  if (toolchain_file) overrides.unshift(`--toolchain ${toolchain_file}`);
  overrides.unshift(...initial_caches.map((file) => `-C ${file}`));
  if (fc) overrides.unshift(`--fc ${fc}`);
  if (cc) overrides.unshift(`--cc ${cc}`);
  if (cxx) overrides.unshift(`--cxx ${cxx}`);
  const about = [
    build !== null && `run ${build}`,
    branch,
    commit && el("code", commit.slice(0, 10)),
    new Date(1000 * run.started).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    webLink("on its CI host", url),
  ];
  return el(
    "div.heading",
    el("h1", run.pipeline, " ", el(`span.${tone(run.verdict)}`, spelt(run.verdict))),
    el("p", `${counted(run.tests) || "No tests ran"} in ${time(run.seconds)}`),
    el("p.faint.about", about.map((part) => part && el("span", part))),
    overrides.length > 0 && el("p.doubtful", "overridden: ", el("code", overrides.join(" "))),
    run.problems.map((problem) => el("p.bad", problem)),
    run.stages.map(({ name, cdash }) => cdash?.failed && el("p.bad", `${name} is not on CDash: ${cdash.failed}`)),
  );
}

function themeButton() {
  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  return button("Light / dark", () => {
    isDark = !isDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  });
}

/** @type {(run: Run, devices: Device[] | null) => void} */
function show(run, devices) {
  const stages = [...run.stages, ...run.hooks];
  const views = [
    failuresView(stages),
    timelineView(run, devices),
    stagesView(run, stages),
    remarksView(stages),
    warningsView(stages),
    coverageView(stages),
    benchmarksView(stages),
    gridView(stages),
    slowestView("Slowest tests", stages, (stage) => stage.cases.map((it) => [testName(it.suite, it.name), it.seconds])),
    slowestView("Slowest compile units", stages, (stage) => stage.slowest_units.map((it) => [it.object, it.seconds])),
    ccacheView(stages),
    environmentView(run, stages),
  ];
  const [main, search] = [el("main"), document.createElement("input")];
  const draw = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const parts = views.flatMap((view) => view((text) => words.every((word) => text.includes(word))) || []);
    main.replaceChildren(...(parts.length > 0 ? parts : [el("p.faint", "Nothing matches.")]));
  };
  having(search, { type: "search", placeholder: "Search tests, stages and errors", "aria-label": "Search" });
  search.addEventListener("input", draw);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
  draw();
  document.title = `${run.pipeline} ${spelt(run.verdict)}`;
  document.body.replaceChildren(el("header", heading(run), el("div.tools", search, themeButton())), main);
}

/** @param {string} id */
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "");

show(embedded("record"), embedded("devices"));
