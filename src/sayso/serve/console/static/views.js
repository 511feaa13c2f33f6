// The three lists. For each poll, a view gives its `query`, is given the reply to `take`, and says which of its
// rows are `stale`. Only `renew`, which the person asks for, takes rows away or reorders them.

import { get } from "./api.js";
import { enable } from "./controls.js";
import { filtersOf, go, here, listOf, queryOf, urlOf, viewOf } from "./place.js";
import * as rows from "./rows.js";
import { byId, counted, isWaiting, link, say } from "./words.js";

export function openView(place) {
  rows.clear();
  drawBar("Loading…", "", false);
  return new { waiting: Waiting, log: Log, causes: Causes }[viewOf(place)](listOf(place));
}

class View {
  constructor(place) {
    this.place = place;
    this.filters = queryOf(place);
    this.isFiltered = Object.keys(filtersOf(place)).length > 0;
  }

  stale() {
    return [...rows.inView(), ...rows.keys().filter((key) => rows.dataOf(key) === undefined)];
  }

  add(keys) {
    rows.append(keys.map(String), (entry) => ({ ...this.place, entry }));
  }
}

class Waiting extends View {
  waiting = new Set();

  query() {
    return this.filters;
  }

  take(found) {
    this.waiting = new Set(found.keys.map(String));
    this.add(found.keys);
    const summary = this.isFiltered ? `${this.waiting.size} of ${found.waiting} waiting` : "Oldest first";
    drawBar(summary, "Clear answered", this.answered().length > 0);
    if (rows.keys().length) drawEnd();
    else if (!this.isFiltered) drawEnd("No call waits for approval.");
    else drawEnd("No waiting call matches. ", link("Look in the log", { ...this.place, view: "log" }));
  }

  stale() {
    const isBehind = (key) => rows.dataOf(key) && isWaiting(rows.dataOf(key)) !== this.waiting.has(key);
    return [...super.stale(), ...rows.keys().filter(isBehind)];
  }

  answered() {
    return rows.keys().filter((key) => !this.waiting.has(key) && key !== here().entry);
  }

  renew() {
    rows.remove(this.answered());
  }

  /** The waiting call that follows this one in the list, or else the first. */
  after(key) {
    const keys = rows.keys();
    return [...keys.slice(keys.indexOf(key) + 1), ...keys].find((other) => other !== key && this.waiting.has(other));
  }
}

class Log extends View {
  newest = null;

  query() {
    return { ...this.filters, view: "log", after: this.newest };
  }

  take(found) {
    if (!rows.keys().length) this.start(found);
    const fresh = found.keys.filter((id) => id > this.newest).length;
    if (this.place.before) drawBar("Older decisions", "Newest", true);
    else drawBar("Newest first", newLabel(fresh, found.more), fresh > 0);
  }

  start(found) {
    this.newest = Math.max(found.newest, ...found.keys);
    this.add(found.keys);
    if (found.more) drawEnd(link("Older decisions", { ...this.place, before: found.keys.at(-1) }, "older"));
    else drawEnd(!found.keys.length && (this.isFiltered ? "No decision matches." : "Nothing has been recorded yet."));
  }

  renew() {
    if (this.place.before) return go(urlOf({ ...this.place, before: null }));
    rows.clear();
    this.newest = null;
  }
}

class Causes extends View {
  found = null;

  query() {
    const outcome = ["ask", "block"].includes(this.place.outcome) ? this.place.outcome : "stopped";
    return { ...this.filters, outcome, view: "log", after: this.found?.newest };
  }

  /** Grouping reads many entries, so it is done when asked for, and not at each poll. */
  load() {
    this.loading ??= get("page/causes", this.filters).catch((error) => {
      this.loading = null;
      throw error;
    });
    return this.loading;
  }

  async prepare() {
    this.found = await this.load();
  }

  take(polled) {
    const { causes, stops, is_whole: isWhole } = this.found;
    rows.append(causes.map((cause) => cause.key), (cause) => ({ ...this.place, cause }));
    for (const cause of causes) rows.fill(cause.key, cause, rows.causeRow);
    drawBar(counted(stops, "stop"), newLabel(polled.keys.length, polled.more), polled.keys.length > 0);
    if (!causes.length) drawEnd(this.isFiltered ? "No stop matches." : "Nothing has been stopped.");
    else drawEnd(!isWhole && "These are the commonest causes of the newest stops. Filter to see others.");
    if (!causes.length && polled.keys.length) this.recount();
  }

  stale() {
    return [];
  }

  /** Bring the rows' numbers up to date, and leave their order. */
  recount() {
    this.loading = null;
  }

  renew() {
    rows.clear();
    this.recount();
  }
}

function newLabel(count, isMore) {
  return count ? `Show ${count}${isMore ? "+" : ""} new` : "Nothing new";
}

function drawBar(summary, action, canAct) {
  say(byId("summary"), summary);
  say(byId("renew"), action || "…");
  enable(byId("renew"), canAct);
}

function drawEnd(...content) {
  const drawn = element("span", "", content);
  if (byId("end").textContent !== drawn.textContent) byId("end").replaceChildren(...drawn.childNodes);
}
