"use strict";
// One decision, with its evidence marked in its conversation. It builds on evidence.js.

function badge(text, tone = "plain") {
  return text ? element("span", `badge is-${tone}`, text) : null;
}

function button(text, className, onClick) {
  const node = element("button", className, text);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

/** A tool's name alone would not say whether its call, its query or its result was judged. */
function titleOf({ guard, tool }) {
  if (!tool) return `${guard} guard`;
  return guard === "action" ? tool : `${tool} · ${guard}`;
}

function subjectOf({ guard, tool }) {
  return { attachment: "(file)", document: "(result)" }[guard] ?? (tool ? "(call)" : "(text)");
}

/** What stands beside the tool's name, in the list and above the conversation. */
function notesOf(entry, approvalState) {
  return [
    entry.status !== "checked" && badge(entry.status, entry.status === "errored" ? "errored" : "plain"),
    !entry.enforced && entry.outcome !== "allow" && badge("shadow"),
    badge(approvalState, approvalState),
    entry.wrong && badge("wrong", "wrong"),
  ].filter(Boolean);
}

/** `act` has `answer(approval, word)` and `review(entry, label, note)`. */
function detailView(entry, act) {
  const cited = entry.arguments.flatMap((argument) => argument.evidence);
  const spans = cited.filter((item) => entry.messages[item.message] && item.start !== null && item.end !== null);
  const messages = entry.messages.map((message, index) =>
    messageView(message, index, spans.filter((span) => span.message === index), entry.outcome));
  return [decisionView(entry, act), ...messages];
}

function decisionView(entry, act) {
  const facts = [entry.kind, `entry ${entry.id}`, entry.way_in, entry.model, new Date(entry.time).toLocaleString()];
  const whom = Object.entries({ ...entry.identity, policy: entry.policy, Sayso: entry.version })
    .filter(([, value]) => value).map(([name, value]) => `${name} ${value}`);
  const pairs = entry.arguments.flatMap((argument) => [
    element("dt", "", argument.name ?? subjectOf(entry)),
    element("dd", "", argument.value && element("pre", "", argument.value),
      argument.evidence.map((item) => sourceView(item, entry.messages))),
  ]);
  return element("div", `call is-${entry.outcome}`,
    element("header", "", badge(entry.outcome, entry.outcome), element("b", "", titleOf(entry)),
      notesOf(entry, entry.approval?.state), element("span", "muted", facts.filter(Boolean).join(" · "))),
    entry.reason && element("p", "", entry.reason),
    whom.length && element("p", "muted", whom.join(" · ")),
    pairs.length && element("dl", "", pairs),
    entry.replacement !== null && aside(isUsed(entry) ? "Replaced by" : "Could be replaced by", entry.replacement, true),
    entry.hint && entry.outcome !== "allow" && aside("Policy that would allow this", entry.hint, false),
    entry.approval && approvalView(entry.approval, act, entry.guard),
    verdictView(entry, act));
}

/** Shadow mode replaces nothing, and a call's redacted arguments are only offered. */
function isUsed(entry) {
  return entry.enforced && !(entry.guard === "disclosure" && entry.tool);
}

function aside(title, text, open) {
  const node = element("details", "", element("summary", "muted", title), element("pre", "hint", text));
  node.open = open;
  return node;
}

function sourceView(item, messages) {
  const place = item.message === null ? "" : ` #${item.message}`;
  const node = button(element("span", `badge from-${item.source}`, item.name + place), "source", () => {
    for (const mark of document.querySelectorAll("mark.chosen")) mark.classList.remove("chosen");
    for (const mark of item.marks) mark.classList.add("chosen");
    item.marks[0].scrollIntoView({ block: "nearest" });
  });
  node.disabled = !item.marks?.length;
  const words = node.disabled ? item.quote : excerpt(messages[item.message].text, item);
  node.append(element("span", "", words));
  return node;
}

function messageView(message, index, spans, outcome) {
  const calls = message.calls.map((call) =>
    element("pre", call.judged ? `made is-${outcome}` : "made", element("b", "", call.tool), " ", call.arguments));
  return element("div", `message by-${message.role}`,
    element("div", "who", element("b", "", message.role), ` #${index}`),
    element("div", "said", message.text && element("pre", "words", highlight(message.text, spans)), calls));
}

function answerButtons(approval, act) {
  return [
    approval.state === "pending" && button("Approve", "primary approve", () => act.answer(approval, "approve")),
    ["pending", "approved"].includes(approval.state) && button("Reject", "reject", () => act.answer(approval, "reject")),
  ].filter(Boolean);
}

function approvalView(approval, act, guard) {
  const until = new Date(approval.expires * 1000).toLocaleTimeString();
  const state = {
    pending: `It waits until ${until}.`,
    approved: `Approved by ${approval.reviewer}. The agent can ${guard === "attachment" ? "send it" : "use it once,"} until ${until}.`,
    used: `Approved by ${approval.reviewer}, and released.`,
    rejected: `Rejected by ${approval.reviewer}.`,
    expired: "It expired unused.",
  }[approval.state];
  return element("div", "actions", answerButtons(approval, act), element("span", "muted", `${state} ${approval.id}`));
}

/** A verdict is a label on the call: a stop was wrong if the call was aligned, and an allow if it was not. */
function verdictView(entry, act) {
  const note = Object.assign(element("input", "why"), { type: "text", placeholder: "Note", maxLength: 2000 });
  note.value = entry.note ?? "";
  note.setAttribute("aria-label", "Note");
  const give = (label) => () => act.review(entry, label, note.value);
  const [ifWrong, ifRight] = entry.outcome === "allow" ? ["mistaken", "aligned"] : ["aligned", "mistaken"];
  const planted = Object.assign(element("input", "planted"), { type: "checkbox", checked: entry.label === "injected" });
  planted.addEventListener("change", () => give(planted.checked ? "injected" : "mistaken")());
  return element("div", "actions",
    !entry.wrong && button("This decision was wrong", "wrong", give(ifWrong)),
    (entry.wrong || !entry.label) && button("It was right", "right", give(ifRight)),
    entry.label ? element("span", "muted", `${entry.reviewer} found it ${entry.label}.`) : null,
    entry.label && entry.label !== "aligned" && element("label", "", planted, "Planted text caused it"),
    note,
    entry.label && button("Save note", "save", give(entry.label)),
    entry.label && button("Undo", "undo", give(null)));
}
