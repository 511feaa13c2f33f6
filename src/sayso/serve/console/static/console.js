"use strict";
// The live list, the approvals that wait, and the chart.

const POLL_MS = 1500;
const POLLS_A_CHART = 6;
// A call that has just appeared or moved cannot be approved yet: the click was meant for another.
const SETTLE_MS = 700;
const BARS = 8;

const byId = (id) => document.getElementById(id);
const filters = byId("filters");
const state = { before: null, chosen: null, asked: 0, polls: 0, drawn: {}, pollFailed: false };

async function api(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    credentials: "same-origin",
  }).catch(() => {
    throw new Error("The server does not answer, so this page may be out of date.");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.status === 401) signOut();
  if (!response.ok) throw new Error(reply.error ?? `The server answered ${response.status}.`);
  return reply;
}

function showProblem(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = visible(error?.message ?? "");
  state.pollFailed = false;
}

/** Redraw only what changed, so that polling does not take away a selection or the focus. */
function changed(part, data) {
  const seen = JSON.stringify(data);
  if (state.drawn[part] === seen) return false;
  state.drawn[part] = seen;
  return true;
}

function query() {
  const found = new URLSearchParams([...new FormData(filters)].filter(([name, value]) => value && name !== "age"));
  if (filters.elements.age.value) found.set("since", Date.now() / 1000 - filters.elements.age.value);
  if (state.before) found.set("before", state.before);
  return found;
}

async function refresh(withChart = true) {
  const turn = ++state.asked;
  const [page, counts] = await Promise.all([api(`decisions?${query()}`), withChart && api(`counts?${query()}`)]);
  if (turn !== state.asked) return; // A later request has overtaken this one.
  byId("sign-in").hidden = true;
  byId("console").hidden = byId("sign-out").hidden = false;
  byId("who").textContent = visible(`Signed in as ${page.reviewer}${page.tenant ? `, for ${page.tenant}` : ""}`);
  filters.elements.tenant.hidden = Boolean(page.tenant);
  if (changed("pending", page.pending)) drawPending(page.pending);
  if (changed("list", [page.entries, page.more, state.before])) drawList(page);
  if (counts && changed("chart", counts)) drawChart(counts);
  const row = page.entries.find((entry) => entry.id === state.chosen);
  const shown = state.drawn.entry;
  if (state.chosen === null && page.entries.length) {
    await choose(page.pending[0]?.decision ?? page.entries[0].id);
  } else if (row && shown?.id === row.id && (row.approval !== (shown.approval?.state ?? null) || row.label !== shown.label)) {
    await choose(row.id);
  }
}

async function choose(id) {
  const isNew = state.chosen !== id;
  state.chosen = id;
  markChosen();
  const entry = await api(`decisions/${id}`);
  if (state.chosen !== id) return;
  state.drawn.entry = entry;
  const pane = byId("trace");
  pane.replaceChildren(...detailView(entry, act));
  if (isNew) pane.scrollTop = 0;
  for (const words of pane.querySelectorAll(".words:has(mark)")) {
    words.scrollTop = words.querySelector("mark").offsetTop - words.clientHeight / 2;
  }
}

function markChosen() {
  for (const row of byId("rows").children) row.toggleAttribute("aria-current", Number(row.dataset.id) === state.chosen);
}

/** Run what a person asked for. Its error stays until they do something else. */
function attempt(work) {
  showProblem(null);
  return work().catch(showProblem);
}

function send(path, body) {
  return attempt(async () => {
    try {
      await api(path, body);
    } finally {
      if (sessionStorage.getItem("token")) await Promise.all([refresh(), state.chosen && choose(state.chosen)]);
    }
  });
}

const act = {
  answer: (approval, word) => send(`approvals/${approval.id}/${word}`, {}),
  review: (entry, label, note) => send(`decisions/${entry.id}/review`, { label, note }),
};

function drawPending(approvals) {
  byId("waiting").textContent = approvals.length;
  byId("waiting").hidden = !approvals.length;
  byId("none-waiting").hidden = approvals.length > 0;
  document.title = `${approvals.length ? `(${approvals.length}) ` : ""}Sayso console`;
  const list = byId("pending");
  // New ones join at the end, so the rows that have not moved can stay as they are.
  let kept = 0;
  while (kept < approvals.length && list.children[kept]?.dataset.id === approvals[kept].id) kept++;
  while (list.children.length > kept) list.lastChild.remove();
  list.append(...approvals.slice(kept).map(pendingView));
}

function pendingView(approval) {
  const [approve, reject] = answerButtons(approval, act);
  approve.disabled = true;
  setTimeout(() => (approve.disabled = false), SETTLE_MS);
  const why = approval.decision && button("Why?", "", () => attempt(() => choose(approval.decision)));
  const until = new Date(approval.expires * 1000).toLocaleTimeString();
  const node = element("div", "waiting",
    element("div", "", element("b", "", approval.call.tool), element("span", "muted", ` ${approval.id}, until ${until}`),
      element("pre", "", approval.call.arguments)),
    element("div", "actions", why, approve, reject));
  node.dataset.id = approval.id;
  return node;
}

function drawList(page) {
  const focused = document.activeElement?.closest("#rows .row")?.dataset.id;
  const rows = page.entries.map(rowView);
  byId("rows").replaceChildren(...rows);
  rows.find((row) => row.dataset.id === focused)?.focus({ preventScroll: true });
  byId("no-rows").hidden = rows.length > 0;
  byId("older").hidden = !page.more;
  byId("newest").hidden = !state.before;
  markChosen();
}

function rowView(entry) {
  const when = new Date(entry.time);
  const today = when.toDateString() === new Date().toDateString();
  const node = button([
    element("header", "", badge(entry.outcome, entry.outcome), element("code", "", titleOf(entry)),
      element("time", "muted", today ? when.toLocaleTimeString() : when.toLocaleDateString())),
    element("p", "muted", notesOf(entry, entry.approval), entry.reason),
  ], "row", () => attempt(() => choose(entry.id)));
  node.dataset.id = entry.id;
  return node;
}

function drawChart(counts) {
  offer(filters.elements.tool, counts.map((count) => count.tool));
  offer(filters.elements.guard, counts.map((count) => count.guard));
  const stopped = counts.filter((count) => count.ask + count.block);
  const most = Math.max(...stopped.map((count) => count.ask + count.block));
  const rest = stopped.length - BARS;
  byId("chart").replaceChildren(element("div", "",
    stopped.slice(0, BARS).map((count) => barView(count, most)),
    rest > 0 && element("p", "note", `${rest} more with fewer stops.`),
    !stopped.length && element("p", "muted", "Nothing was stopped in this period.")));
}

function barView(count, most) {
  const pieces = ["block", "ask"].map((outcome) => {
    const piece = element("span", `is-${outcome}`);
    piece.style.width = `${(100 * count[outcome]) / most}%`;
    return piece;
  });
  const stops = count.ask + count.block;
  const node = button([
    element("code", "", titleOf(count)),
    element("span", "track", pieces),
    element("span", "count muted", `${stops.toLocaleString()} of ${(stops + count.allow).toLocaleString()}`),
  ], "bar", () => {
    const { tool, guard, outcome } = filters.elements;
    [tool.value, guard.value, outcome.value] = [count.tool ?? "", count.guard, "stopped"];
    turnTo(null);
  });
  node.title = `${count.block} block, ${count.ask} ask, ${count.allow} allow`;
  return node;
}

function offer(select, names) {
  const known = new Set([...select.options].map((option) => option.value));
  for (const name of [...new Set(names)].sort()) {
    if (name && !known.has(name)) select.add(new Option(visible(name), name));
  }
}

function turnTo(before) {
  state.before = before;
  byId("list").scrollTop = 0;
  attempt(refresh);
}

function signOut() {
  sessionStorage.removeItem("token");
  Object.assign(state, { chosen: null, before: null, drawn: {}, asked: state.asked + 1 });
  for (const id of ["pending", "chart", "rows", "trace", "who"]) byId(id).replaceChildren();
  byId("console").hidden = byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  document.title = "Sayso console";
}

async function poll() {
  if (sessionStorage.getItem("token")) {
    try {
      await refresh(state.polls++ % POLLS_A_CHART === 0 || !state.drawn.chart);
      if (state.pollFailed) showProblem(null);
    } catch (error) {
      showProblem(error);
      state.pollFailed = true;
    }
  }
  setTimeout(poll, POLL_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header takes only ASCII, and anything else is no token.
  sessionStorage.setItem("token", byId("token").value.trim().replace(/[^ -~]/g, "?") || "?");
  byId("token").value = "";
  attempt(refresh);
});
byId("sign-out").addEventListener("click", signOut);
byId("older").addEventListener("click", () => turnTo(byId("rows").lastChild.dataset.id));
byId("newest").addEventListener("click", () => turnTo(null));
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("change", () => turnTo(null));
filters.elements.text.addEventListener("input", () => turnTo(null));

if (!sessionStorage.getItem("token")) signOut();
poll();
