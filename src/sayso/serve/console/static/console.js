// Joins the parts: signs in, draws the place that the URL names, and polls.

import { forgetDrafts } from "./answer.js";
import { BadToken, NoReply, forgetToken, get, signIn, storedToken } from "./api.js";
import { onPressOf } from "./controls.js";
import { drawFilters, offerTools } from "./filters.js";
import * as pane from "./pane.js";
import { go, here, listOf, onMove, paneOf, urlOf, viewOf } from "./place.js";
import { forgetProblems, report } from "./problems.js";
import * as rows from "./rows.js";
import { openView } from "./views.js";
import { byId, clock, say } from "./words.js";

const POLL_MS = 1500;
const LATE_MS = 3000;
const ROWS_A_REQUEST = 200;

const isWide = () => matchMedia("(min-width: 801px)").matches;
// `turn` counts refreshes, so that a reply which a later one has overtaken is dropped.
const state = { view: null, listUrl: null, paneUrl: null, turn: 0, lateTimer: null, heard: null };

/** What the panes may ask of the page. */
const page = {
  refresh,
  next(key) {
    const entry = state.view?.after?.(String(key));
    return entry && (() => go(urlOf({ ...here(), entry })));
  },
  cause: async (key) => (await state.view.load?.())?.causes.find((cause) => cause.key === key),
  recount() {
    state.view?.recount?.();
    refresh();
  },
};

function show(by) {
  if (!storedToken()) return showSignIn();
  const place = here();
  drawFrame(place);
  drawFilters(place, by);
  const listUrl = urlOf(listOf(place));
  if (listUrl !== state.listUrl) Object.assign(state, { listUrl, view: openView(place) });
  const paneUrl = place.entry ? `entry ${place.entry}` : urlOf(place);
  const wasInPane = byId("pane").contains(document.activeElement);
  if (paneUrl !== state.paneUrl) pane.show(place, page);
  state.paneUrl = paneUrl;
  rows.markOpen(place.entry ?? place.cause);
  if (by === "link") moveFocus(place, wasInPane);
  refresh();
}

function drawFrame(place) {
  showParts(true);
  byId("console").dataset.view = viewOf(place);
  byId("console").classList.toggle("is-open", hasOpen(place));
  byId("to-chart").href = urlOf({ ...listOf(place), chart: "1" });
  for (const tab of byId("tabs").children) tab.ariaCurrent = tab.dataset.view === viewOf(place) ? "page" : null;
}

const hasOpen = (place) => Object.keys(paneOf(place)).length > 0;

function moveFocus(place, wasInPane) {
  if (hasOpen(place)) {
    // A row that was just clicked must stay under the pointer, even if it is half hidden.
    if (wasInPane) rows.reveal(place.entry ?? place.cause);
    byId("pane").focus({ preventScroll: true });
  } else if (wasInPane || !document.activeElement.matches("#top *, #filters *, #list-bar *")) rows.focus();
}

async function refresh() {
  if (!state.view) return;
  if (!storedToken()) return signOut(); // In another tab.
  const turn = ++state.turn;
  state.lateTimer ??= setTimeout(reportSilence, LATE_MS);
  try {
    await update(state.view, () => turn === state.turn);
  } catch (error) {
    if (turn !== state.turn) return;
    if (error instanceof NoReply) return reportSilence();
    if (error instanceof BadToken) signOut();
    heard(error.message);
  }
}

async function update(view, isLatest) {
  await view.prepare?.();
  const found = await get("page/list", view.query());
  if (!isLatest()) return;
  drawTop(found);
  view.take(found);
  const keys = [...new Set([pane.key(), ...view.stale()])].filter(Boolean).slice(0, ROWS_A_REQUEST);
  const read = keys.length ? await get("page/rows", { keys: keys.join(",") }) : [];
  if (!isLatest()) return;
  heard();
  drawRows(keys, new Map(read.map((row) => [String(row.key), row])));
  openFirst(view);
  if (view.stale().some((key) => rows.dataOf(key) === undefined)) refresh();
}

function drawRows(keys, read) {
  for (const key of keys) rows.fill(key, read.get(key) ?? null, rows.entryRow);
  if (read.has(pane.key())) pane.update(read.get(pane.key()), page);
}

/** An empty pane is the one place where a call opens unasked. */
function openFirst(view) {
  const entry = isWide() && !hasOpen(here()) && view.after?.(null);
  if (entry) go(urlOf({ ...here(), entry }), { by: "page", replace: true });
}

function drawTop({ waiting, reviewer, tenant }) {
  say(byId("who"), `Live. Signed in as ${reviewer}${tenant ? `, for ${tenant}` : ""}.`);
  say(byId("waiting"), waiting > 999 ? "999+" : String(waiting));
  byId("waiting").hidden = !waiting;
  byId("filters").elements.tenant.disabled = Boolean(tenant);
  document.title = `${waiting ? `(${waiting}) ` : ""}Sayso console`;
}

function heard(problem) {
  clearTimeout(state.lateTimer);
  state.lateTimer = null;
  if (!problem) state.heard = Date.now() / 1000;
  report("poll", problem);
}

function reportSilence() {
  report("poll", state.heard ? `No reply from the server since ${clock(state.heard)}.` : "No reply from the server.");
  document.title = "(offline) Sayso console";
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
}

function showParts(isSignedIn) {
  for (const id of ["tabs", "sign-out", "console"]) byId(id).hidden = !isSignedIn;
  byId("sign-in").hidden = isSignedIn;
}

/** The URL stays, so that a link still leads to its decision after signing in. */
function showSignIn() {
  clearTimeout(state.lateTimer);
  Object.assign(state, { view: null, listUrl: null, paneUrl: null, turn: state.turn + 1, lateTimer: null, heard: null });
  for (const forget of [rows.clear, pane.clear, forgetDrafts, forgetProblems]) forget();
  offerTools([]);
  say(byId("who"), "");
  document.title = "Sayso console";
  showParts(false);
  byId("token").focus();
}

function signOut() {
  forgetToken();
  showSignIn();
}

function renew() {
  state.view.renew();
  // The open cause and the chart are as old as the list.
  if (!here().entry) pane.show(here(), page);
  refresh();
}

function onKey(event) {
  if (!state.view || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape" && byId("pane").contains(event.target)) {
    if (isWide()) rows.focus();
    else go(urlOf(listOf(here())));
  } else if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    if (!isWide() && hasOpen(here())) go(urlOf(listOf(here())));
    byId("filters").elements.text.focus();
  }
}

byId("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await signIn(byId("token").value, byId("stay").checked);
  } catch (error) {
    return report("poll", error.message);
  }
  byId("token").value = "";
  forgetProblems();
  show("link");
});
byId("sign-out").addEventListener("click", signOut);
onPressOf(byId("renew"), renew);
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => {
  // Nobody is pointing at a hidden page, so its answered calls can go.
  if (document.hidden && viewOf(here()) === "waiting") state.view?.renew();
  refresh();
});
onMove(show);

show("link");
setTimeout(poll, POLL_MS);
