// The list's rows. They are all of one height, and a poll only rewrites them or adds to their end.
// So whatever happens elsewhere, the row under the pointer stays the same row.

import { urlOf } from "./place.js";
import { badge, byId, clock, flagsOf, nameOf, riskOf, stateBadge, titleOf, verdictBadge } from "./words.js";

const [list, box] = [byId("list"), byId("rows")];
const nodes = new Map();
const shown = new Map();
let openKey = null;

export const keys = () => [...nodes.keys()];
/** What a row last showed: undefined before it is filled, and null if its entry is gone. */
export const dataOf = (key) => shown.get(key);

export function clear() {
  remove(keys());
  list.scrollTop = 0;
  byId("end").replaceChildren();
}

export function remove(gone) {
  for (const key of gone) {
    nodes.get(key).remove();
    nodes.delete(key);
    shown.delete(key);
  }
  markOpen(openKey);
}

/** Add those that are not there yet. `placeOf` gives where each leads. */
export function append(added, placeOf) {
  const fresh = added.filter((key) => !nodes.has(key));
  for (const key of fresh) {
    const node = Object.assign(element("a", "row"), { href: urlOf(placeOf(key)), tabIndex: -1 });
    node.dataset.key = key;
    nodes.set(key, box.appendChild(node));
  }
  if (fresh.length) markOpen(openKey);
}

export function fill(key, data, draw) {
  if (!nodes.has(key) || JSON.stringify(shown.get(key)) === JSON.stringify(data)) return;
  shown.set(key, data);
  nodes.get(key).replaceChildren(...(data ? draw(data) : [element("p", "muted", `Entry ${key} was pruned.`)]));
}

export function inView() {
  const height = box.firstChild?.offsetHeight || Infinity;
  return keys().slice(Math.floor(list.scrollTop / height), Math.ceil((list.scrollTop + list.clientHeight) / height));
}

export function markOpen(key) {
  openKey = key;
  box.querySelector("[aria-current]")?.removeAttribute("aria-current");
  nodes.get(key)?.setAttribute("aria-current", "true");
  if (!box.contains(document.activeElement)) makeStop(nodes.get(key) ?? box.querySelector("[tabindex='0']") ?? box.firstChild);
}

export function reveal(key) {
  nodes.get(key)?.scrollIntoView({ block: "nearest" });
}

export function focus() {
  (box.querySelector("[tabindex='0']") ?? list).focus();
}

/** The list is one stop for Tab, and the arrows move within it. */
function makeStop(node) {
  box.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  if (node) node.tabIndex = 0;
}

export function entryRow(row) {
  const { user, tenant } = row.identity;
  const about = [riskOf(row) && `risk ${riskOf(row)}`, user, tenant, row.values, row.rule && `rule ${row.rule}`];
  return [
    element("header", "", stateBadge(row), element("b", "", titleOf(row)), flagsOf(row), verdictBadge(row),
      element("time", "muted", `${row.id ? `#${row.id}` : nameOf(row)} · ${clock(row.time)}`)),
    element("p", "reason", row.reason),
    element("p", "about muted", about.filter(Boolean).join(" · ")),
  ];
}

export function causeRow(cause) {
  const left = cause.without_verdict ? `${cause.without_verdict.toLocaleString("en")} without a verdict` : "all have a verdict";
  const about = [left, cause.rule && `rule ${cause.rule}`, cause.argument && `argument ${cause.argument}`];
  return [
    element("header", "", badge(`${cause.count.toLocaleString("en")} ×`, cause.without_verdict ? "ask" : "plain"),
      element("b", "", titleOf(cause))),
    element("p", "reason", cause.reason),
    element("p", "about muted", about.filter(Boolean).join(" · ")),
  ];
}

box.addEventListener("focusin", (event) => makeStop(event.target));
box.addEventListener("keydown", (event) => {
  const { nextSibling, previousSibling } = event.target;
  const moves = { ArrowDown: nextSibling, ArrowUp: previousSibling, Home: box.firstChild, End: box.lastChild };
  if (!(event.key in moves)) return;
  event.preventDefault();
  moves[event.key]?.focus();
});
