// Small helpers for drawing the page. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);
export const CHOICE_NAMES = { left: "Left is better", right: "Right is better", equal: "Equal", skip: "Can’t tell" };
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Writing the same text again would end a selection, and make a screen reader repeat it.
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Returns a function that calls `draw` only when one of its arguments has changed.
export function whenChanged(draw) {
  let last = null;
  return (...values) => {
    if (last && values.every((value, index) => value === last[index])) return;
    last = values;
    draw(...values);
  };
}
