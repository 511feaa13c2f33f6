// One decision: its reason, the call with the disputed argument first, and the evidence in the conversation.

import { AnswerBar } from "./answer.js";
import { button } from "./controls.js";
import { textView } from "./text.js";
import { verdictView } from "./verdict.js";
import { badge, byId, flagsOf, link, nameOf, paneHead, riskOf, stateBadge, titleOf } from "./words.js";

/** Gives the pane's `nodes`, and `update` for a newer row. An update moves nothing. */
export function decisionView(decision, page) {
  const { row } = decision;
  const state = element("span", "state");
  const title = titleOf({ guard: row.guard, tool: decision.tool });
  const head = paneHead(state, element("h2", "", title), element("span", "muted", nameOf(row)));
  const bar = new AnswerBar(row, page);
  const verdict = row.id && !row.is_release ? verdictView(row, bar) : null;
  const spans = decision.arguments.flatMap((argument) => argument.sources).filter((source) => source.message !== null);
  for (const span of spans) span.marks = [];
  const [conversation, judging] = [conversationView(decision, spans), [verdict?.node, alikeLink(decision)]];
  // Who has a call to answer wants the conversation before anything about the guard.
  const rest = row.approval ? [conversation, ...judging] : [...judging, conversation];
  const body = element("div", "body",
    summaryView(decision, title), argumentsView(decision), asidesView(decision), rest, factsView(decision));
  const update = (newer) => {
    state.replaceChildren(stateBadge(newer));
    bar.update(newer);
    verdict?.update(newer);
  };
  update(row);
  // The bar is drawn last but stands early, so that it is a few Tabs away however much evidence there is.
  return { nodes: [head, bar.node, body], update };
}

function summaryView({ row, reason }, title) {
  const { roles, ...names } = row.identity;
  const facts = Object.entries({ risk: riskOf(row), rule: row.rule, ...names, roles: roles?.join(", ") });
  return element("div", `summary is-${row.outcome}`,
    // The head has room for only the start of a name.
    title.length > 18 && element("code", "", title),
    element("p", "reason", textView(row.key, reason)),
    element("p", "chips", flagsOf(row),
      facts.filter(([, value]) => value).map(([name, value]) => element("span", "chip", `${name} `, element("b", "", value)))));
}

function argumentsView({ row, arguments: all }) {
  const subject = { attachment: "the file", document: "the result" }[row.guard] ?? (row.tool ? "the call" : "the text");
  return all.length && element("dl", "arguments", all.map((argument) => element("div", argument.is_disputed ? "disputed" : "",
    element("dt", "", argument.name === null ? element("span", "muted", subject) : element("code", "", argument.name),
      argument.is_disputed && badge("disputed", row.outcome)),
    element("dd", "", argument.value && element("pre", "value", textView(row.key, argument.value)),
      argument.sources.map(sourceView),
      argument.more_sources && element("p", "muted", `and ${argument.more_sources} more sources`)))));
}

function sourceView(source) {
  const [before, quote, after] = source.excerpt;
  const isPlaced = source.message !== null;
  const content = [
    element("span", `badge from-${source.source}`, isPlaced ? `${source.name} #${source.message}` : source.name),
    before, isPlaced ? element("mark", `from-${source.source}`, quote) : quote, after,
  ];
  return isPlaced ? button(content, "source", () => goTo(source)) : element("p", "source", content);
}

function goTo(source) {
  for (const mark of document.querySelectorAll("mark.chosen")) mark.classList.remove("chosen");
  for (const mark of source.marks) mark.classList.add("chosen");
  (source.marks[0] ?? byId("pane").querySelectorAll(".message")[source.message]).scrollIntoView({ block: "center" });
}

function asidesView({ row, hint, replacement }) {
  // Shadow mode replaces nothing, and a call's redacted arguments are only offered.
  const isUsed = row.enforced && !(row.guard === "disclosure" && row.tool);
  const aside = (title, text, open) => Object.assign(
    element("details", "", element("summary", "muted", title), element("pre", "hint", textView(row.key, text))), { open });
  return [
    replacement && aside(isUsed ? "Replaced by" : "Could be replaced by", replacement, true),
    hint && row.outcome !== "allow" && aside("Policy that would allow this", hint, false),
  ];
}

function alikeLink({ row: { guard, tool }, cause }) {
  return cause && element("p", "", link("All stops with this cause", { view: "causes", guard, tool, cause }, "alike"));
}

function conversationView({ row, messages }, spans) {
  const callView = (call) => element("pre", call.is_judged ? `made is-${row.outcome}` : "made",
    element("b", "", call.tool), " ", textView(row.key, call.arguments));
  const messageView = (message, at) => element("div", `message by-${message.role}`,
    element("div", "who", element("b", "", message.role), ` #${at}`),
    element("div", "said",
      message.text && element("pre", "words", textView(row.key, message.text, spans.filter((span) => span.message === at))),
      message.calls.map(callView)));
  return messages.length && element("section", "", element("h3", "", "Conversation"), messages.map(messageView));
}

function factsView({ row, facts }) {
  const all = { outcome: row.outcome, time: new Date(row.time * 1000).toLocaleString(), approval: row.approval?.id, ...facts };
  return element("p", "facts muted", Object.entries(all).filter(([, value]) => value).map((pair) => pair.join(" ")).join(" · "));
}
