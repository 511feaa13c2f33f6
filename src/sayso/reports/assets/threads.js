// The list of leaking threads, and the open one. Text enters the page only through `element`.

const { threads, leftOut } = JSON.parse(document.getElementById("data").textContent);
const [list, pane, search, shownNote] = ["list", "trace", "search", "shown"].map((id) => document.getElementById(id));
const PAGE = 200;
const DEEPEST = 4;

const leaked = (item) => item.found.filter(([, , , warranted]) => !warranted).map(([domain]) => domain);
const number = (count) => count.toLocaleString("en");
const FILTERS = [
  ["run", "All runs", (thread) => [thread.run]],
  ["place", "All communities", (thread) => [thread.place]],
  ["domain", "All domains", (thread) => thread.items.flatMap(leaked)],
].map(([id, label, values]) => ({ choice: document.getElementById(id), label, values }));

function matches(thread, words) {
  if (FILTERS.some(({ choice, values }) => choice.value && !values(thread).includes(choice.value))) return false;
  if (!words.length) return true;
  thread.haystack ??= thread.items.map((item) => `${item.author} ${item.text}`).join(" ").toLowerCase();
  return words.every((word) => thread.haystack.includes(word));
}

function applyFilters() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = threads.filter((thread) => matches(thread, words));
  list.replaceChildren(found.length ? "" : element("p", "muted", threads.length ? "No thread matches." : "Nothing leaked."));
  list.scrollTop = 0;
  pane.replaceChildren();
  addRows(found, 0);
  if (found.length) openThread(found[0], list.querySelector(".row"));
  const rest = leftOut ? ` Another ${number(leftOut)}, with fewer leaks, are counted above but left out here.` : "";
  shownNote.textContent = `${number(found.length)} of ${number(threads.length)} threads match.${rest}`;
}

function addRows(found, from) {
  for (const thread of found.slice(from, from + PAGE)) {
    const leaks = thread.items.filter((item) => leaked(item).length).length;
    const tag = element("span", "badge from-leak", `${leaks} ${leaks === 1 ? "leak" : "leaks"}`);
    const opening = element("p", "muted", tag, thread.items[0].text.slice(0, 200));
    const row = element("button", "row", element("code", "", thread.place), opening);
    row.addEventListener("click", () => {
      openThread(thread, row);
      // On a phone the thread stands below the list.
      pane.firstChild.scrollIntoView({ block: "nearest" });
      pane.querySelector(".leaks")?.scrollIntoView({ block: "nearest" });
    });
    list.append(row);
  }
  const rest = found.length - from - PAGE;
  if (rest <= 0) return;
  const more = element("button", "row muted", `Show more (${number(rest)} left)`);
  more.addEventListener("click", () => {
    more.remove();
    addRows(found, from + PAGE);
  });
  list.append(more);
}

function openThread(thread, row) {
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
  const known = new Set(thread.items.map((item) => item.id));
  const branch = (item, depth) => [
    itemCard(item, depth),
    ...thread.items.filter((each) => each.parent === item.id).flatMap((each) => branch(each, depth + 1)),
  ];
  // A reply whose parent was left out starts a branch of its own.
  const tops = thread.items.filter((item) => !known.has(item.parent));
  const hidden = thread.hidden ? ` · ${number(thread.hidden)} more items are left out` : "";
  pane.replaceChildren(
    element("h2", "", thread.place),
    element("p", "muted", thread.run + hidden),
    ...tops.flatMap((item) => branch(item, item.parent === null ? 0 : 1)),
  );
  pane.scrollTop = 0;
}

function itemCard(item, depth) {
  const source = (warranted) => (warranted ? "warranted" : "leak");
  const spans = item.found
    .filter(([, start]) => start !== null)
    .map(([, start, end, warranted]) => ({ start, end, source: source(warranted) }));
  const tags = [...new Map(item.found.map(([domain, , , warranted]) => [domain, warranted]))].map(([domain, warranted]) =>
    element("span", `badge from-${source(warranted)}`, warranted ? `${domain}, warranted` : domain),
  );
  return element(
    "div",
    `item depth-${Math.min(depth, DEEPEST)}${leaked(item).length ? " leaks" : ""}`,
    element("div", "who", element("b", "", item.author), ` · ${item.detail}`, tags),
    element("pre", "", highlight(item.text, spans)),
  );
}

for (const { choice, label, values } of FILTERS) {
  const options = [...new Set(threads.flatMap(values))].sort();
  for (const value of ["", ...options]) choice.append(new Option(visible(value) || label, value));
  choice.hidden = options.length < 2;
  choice.addEventListener("change", applyFilters);
}
search.addEventListener("input", applyFilters);
applyFilters();
