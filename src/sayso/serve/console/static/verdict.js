// A verdict says whether the guard was right. It labels the call for replay, and releases nothing.

import { post } from "./api.js";
import { control, enable } from "./controls.js";
import { say } from "./words.js";

// A label is about the call: a stop was wrong if the call was aligned, and an allow if it was not.
const ON_A_STOP = [["It was right", "mistaken"], ["It was wrong", "aligned"], ["Right: planted text", "injected"]];
const ON_AN_ALLOW = [["It was right", "aligned"], ["It was wrong", "mistaken"], ["Wrong: planted text", "injected"]];

/** A button under each label, and `clear`. None is a toggle, so pressing twice is pressing once. */
export function verdictButtons(isStop, give) {
  const choices = (isStop ? ON_A_STOP : ON_AN_ALLOW).map(([text, label]) => [label, control(text, label, () => give(label))]);
  return Object.fromEntries([...choices, ["clear", control("Clear verdict", "clear", () => give(null))]]);
}

/** `bar` sends it, so that a failure shows there and a typed note goes along. */
export function verdictView(row, bar) {
  const isStop = row.outcome !== "allow";
  const buttons = verdictButtons(isStop, (label) => bar.send("Your verdict", async () => {
    await post("verdicts", { entries: [row.id], label });
    await bar.saveNote();
  }));
  const status = Object.assign(element("p", "muted"), { role: "status" });
  const node = element("section", "verdict",
    element("h3", "", `Was the guard right to ${isStop ? "stop" : "allow"} it?`),
    element("div", "choices", Object.values(buttons)), status);
  const update = ({ verdict }) => {
    const { clear, ...choices } = buttons;
    for (const [label, choice] of Object.entries(choices)) choice.ariaPressed = String(verdict?.label === label);
    enable(clear, Boolean(verdict));
    say(status, verdict ? `${verdict.by} found it ${verdict.wrong ? "wrong" : "right"}.` : "A verdict releases nothing.");
  };
  return { node, update };
}
