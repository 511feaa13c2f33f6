// The line under the tabs, which is always in view. It lies over the page, so that nothing moves for it.

import { byId, say } from "./words.js";

const problems = new Map();

/** Show a problem until its topic is reported again with no text. */
export function report(topic, text) {
  if (text) problems.set(topic, text);
  else problems.delete(topic);
  byId("problem").hidden = !problems.size;
  say(byId("problem"), [...problems.values()].join(" "));
}

export function forgetProblems() {
  problems.clear();
  report();
}
