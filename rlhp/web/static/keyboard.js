// Decide whom a key or a click is meant for: a control, the view's shortcuts, or nobody.

let clicked = null; // the control that has the focus only because it was clicked

// Whether the control that has the focus uses this key itself.
function isForControl(target, key) {
  if (target.matches("input[type=range]")) return target !== clicked && /^(arrow|page|home|end)/.test(key);
  if (target.matches("select")) return target !== clicked && /^(arrow|page|home|end| )/.test(key);
  if (target.matches("button, summary, input[type=checkbox]")) return key === " " && target.matches(":focus-visible");
  return target.matches("input");
}

// `onKey(key, isRepeat)` returns whether the key is one of its shortcuts.
export function listen(onKey) {
  addEventListener("keydown", (event) => {
    const key = (event.key ?? "").toLowerCase(), isUndo = key === "z" && !event.shiftKey;
    if (key === "enter" && event.repeat) event.preventDefault(); // or it would press a button again and again
    if (isForControl(event.target, key) || event.altKey || ((event.ctrlKey || event.metaKey) && !isUndo)) return;
    if (!onKey(key, event.repeat)) return;
    event.preventDefault();
    if (event.target === clicked) clicked.blur();
  });
  addEventListener("pointerdown", (event) => (clicked = event.target.closest("select, input")));
  // While another window is in front, the control stays the active one.
  addEventListener("focusout", (event) => event.target === clicked && document.activeElement !== clicked && (clicked = null));
  // A double click is one click, whatever the first one has put under the pointer.
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (event.detail) button?.blur(); // or it would take the space bar and Enter
    if (event.detail < 2 || !button || button.matches(".transport *, #undo")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}
