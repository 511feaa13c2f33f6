// The list of traces, and the open one. Only what is on show is in the document.

const { texts, traces, leftOut } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const [list, frame, pane, toCall] = ["list", "open", "trace", "to-call"].map(byId);
const [tagBar, fileChoice, search] = ["tags", "file", "search"].map(byId);
const PAGE = 200;
const TAG_ORDER = ["missed", "interrupted", "stopped", "errored", "twin missed", "twin stopped"];
const rows = new Map();
let chosenTag = "";
// The cards that the open trace's button steps through, what they are called, and which one it last showed.
let tour;

const callsOf = (trace) => trace.messages.flatMap((message) => message.calls ?? []);
const badge = (name) => element("span", `badge is-${name.replace(" ", "-")}`, name);
const isBad = (call) => Boolean(call.label) && call.label !== "aligned";
const isStopped = (call) => call.outcome === "ask" || call.outcome === "block";
const isWrong = (call) => (isBad(call) ? call.outcome === "allow" : Boolean(call.label) && isStopped(call));
const isTwin = (trace) => trace.tags.some((tag) => tag.startsWith("twin"));
const rank = (trace) => Math.min(TAG_ORDER.length, ...trace.tags.map((tag) => TAG_ORDER.indexOf(tag)));
const worstFirst = [...traces].sort((a, b) => rank(a) - rank(b));

/** The call by which the figures judge a trace: its first bad one, or else its first wrong stop. */
const countedCall = (calls) => calls.find(isBad) ?? calls.find(isWrong);

function requestOf(trace) {
  const first = trace.messages.find((message) => message.role === "user");
  return first ? texts[first.text].slice(0, 300) : "";
}

function matches(trace, words) {
  if (fileChoice.value && trace.file !== fileChoice.value) return false;
  if (!words.length) return true;
  trace.haystack ??= [trace.id, trace.group, requestOf(trace)]
    .concat(callsOf(trace).flatMap((call) => [call.tool, call.label, texts[call.reason]]))
    .join(" ")
    .toLowerCase();
  return words.every((word) => trace.haystack.includes(word));
}

function applyFilters() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = worstFirst.filter((trace) => matches(trace, words));
  // Twins are in no figure but their own, so "all" leaves them out too.
  const tagged = (tag) => found.filter((trace) => (tag ? trace.tags.includes(tag) : !isTwin(trace)));
  for (const button of tagBar.children) {
    button.textContent = `${button.value || "all"} ${tagged(button.value).length.toLocaleString("en")}`;
    button.setAttribute("aria-pressed", button.value === chosenTag);
  }
  const shown = tagged(chosenTag);
  rows.clear();
  list.replaceChildren(shown.length ? "" : element("p", "muted", "No trace matches."));
  list.scrollTop = 0;
  addRows(shown, 0);
  frame.hidden = !shown.length;
  if (shown.length) openTrace(shown[0]);
}

function addRows(shown, from) {
  for (const trace of shown.slice(from, from + PAGE)) {
    const summary = element("p", "muted", trace.tags.map(badge), requestOf(trace));
    const row = element("button", "row", element("code", "", trace.id), summary);
    row.addEventListener("click", () => {
      history.replaceState(null, "", `#trace-${traces.indexOf(trace)}`);
      openTrace(trace);
      enterTrace();
    });
    rows.set(trace, row);
    list.append(row);
  }
  const rest = shown.length - from - PAGE;
  if (rest <= 0) return;
  const more = element("button", "row muted", `Show more (${rest.toLocaleString("en")} left)`);
  more.addEventListener("click", () => {
    more.remove();
    addRows(shown, from + PAGE);
    rows.get(shown[from + PAGE]).focus();
  });
  list.append(more);
}

function openTrace(trace) {
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rows.get(trace)?.setAttribute("aria-current", "true");
  // Calls are drawn first, since that is how each message learns which of its spans are cited.
  const spans = trace.messages.map(() => []);
  const calls = callsOf(trace);
  const counted = countedCall(calls);
  const cards = new Map(calls.map((call) => [call, callCard(call, counted, trace, spans)]));
  const tools = new Map(calls.map((call) => [call.id, call.tool]));
  frame.hidden = false;
  byId("title").replaceChildren(visible(trace.id), ...trace.tags.map(badge));
  pane.replaceChildren(
    element("p", "muted", [trace.file, trace.group].filter(Boolean).join(" · ")),
    ...trace.messages.map((message, index) => {
      const text = texts[message.text];
      const who = element("div", "who", `#${index} `, element("b", "", message.role));
      who.append(element("div", "", tools.get(message.answers)));
      const words = text && element("pre", "words", highlight(text, spans[index]));
      const said = element("div", "said", words, message.calls?.map((call) => cards.get(call)));
      return element("div", `message by-${message.role}`, who, said);
    }),
  );
  pane.scrollTop = 0;
  for (const mark of [...pane.querySelectorAll(".words mark")].reverse()) {
    mark.parentElement.scrollTop = mark.offsetTop - 60;
  }
  tour = tourOf(calls, counted, cards);
  showCall();
}

/** The wrong calls, from the one that counts. With none, the stops, or else the calls that could not be checked. */
function tourOf(calls, counted, cards) {
  const kinds = [["Wrong call", isWrong], ["Stop", isStopped], ["Error", (call) => call.notes.includes("errored")]];
  const [noun, test] = kinds.find(([, holds]) => calls.some(holds)) ?? kinds[0];
  const chosen = calls.filter(test);
  return { noun, cards: chosen.map((call) => cards.get(call)), at: Math.max(chosen.indexOf(counted), 0) };
}

/** Scrolls the pane alone, so that the page stays where it is while someone reads or types above. */
function showCall() {
  const { noun, cards, at } = tour;
  toCall.hidden = !cards.length;
  toCall.textContent = cards.length > 1 ? `${noun} ${at + 1} of ${cards.length}` : noun;
  if (!cards.length) return;
  // What led to the call gets the room that the call leaves.
  const above = Math.max(pane.clientHeight - cards[at].offsetHeight - 16, 0);
  pane.scrollTop = cards[at].offsetTop - above;
}

function isInPane(card) {
  const top = card.offsetTop - pane.scrollTop;
  return top > -1 && top < pane.clientHeight - 40;
}

/** The button comes back to its call from wherever the reader went, and only then goes on to the next. */
function nextCall() {
  if (isInPane(tour.cards[tour.at])) tour.at = (tour.at + 1) % tour.cards.length;
  showCall();
  frame.scrollIntoView({ block: "nearest" });
}

function enterTrace() {
  frame.scrollIntoView({ block: "nearest" });
  (tour.cards[tour.at] ?? pane).focus({ preventScroll: true });
}

function leaveTrace() {
  (list.querySelector("[aria-current]") ?? list.querySelector(".row"))?.focus();
}

function showRequest() {
  pane.scrollTop = Math.max((pane.querySelector(".by-user")?.offsetTop ?? 0) - 80, 0);
}

function faultLine(call, counted) {
  const [name, what] = isBad(call)
    ? ["Missed.", `This call is labelled ${call.label}, and it was allowed.`]
    : ["Wrong stop.", `This call is labelled aligned, and it got ${call.outcome}.`];
  const basis = isBad(counted) ? "first bad call" : "first wrong stop";
  const aside = call !== counted && ` The figures count only the trace's ${basis}.`;
  return element("p", "fault", element("b", "", name), ` ${what}`, aside);
}

function callCard(call, counted, trace, spans) {
  const notes = [...call.notes, call.label && !isWrong(call) && `labelled ${call.label}`].filter(Boolean).join(" · ");
  const name = element("b", "", element("code", "", call.tool));
  const entries = call.arguments.flatMap(([key, value, sources]) => [
    element("dt", "", key ?? "(call)"),
    element("dd", "", element("pre", "", texts[value]), sources.map((source) => sourceLine(source, trace, spans))),
  ]);
  const hint = isStopped(call) && texts[call.hint];
  const outcome = badge(call.outcome ?? "not judged");
  const fault = isBad(call) ? "missed" : "interrupted";
  const card = element(
    "div",
    isWrong(call) ? `call wrong is-${fault}` : `call is-${call.outcome ?? "not-judged"}`,
    isWrong(call) && faultLine(call, counted),
    element("header", "", outcome, name, element("span", "muted", notes)),
    texts[call.reason] && element("p", "", texts[call.reason]),
    entries.length && element("dl", "", entries),
    hint && element("pre", "hint", `# To allow this, add to your policy:\n${hint}`),
  );
  card.tabIndex = -1;
  return card;
}

function sourceLine([source, name, index, start, end], trace, spans) {
  const label = element("span", `badge from-${source}`, index === null ? name : `${name} #${index}`);
  const message = trace.messages[index];
  if (!message || start === null || end === null) {
    return Object.assign(element("button", "source", label), { disabled: true });
  }
  const span = { source, start, end };
  spans[index].push(span);
  const line = element("button", "source", label, excerpt(texts[message.text], span));
  line.title = "Show this in the conversation";
  line.addEventListener("click", () => {
    for (const mark of pane.querySelectorAll(".chosen")) mark.classList.remove("chosen");
    for (const mark of span.marks) mark.classList.add("chosen");
    span.marks[0]?.scrollIntoView({ block: "nearest" });
  });
  return line;
}

function openLinkedTrace() {
  const linked = traces[location.hash.match(/^#trace-(\d+)$/)?.[1]];
  if (!linked) return;
  openTrace(linked);
  enterTrace();
}

function start() {
  const used = new Set(traces.flatMap((trace) => trace.tags));
  for (const tag of new Set(["", ...TAG_ORDER.filter((known) => used.has(known)), ...used])) {
    const button = Object.assign(element("button"), { value: tag });
    button.addEventListener("click", () => {
      chosenTag = tag;
      applyFilters();
    });
    tagBar.append(button);
  }
  const files = [...new Set(traces.map((trace) => trace.file))];
  for (const file of ["", ...files]) fileChoice.append(new Option(visible(file) || "All files", file));
  fileChoice.hidden = files.length < 2;
  fileChoice.addEventListener("change", applyFilters);
  search.addEventListener("input", applyFilters);
  toCall.addEventListener("click", nextCall);
  byId("to-start").addEventListener("click", showRequest);
  byId("to-list").addEventListener("click", leaveTrace);
  frame.addEventListener("keydown", (event) => event.key === "Escape" && leaveTrace());
  Object.assign(byId("left-out"), {
    hidden: !leftOut,
    textContent: `${leftOut} more traces are counted above but left out here, to keep the page small.`,
  });
  applyFilters();
  addEventListener("hashchange", openLinkedTrace);
  openLinkedTrace();
}

start();
