// A long text comes in pieces. Each gap is a button that fetches more of it.

import { get } from "./api.js";
import { button } from "./controls.js";
import { counted, say } from "./words.js";

/** Nodes for the text, with these spans marked. Each span's `marks` gains the elements that cover it. */
export function textView(key, { part, pieces }, spans = []) {
  return pieces.flatMap((piece, at) => {
    const gap = at ? [gapView({ key, part, start: pieces[at - 1].end, end: piece.start }, spans)] : [];
    return [...gap, ...pieceView(piece, spans)];
  });
}

function pieceView(piece, spans) {
  const within = spans.filter((span) => span.start < piece.end && piece.start < span.end);
  const moved = within.map(({ source, start, end }) => (
    { source, start: Math.max(start - piece.start, 0), end: Math.min(end, piece.end) - piece.start }));
  const nodes = highlight(piece.text, moved);
  within.forEach((span, at) => span.marks.push(...moved[at].marks));
  return nodes;
}

function gapView(gap, spans) {
  const label = () => `Show more (${counted(gap.end - gap.start, "character")} left out)`;
  let isBusy = false;
  const node = button(label(), "gap", async () => {
    if (isBusy) return;
    isBusy = true;
    try {
      const piece = await get("page/text", gap);
      const added = Object.assign(element("span", "", pieceView(piece, spans)), { tabIndex: -1 });
      node.before(added);
      // Reading goes on from the new text, and the button may be about to go.
      if (document.activeElement === node) added.focus({ preventScroll: true });
      gap.start = piece.end;
      if (gap.start >= gap.end || !piece.text) node.remove();
      say(node, label());
    } catch (error) {
      say(node, `${error.message} Try again`);
    }
    isBusy = false;
  });
  return node;
}
