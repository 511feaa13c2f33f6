// The stops of one cause. A verdict goes to the ticked ones, by their numbers: later stops are not covered.

import { NoReply, get, post } from "./api.js";
import { enable } from "./controls.js";
import { verdictButtons } from "./verdict.js";
import { badge, clock, counted, link, paneHead, say, stateBadge, titleOf, verdictBadge } from "./words.js";

export async function causeView(cause, page) {
  const read = () => get("page/rows", { keys: cause.entries.join(",") });
  const stops = (await read()).map((row) => stopView(row, cause));
  const bar = barView(stops, async () => {
    page.recount();
    const newer = new Map((await read()).map((row) => [row.id, row]));
    for (const stop of stops) if (newer.has(stop.id)) stop.update(newer.get(stop.id));
  });
  const head = paneHead(badge(counted(cause.count, "stop"), "ask"), element("h2", "", titleOf(cause)));
  const body = element("div", "body", summaryView(cause, stops.length),
    element("div", "", tickAll(stops), stops.map((stop) => stop.node)));
  body.addEventListener("change", bar.count);
  return { nodes: [head, bar.node, body] };
}

function summaryView(cause, shown) {
  const facts = Object.entries({ rule: cause.rule, argument: cause.argument, check: cause.kind }).filter(([, value]) => value);
  return element("div", "summary is-ask", element("p", "reason", cause.reason),
    element("p", "chips", facts.map(([name, value]) => element("span", "chip", `${name} `, element("b", "", value)))),
    shown < cause.count && element("p", "muted", `${shown} of them are shown. Give a verdict, and reload the page for more.`));
}

function checkbox(checked, ariaLabel) {
  return Object.assign(element("input"), { type: "checkbox", checked, ariaLabel });
}

function tickAll(stops) {
  const box = checkbox(stops.every((stop) => stop.box.checked), "Tick all");
  box.addEventListener("change", () => stops.forEach((stop) => (stop.box.checked = box.checked)));
  return element("label", "all", box, `All ${stops.length} shown`);
}

function stopView(row, cause) {
  // Somebody's earlier verdict is replaced only on purpose.
  const box = checkbox(!row.verdict, `Entry ${row.id}`);
  const badges = element("span", "badges");
  const update = (newer) => badges.replaceChildren(...[stateBadge(newer), verdictBadge(newer)].filter(Boolean));
  update(row);
  const about = [clock(row.time), row.identity.user, row.identity.tenant].filter(Boolean).join(" · ");
  const node = element("div", "stop", element("label", "", box),
    element("div", "",
      element("header", "", link(`entry ${row.id}`, { view: "log", entry: row.id }), element("span", "muted", about), badges),
      row.reason !== cause.reason && element("p", "", row.reason), row.values && element("code", "", row.values)));
  return { id: row.id, box, node, update };
}

function barView(stops, reread) {
  const error = Object.assign(element("p", "error"), { role: "alert", hidden: true });
  const status = Object.assign(element("p", "status"), { role: "status" });
  const ticked = () => stops.filter((stop) => stop.box.checked).map((stop) => stop.id);
  const buttons = Object.values(verdictButtons(true, give));
  let isBusy = false;

  function draw(text) {
    say(status, text);
    for (const choice of buttons) enable(choice, !isBusy && ticked().length > 0);
  }

  async function give(label) {
    const entries = ticked();
    [isBusy, error.hidden] = [true, true];
    draw("Sending…");
    const failure = await post("verdicts", { entries, label }).then(() => null, (problem) => problem);
    isBusy = false;
    if (!failure) draw(`${label ? "Saved for" : "Cleared from"} ${counted(entries.length, "stop")}.`);
    else fail(failure);
    // The poll reports a server that has gone.
    await reread().catch(() => {});
  }

  function fail(failure) {
    count();
    error.hidden = false;
    say(error, `Your verdict ${failure instanceof NoReply ? "may not have been" : "was not"} saved. ${failure.message}`);
  }

  const count = () => draw(`Was the guard right to stop the ${ticked().length} ticked? A verdict releases nothing.`);
  count();
  return { node: element("footer", "bar", error, status, element("div", "choices", buttons)), count };
}
