// The parts of the main column that the library and a session both fill.

import { $, button, el, fill, icon, refill } from "./dom.js";
import { showFilter } from "./filters.js";
import { menuItem } from "./prompts.js";
import { clearSelection } from "./selection.js";
import { takesPictures } from "./state.js";
import { results, suggestions } from "./tiles.js";

export const PAGE = 100;
const FORMATS = [
  ["csv", "CSV", "A table for a spreadsheet"],
  ["jsonl", "JSON Lines", "One record a line, for scripts"],
  ["zip", "Zip", "The original files"],
];

export function showLoading(isSession) {
  clearSelection();
  results.reset();
  suggestions.reset();
  $("main").className = isSession ? "loading session" : "loading";
  for (const part of ["#tray", "#blank", "#refresh"]) $(part).hidden = true;
  for (const part of ["#title", "#summary", "#actions", "#chips"]) fill($(part));
  scrollTo(0, 0);
}

export function showHeading({ title, summary, actions, filter, selectAll }) {
  $("main").classList.remove("loading", "bare");
  document.title = `${title} · likethese`;
  $("#title").textContent = $("#title").title = title;
  fill($("#summary"), summary);
  refill($("#actions"), actions);
  $("#select-all").hidden = !selectAll;
  $("#select-all span").textContent = $("#select-all").ariaLabel = selectAll || "";
  showFilter(filter);
}

/** A message in place of the pictures. `bare` hides the heading and the toolbar too. */
export function showBlank({ symbol, title, text, actions = [], extra, bare = false }) {
  $("main").classList.remove("loading");
  $("main").classList.toggle("bare", bare);
  $("#blank").hidden = false;
  refill(
    $("#blank"),
    el("span", { className: "symbol" }, icon(symbol)),
    el("h2", {}, title),
    el("p", {}, text),
    el("div", { className: "row" }, actions),
    extra,
  );
}

export function showFailure(error, retry) {
  if (error.status === 401 || error.status === undefined) throw error;
  const home = el("a", { className: "button", href: "/" }, "Back to the library");
  const again = button("Try again", null, retry, { className: "primary" });
  const missing = error.status >= 400 && error.status < 429;
  results.reset();
  $("#tray").hidden = true;
  showBlank({
    symbol: "warning",
    title: "This could not be loaded",
    text: error.message,
    actions: missing ? [home] : [again],
    bare: true,
  });
}

export const exportFormats = () =>
  FORMATS.filter(([format]) => format !== "zip" || takesPictures());

/** The button that opens a menu of downloads from `path`. */
export function exportButton(path, disabled) {
  const opener = button("Export", "download", undefined, { disabled });
  opener.setAttribute("popovertarget", "export-menu");
  opener.onclick = () =>
    fill(
      $("#export-menu"),
      exportFormats().map(([format, label, note]) =>
        menuItem(label, note, null, `${path}?format=${format}`),
      ),
    );
  return opener;
}

/** Pictures that arrive between two pages can push one onto both. */
export function joined(items, more) {
  const known = new Set(items.map(({ id }) => id));
  return [...items, ...more.filter(({ id }) => !known.has(id))];
}
