// The view, its filters and what is open. The URL is the only record of them, so back and reload just work.

export const FILTERS = ["text", "outcome", "status", "guard", "age", "tool", "rule", "user", "tenant", "wrong"];
const OF_THE_LIST = ["view", ...FILTERS, "before"];
const OF_THE_PANE = ["entry", "cause", "chart"];

const pick = (place, names) => Object.fromEntries(names.filter((name) => place[name]).map((name) => [name, place[name]]));

export function here() {
  const place = pick(Object.fromEntries(new URLSearchParams(location.search)), [...OF_THE_LIST, ...OF_THE_PANE]);
  if (!["log", "causes"].includes(place.view)) delete place.view;
  return place;
}

export const viewOf = (place) => place.view ?? "waiting";
export const filtersOf = (place) => pick(place, FILTERS);
/** The place with nothing open. */
export const listOf = (place) => pick(place, OF_THE_LIST);
export const paneOf = (place) => pick(place, OF_THE_PANE);

export function urlOf(place) {
  const query = new URLSearchParams({ ...listOf(place), ...paneOf(place) }).toString();
  return query ? `?${query}` : "./";
}

/** The place's filters, as the server takes them. */
export function queryOf(place) {
  const { age, ...filters } = filtersOf(place);
  return { ...filters, before: place.before, since: Number(age) ? Date.now() / 1000 - age : null };
}

/** `by` is "link", "filter" or "page". Only a link takes the focus along. */
export function go(url, { by = "link", replace = false } = {}) {
  const isSame = new URL(url, location.href).href === location.href;
  history[replace || isSame ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new CustomEvent("move", { detail: by }));
}

export function onMove(listener) {
  addEventListener("move", (event) => listener(event.detail));
  addEventListener("popstate", () => listener("link"));
}

// Every link on the page leads to a place on it.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (event.detail < 2) go(link.href);
});
