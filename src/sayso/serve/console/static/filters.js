// The search box and the filters.

import { FILTERS, filtersOf, go, here, urlOf } from "./place.js";
import { byId, say } from "./words.js";

const TYPING_MS = 250;

const form = byId("filters");
let typing;
let lastTyped = null;

export function drawFilters(place, by) {
  // What a person is still typing is ahead of the URL.
  if (by === "link") {
    clearTimeout(typing);
    lastTyped = null;
    for (const name of FILTERS) setField(form.elements[name], place[name] ?? "");
  }
  const chosen = FILTERS.filter((name) => place[name] && name !== "text").map((name) => describe(name, place[name]));
  say(byId("chosen"), chosen.length ? `Filters: ${chosen.join(", ")}` : "Filters");
  byId("chosen").classList.toggle("is-set", chosen.length > 0);
  byId("unfilter").href = urlOf({ view: place.view });
}

export function offerTools(names) {
  byId("tools").replaceChildren(...[...new Set(names)].filter(Boolean).sort().map((name) => new Option(visible(name), name)));
}

function setField(field, value) {
  if (field.type === "checkbox") return void (field.checked = Boolean(value));
  if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(visible(value), value));
  field.value = value;
}

function describe(name, value) {
  const field = form.elements[name];
  if (name === "wrong") return "marked wrong";
  return field.options ? field.selectedOptions[0].text.toLowerCase() : `${name} ${value}`;
}

/** What was open closes, since the new filters may exclude it. */
function apply(field) {
  clearTimeout(typing);
  const { view } = here();
  const url = urlOf({ view, ...Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()])) });
  if (url === urlOf({ view, ...filtersOf(here()) })) return;
  // One search is one step back, however many pauses there were in typing it.
  go(url, { by: "filter", replace: field === lastTyped });
  lastTyped = field.matches("select, [type=checkbox]") ? null : field;
}

form.addEventListener("input", (event) => {
  clearTimeout(typing);
  typing = setTimeout(apply, TYPING_MS, event.target);
});
form.addEventListener("change", (event) => apply(event.target));
form.addEventListener("submit", (event) => event.preventDefault());
