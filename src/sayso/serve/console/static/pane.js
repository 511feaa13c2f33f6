// What is open beside the list, or over it on a phone. It is read once: a poll brings only the decision's row.

import { get } from "./api.js";
import { causeView } from "./cause.js";
import { chartView } from "./chart.js";
import { button, unsettle } from "./controls.js";
import { decisionView } from "./decision.js";
import { go, here, urlOf, viewOf } from "./place.js";
import { byId, paneHead } from "./words.js";

const node = byId("pane");
let turn = 0;
let open = null;

/** The key of the decision that is drawn, if one is. */
export const key = () => open?.row && String(open.row.key);

export function clear(...content) {
  turn++;
  open = null;
  if (node.contains(document.activeElement)) node.focus({ preventScroll: true });
  node.replaceChildren(...content);
  node.scrollTop = 0;
}

/** The old content goes at once, so that nobody answers it while the list marks another call. */
export async function show(place, page) {
  clear(...notice("Loading…"));
  const own = turn;
  const view = await viewFor(place, page).catch((error) => (
    { nodes: notice(error.message, button("Try again", "retry", () => show(here(), page))) }));
  if (own !== turn) return;
  clear(...view.nodes);
  open = view;
  unsettle();
  if (view.row) correct(view.row);
}

export function update(row, page) {
  // The log may have masked the call, and an answer needs the very call that its approval holds.
  if (row.approval && row.approval.id !== open.row.approval?.id) show(here(), page);
  else open.update(row);
}

async function viewFor(place, page) {
  if (place.entry) {
    const decision = await get("page/decision", { key: place.entry });
    return { ...decisionView(decision, page), row: decision.row };
  }
  if (place.cause) {
    const cause = await page.cause(place.cause);
    return cause ? causeView(cause, page) : { nodes: notice("No stop in this list has that cause.") };
  }
  if (viewOf(place) !== "waiting") return chartView(place);
  return { nodes: notice("A call that waits for approval opens here.") };
}

/** A link may name an approval, or an entry that never waited. Beside it goes a list that can hold it. */
function correct(row) {
  const place = here();
  const isAsker = row.approval && !row.is_release;
  const right = { ...place, view: place.view ?? (isAsker ? null : "log"), entry: String(row.key) };
  if (urlOf(right) !== urlOf(place)) go(urlOf(right), { by: "page", replace: true });
}

function notice(text, action) {
  return [paneHead(), element("div", "body notice", element("p", "muted", text), action)];
}
