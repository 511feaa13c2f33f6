// Buttons that act only on what the person has had time to see.

const SETTLE_MS = 600;

const pane = document.getElementById("pane");
const switchedOff = new WeakSet();
let settling = null;

/** The pane has new content. A press in the next moment was meant for what stood there before. */
export function unsettle() {
  clearTimeout(settling);
  settling = setTimeout(settle, SETTLE_MS);
  pane.querySelectorAll(".control").forEach(reflect);
}

function settle() {
  settling = null;
  pane.querySelectorAll(".control").forEach(reflect);
}

export function button(content, className, onPress) {
  const node = Object.assign(element("button", className, content), { type: "button" });
  onPressOf(node, onPress);
  return node;
}

export function onPressOf(node, onPress) {
  node.addEventListener("click", (event) => {
    // The second half of a double click is no decision of its own.
    if (event.detail < 2 && node.ariaDisabled !== "true") onPress();
  });
}

/** A button of the pane that changes something on the server. */
export function control(text, className, onPress) {
  return button(text, `control ${className}`, onPress);
}

/** Unlike `disabled`, this leaves the focus where it is. */
export function enable(node, isEnabled) {
  switchedOff[isEnabled ? "delete" : "add"](node);
  reflect(node);
}

function reflect(node) {
  node.ariaDisabled = String(switchedOff.has(node) || (settling !== null && node.matches(".control")));
}

// However long a run of clicks goes on, none of them lands on the new content.
pane.addEventListener("click", () => settling !== null && unsettle());

addEventListener("keydown", (event) => {
  const presses = event.key === "Enter" || (event.key === " " && event.target.matches("button, summary, [type=checkbox]"));
  if (event.repeat && presses) event.preventDefault();
}, true);
