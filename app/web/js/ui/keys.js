// Keyboard shortcuts.

/** The letter or name of a key that is meant as a shortcut, or else null. */
function shortcut(event) {
  const typing = event.target.matches("input, select, textarea");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return null;
  return event.key.length === 1 ? event.key.toLowerCase() : event.key;
}

/** Runs the action that `actions` has for the key, if any. */
export function onShortcut(event, actions) {
  const action = !event.defaultPrevented && actions[shortcut(event)];
  if (!action) return;
  event.preventDefault();
  // A held key would mark or undo faster than anyone can look.
  if (!event.repeat || event.key.length > 1) action();
}

/** For a group that is one stop of the Tab key: the arrows move among its buttons. */
export function moveWithArrows(event) {
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  const step = (by) => () => buttons[buttons.indexOf(event.target) + by]?.focus();
  onShortcut(event, { ArrowLeft: step(-1), ArrowRight: step(1) });
}
