// A picture in a grid, and what can be done to it there.

import { thumbnail } from "../api.js";
import { canTeach } from "../state/facts.js";
import { findSimilar } from "../state/searches.js";
import { toggleSelected } from "../state/selection.js";
import { state } from "../state/store.js";
import { canCorrect, judgeSelection, toggleVerdict, verdict } from "../state/teaching.js";
import { iconButton, onFirstClick, picture } from "../ui/controls.js";
import { classes, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

// A square cut from anything longer would show too little of it.
const LONGEST_FILLED = 2.2;

/** A mark that the server does not have yet must not look like one that it has. */
export function markProperties(id, positive) {
  const given = verdict(id);
  const isGiven = given?.positive === positive;
  const isUnsaved = isGiven && !given.isSaved;
  return {
    class: classes(positive ? "right" : "wrong", isUnsaved && "unsaved"),
    "aria-pressed": isUnsaved ? "mixed" : isGiven,
    ...(isUnsaved && { title: "Not saved yet" }),
  };
}

/** `open(item)` shows it large. */
export function tile(item, { tabindex, open, selectable }) {
  const { id, name, width, height, duplicates } = item;
  const isLong = Math.max(width / height, height / width) > LONGEST_FILLED;
  const action = (label, symbol, act, properties) =>
    iconButton(label, symbol, act, { tabindex: -1, ...properties });
  const mark = (label, symbol, positive) =>
    action(
      label,
      symbol,
      onFirstClick(() => toggleVerdict(id, positive)),
      markProperties(id, positive),
    );
  const toggle = (event) => toggleSelected(item, event.shiftKey);
  const onclick = (event) =>
    selectable && state.selected.size && event.detail
      ? toggle(event)
      : onFirstClick(() => open(item))(event);
  return h(
    "div",
    { class: "tile", "data-id": id },
    h(
      "button",
      { class: classes("open", isLong && "long"), title: name, tabindex, onclick },
      picture(width && thumbnail(item), width ? "picture" : "code"),
      h("span", { class: "name" }, name),
    ),
    selectable &&
      action("Select", "check", toggle, { class: "tick", "aria-pressed": state.selected.has(id) }),
    duplicates?.length && h("span", { class: "folded" }, icon("stack"), `${duplicates.length + 1}`),
    h(
      "span",
      { class: "marks" },
      canTeach() && mark("Right", "check", true),
      !canTeach() &&
        action("Find similar", "search", () => findSimilar([id]), { class: "similar" }),
      (canTeach() || canCorrect()) && mark("Wrong", "cross", false),
    ),
  );
}

export function tileKeys({ id }) {
  const mark = (positive) => () =>
    state.selected.size ? judgeSelection(positive) : toggleVerdict(id, positive);
  return {
    s: () => findSimilar([id]),
    y: canTeach() && mark(true),
    n: (canTeach() || canCorrect()) && mark(false),
  };
}
