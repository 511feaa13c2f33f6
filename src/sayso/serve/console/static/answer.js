// The bar at the foot of a decision. It is bound to one call for its whole life, and each button keeps its
// place and its meaning whatever becomes of that call: it is only switched on or off.

import { NoReply, post } from "./api.js";
import { button, control, enable } from "./controls.js";
import { report } from "./problems.js";
import { clock, link, nameOf, say } from "./words.js";

// Both outlive the pane, so that neither is lost by looking at another call.
const drafts = new Map();
const failures = new Map();

export function forgetDrafts() {
  drafts.clear();
  failures.clear();
}

export class AnswerBar {
  isBusy = false;

  /** `page` has `refresh()`, and `next(key)`, which gives a way to the next waiting call or nothing. */
  constructor(row, page) {
    Object.assign(this, { row, page });
    this.error = Object.assign(element("p", "error"), { role: "alert", hidden: true });
    this.status = Object.assign(element("p", "status"), { role: "status" });
    this.note = Object.assign(element("input", "why"), { placeholder: "Note", ariaLabel: "Note", maxLength: 2000 });
    this.note.addEventListener("input", () => this.keepDraft());
    this.note.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.repeat && !event.isComposing) this.save.click();
    });
    this.save = control("Save note", "save", () => this.send("The note", () => this.saveNote()));
    this.approve = control("Approve", "approve primary", () => this.answer("approve", "Your approval"));
    this.reject = control("Reject", "reject", () => this.answer("reject", "Your rejection"));
    this.withdraw = control("Take back", "withdraw", () => this.answer("withdraw", "Taking it back"));
    this.next = button("Next", "next", () => page.next(row.key)?.());
    this.node = element("footer", "bar", this.error, this.status,
      row.id && element("div", "noting", this.note, this.save),
      row.approval && !row.is_release && element("div", "answers", this.approve, this.reject, this.withdraw, this.next));
    this.note.value = drafts.get(row.key) ?? "";
    this.showError(failures.get(row.key));
    failures.delete(row.key);
    report(row.key, null);
  }

  update(row) {
    const state = row.approval?.state;
    // "It may not have been saved" is settled once the approval moves.
    if (this.isUnsure && state !== this.row.approval?.state) this.showError(null);
    this.row = row;
    if (!drafts.has(row.key) && this.note.value !== visible(row.note)) this.note.value = visible(row.note);
    this.drawStatus();
    enable(this.save, !this.isBusy && drafts.has(row.key));
    for (const answer of [this.approve, this.reject]) enable(answer, !this.isBusy && state === "pending");
    enable(this.withdraw, !this.isBusy && state === "approved");
    enable(this.next, Boolean(this.page.next(row.key)));
  }

  keepDraft() {
    if (this.note.value === visible(this.row.note)) drafts.delete(this.row.key);
    else drafts.set(this.row.key, this.note.value);
    this.update(this.row);
  }

  /** `if_pending` keeps an answer from overturning one that this page has not heard of yet. */
  answer(word, what) {
    const { key, approval } = this.row;
    const note = word === "withdraw" ? undefined : drafts.get(key);
    return this.send(what, async () => {
      const { state, reviewer } = await post(`approvals/${approval.id}/${word}`, { note, if_pending: true });
      this.row = { ...this.row, approval: { ...approval, state, reviewer } };
      if (note) this.noteSaved(note);
    });
  }

  async saveNote() {
    const note = drafts.get(this.row.key);
    if (note === undefined) return;
    await post(`decisions/${this.row.id}/note`, { note });
    this.noteSaved(note);
  }

  noteSaved(note) {
    this.row = { ...this.row, note };
    // More may have been typed since.
    if (drafts.get(this.row.key) === note) drafts.delete(this.row.key);
  }

  /** Do one thing at a time on the server, and say so if it fails. */
  async send(what, work) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.showError(null);
    this.update(this.row);
    await work().catch((error) => this.fail(what, error));
    this.isBusy = false;
    this.update(this.row);
    this.page.refresh();
  }

  fail(what, error) {
    const isUnsure = error instanceof NoReply;
    const text = `${what} ${isUnsure ? "may not have been" : "was not"} saved. ${error.message}`;
    if (this.node.isConnected) return this.showError(text, isUnsure);
    failures.set(this.row.key, text);
    report(this.row.key, `${what} of ${nameOf(this.row)} failed: open it.`);
  }

  showError(text, isUnsure = false) {
    this.isUnsure = isUnsure;
    this.error.hidden = !text;
    say(this.error, text ?? "");
  }

  drawStatus() {
    const drawn = element("span", "", this.isBusy ? "Sending…" : standingOf(this.row));
    if (this.status.textContent !== drawn.textContent) this.status.replaceChildren(drawn);
    this.status.className = `status is-${this.row.approval?.state ?? "plain"}`;
  }
}

function standingOf(row) {
  const { approval } = row;
  if (row.is_release) return releaseOf(approval);
  if (!approval) return outcomeOf(row);
  const until = clock(approval.expires);
  return {
    pending: `Waits for an answer until ${until}.`,
    approved: `Approved by ${approval.reviewer}. Not released yet: the agent has until ${until}.`,
    used: `Approved by ${approval.reviewer}, and released.`,
    rejected: `Rejected by ${approval.reviewer}.`,
    expired: "The approval expired unused.",
  }[approval.state];
}

function releaseOf(approval) {
  const asker = approval?.decision;
  const text = approval ? `Released, as approved by ${approval.reviewer}` : "Released, as approved";
  return asker ? [`${text} in `, link(`entry ${asker}`, { view: "log", entry: asker }, "asker"), "."] : `${text}.`;
}

function outcomeOf({ outcome, enforced }) {
  if (outcome === "allow") return "Allowed.";
  if (!enforced) return "Shadow mode let it through.";
  return outcome === "block" ? "Blocked. Nobody can approve it." : "It was not put to the console for approval.";
}
