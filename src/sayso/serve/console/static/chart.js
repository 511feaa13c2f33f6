// Stops by tool. It is drawn once, since bars that changed places would lead elsewhere under the pointer.

import { get } from "./api.js";
import { offerTools } from "./filters.js";
import { queryOf } from "./place.js";
import { badge, link, paneHead, titleOf } from "./words.js";

const BARS = 12;

export async function chartView(place) {
  const { since, user, tenant } = queryOf(place);
  const counts = await get("counts", { since, user, tenant });
  offerTools(counts.map((count) => count.tool));
  const stopped = counts.filter(stopsOf);
  const body = element("div", "body", element("div", "chart",
    stopped.slice(0, BARS).map((count) => barView(count, stopsOf(stopped[0]), place)),
    stopped.length > BARS && element("p", "note", `${stopped.length - BARS} more with fewer stops.`),
    !stopped.length && element("p", "muted", "Nothing was stopped in this period.")));
  return { nodes: [paneHead(element("h2", "", "Stops by tool"), badge("block", "block"), badge("ask", "ask")), body] };
}

const stopsOf = (count) => count.ask + count.block;

function barView(count, most, { view, age, user, tenant }) {
  const pieces = ["block", "ask"].map((outcome) => {
    const piece = element("span", `is-${outcome}`);
    piece.style.width = `${(100 * count[outcome]) / most}%`;
    return piece;
  });
  const [stops, all] = [stopsOf(count), stopsOf(count) + count.allow].map((number) => number.toLocaleString("en"));
  const node = link([
    element("code", "", titleOf(count)),
    element("span", "track", pieces),
    element("span", "count muted", `${stops} of ${all}`),
  ], { view, age, user, tenant, outcome: "stopped", guard: count.guard, tool: count.tool }, "tool");
  node.title = `${count.block} block, ${count.ask} ask, ${count.allow} allow`;
  return node;
}
