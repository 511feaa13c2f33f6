// How things are named and drawn, wherever they appear. `element` and `visible` come from evidence.js.

import { here, listOf, urlOf } from "./place.js";

const STATES = { pending: "waiting", approved: "approved", used: "released", rejected: "rejected", expired: "expired" };

export const byId = (id) => document.getElementById(id);

/** Text that is the same is left alone, so that a poll takes away no selection and is not read out again. */
export function say(node, text) {
  if (node.textContent !== visible(text)) node.textContent = visible(text);
}

export function badge(text, tone = "plain") {
  return element("span", `badge is-${tone}`, text);
}

export function link(content, place, className = "") {
  return Object.assign(element("a", className, content), { href: urlOf(place) });
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function clock(seconds) {
  const when = new Date(seconds * 1000);
  const day = when.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return when.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

/** A tool's name alone would not say whether its call, its query or its result was judged. */
export function titleOf({ guard, tool }) {
  if (!tool) return guard === "action" ? "a call" : `${guard} guard`;
  return guard === "action" ? tool : `${tool} · ${guard}`;
}

export const nameOf = (row) => (row.id ? `entry ${row.id}` : row.key);
export const isWaiting = (row) => row.approval?.state === "pending";

/** What became of the call, or else what the guard said. */
export function stateBadge(row) {
  if (row.is_release) return badge("released", "used");
  return row.approval ? badge(STATES[row.approval.state], row.approval.state) : badge(row.outcome, row.outcome);
}

export function verdictBadge({ verdict }) {
  return verdict && (verdict.wrong ? badge("wrong", "block") : badge("right"));
}

export function flagsOf(row) {
  return [
    row.status !== "checked" && badge(row.status, row.status === "errored" ? "errored" : "plain"),
    !row.enforced && row.outcome !== "allow" && badge("shadow"),
  ].filter(Boolean);
}

export const riskOf = (row) => (row.risk === null ? null : row.risk.toFixed(2));

/** The top of a pane. On a phone the pane covers the list, so it has a way back. */
export function paneHead(...children) {
  return element("header", "head", link("‹ List", listOf(here()), "back"), ...children);
}
