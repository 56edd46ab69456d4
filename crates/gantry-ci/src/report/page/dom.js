// @ts-check
// Elements and wording. The record's strings reach the page only as text nodes.

/**
 * Drops colour, and shows other control characters instead of obeying them.
 * @param {string} text
 */
function visible(text) {
  return text
    .replace(/\x1b\[[0-9;]*[mK]/g, "")
    .replace(/[\0-\x08\x0b-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

/**
 * @param {string} selector a tag and its classes, such as `p.faint`
 * @param {...(Child | Child[])} children
 */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const child of children.flat()) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

/** @type {(node: HTMLElement, attributes: Record<string, string>) => HTMLElement} */
const having = (node, attributes) => {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, visible(value));
  return node;
};

/** @type {(label: string, act: (button: HTMLElement) => void) => HTMLElement} */
const button = (label, act) => {
  const node = el("button", label);
  node.addEventListener("click", () => act(node));
  return node;
};

/** @type {(title: string, ...body: (Child | Child[])[]) => HTMLElement} */
const section = (title, ...body) => el("section", el("h2", title), ...body);

/** @type {(rows: Child[][]) => HTMLElement} */
const table = (rows) =>
  el("div.panel", el("table", rows.map((row) => el("tr", row.map((cell) => el("td", cell))))));

/**
 * Fills `parent` a page at a time, which keeps a huge run quick. Returns the button for more.
 * @template T
 * @param {HTMLElement} parent
 * @param {T[]} items
 * @param {number} size
 * @param {(item: T, index: number) => HTMLElement} render
 */
function paged(parent, items, size, render) {
  let shown = 0;
  /** @param {HTMLElement} more */
  const showMore = (more) => {
    const page = items.slice(shown, shown + Math.min(Math.max(size, shown), 2000));
    parent.append(...page.map((item, index) => render(item, shown + index)));
    shown += page.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown === items.length;
  };
  const more = button("", showMore);
  more.className = "more";
  showMore(more);
  return more;
}

/** @param {number} count */
const number = (count) => count.toLocaleString("en");

/** @param {number} seconds */
function time(seconds) {
  /** @param {number} part */
  const padded = (part) => String(Math.floor(part)).padStart(2, "0");
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : 1)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${padded(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h${padded((seconds / 60) % 60)}m`;
}

/** @param {Counts} tests */
const counted = (tests) =>
  /** @type {const} */ (["failed", "passed", "skipped"])
    .filter((status) => tests[status])
    .map((status) => `${number(tests[status])} ${status}`)
    .join(", ");

/** @param {Verdict} verdict */
const isFailure = (verdict) => ["failed", "timed_out", "unfinished"].includes(verdict);

/** @param {Verdict} verdict */
function tone(verdict) {
  if (verdict === "passed") return "good";
  if (verdict === "not_run") return "faint";
  return isFailure(verdict) ? "bad" : "doubtful";
}

/** @param {Verdict} verdict */
const spelt = (verdict) => verdict.replace("_", " ");

/** @type {(suite: string | null, name: string) => string} */
const testName = (suite, name) => (suite && suite !== "main" ? `${suite}/${name}` : name);

/** @param {Stage} stage */
const logLink = (stage) => stage.log && fileLink("log", stage.log);

/** @type {(text: string, path: string) => HTMLElement} */
const fileLink = (text, path) => having(el("a", text), { href: `./${path.split("/").map(encodeURIComponent).join("/")}` });

/** @type {(text: string, url: string | null | undefined) => Child} */
const webLink = (text, url) => url && /^https?:\/\//.test(url) && having(el("a", text), { href: url });
