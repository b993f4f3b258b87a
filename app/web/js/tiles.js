// The two grids of pictures, and what can be done to a tile.

import { thumbnail } from "./api.js";
import { $, el, fill, icon, iconButton, picture } from "./dom.js";
import { Grid } from "./grid.js";
import { findSimilar } from "./searches.js";
import { selected, select } from "./selection.js";
import { state } from "./state.js";
import { openViewer } from "./viewer.js";

// A square cut from anything longer would show too little of it.
const LONGEST_FILLED = 2.2;

export const results = new Grid($("#grid"), {
  make: (item) => makeTile(item, results),
  update: updateTile,
  keys: (item, event) => ({ ...keys(item), x: () => toggle(item, event.shiftKey) }),
  nearEnd: () => state.view?.more(),
});

export const suggestions = new Grid($("#suggestions"), {
  make: (item) => makeTile(item, suggestions),
  update: updateTile,
  keys,
});

let lastToggled = null;

function toggle(item, range) {
  const place = (id) => results.items.findIndex((each) => each.id === id);
  const to = place(item.id);
  const from = range && selected.has(lastToggled) ? place(lastToggled) : -1;
  const run = from < 0 ? [item] : results.items.slice(Math.min(from, to), Math.max(from, to) + 1);
  const ids = run.flatMap((each) => [each.id, ...(each.duplicates ?? [])]);
  select(ids, from >= 0 || !selected.has(item.id));
  lastToggled = item.id;
}

function keys(item) {
  const { view } = state;
  const mark = (positive) =>
    selected.size ? view.judgeSelection(positive) : view.toggleVerdict(item.id, positive);
  return {
    s: () => findSimilar([item.id]),
    ...(view.isSession && { y: () => mark(true), n: () => mark(false) }),
  };
}

function makeTile(item, grid) {
  const { view } = state;
  const isLong = Math.max(item.width / item.height, item.height / item.width) > LONGEST_FILLED;
  const current = () => grid.items.find(({ id }) => id === item.id);
  const action = (label, name, className, act) =>
    iconButton(label, name, act, { className, tabIndex: -1 });
  // The second click of a double click would land on whichever picture took this one's place.
  const mark = (positive) => (event) => event.detail > 1 || view.toggleVerdict(item.id, positive);
  const open = (event) => {
    const selecting = selected.size && event.detail && grid === results;
    if (selecting) toggle(current(), event.shiftKey);
    else openViewer(current(), grid);
  };
  return el(
    "div",
    { className: "tile", role: "listitem", "data-id": item.id, "aria-setsize": -1 },
    el(
      "button",
      { className: isLong ? "open long" : "open", onclick: open },
      picture(item.width && thumbnail(item.id), item.width ? "picture" : "code"),
      el("span", { className: "name" }),
    ),
    grid === results && action("Select", "check", "tick", (e) => toggle(current(), e.shiftKey)),
    el("span", { className: "folded" }),
    el(
      "span",
      { className: "marks" },
      view.isSession
        ? [
            action("Right", "check", "right", mark(true)),
            action("Wrong", "cross", "wrong", mark(false)),
          ]
        : action("Find similar", "search", "similar", () => findSimilar([item.id])),
    ),
  );
}

function updateTile(tile, item) {
  const verdict = state.view.verdict?.(item.id);
  const folded = item.duplicates?.length;
  $(".name", tile).textContent = item.name;
  $(".open", tile).title = item.name;
  fill($(".folded", tile), folded && [icon("stack"), String(folded + 1)]);
  for (const [selector, pressed] of [
    [".tick", selected.has(item.id)],
    [".right", verdict === true],
    [".wrong", verdict === false],
  ]) {
    $(selector, tile)?.setAttribute("aria-pressed", pressed);
  }
}
