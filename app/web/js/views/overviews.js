// The screens of themes and of copies.

import { thumbnail } from "../api.js";
import { shownFilter, hasPictures } from "../state/facts.js";
import { tidy } from "../state/filter.js";
import { navigate } from "../state/navigation.js";
import { state } from "../state/store.js";
import { onFirstClick, picture } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { bytes, counted, number } from "../wording.js";
import { exportButton } from "./exports.js";
import { leakTools } from "./leaks.js";

const PICTURES_A_THEME = 4;

export function themesHeading({ total, pictures }) {
  return {
    title: "Themes",
    summary: h("b", {}, `${counted(total, "theme")} in ${counted(pictures, "picture")}`),
  };
}

export function themeTile({ label, count, ids, filter }, tabindex) {
  const size = counted(count, "picture");
  const part = (id) =>
    h(
      "span",
      {},
      picture(hasPictures() && thumbnail({ id }), hasPictures() ? "picture" : "code"),
    );
  const onclick = onFirstClick(() => navigate({ screen: "library", filter: tidy(filter) }));
  return h(
    "div",
    { class: "theme" },
    h(
      "button",
      { class: "open", title: label, tabindex, onclick },
      h("span", { class: "mosaic" }, ids.slice(0, PICTURES_A_THEME).map(part)),
      h("span", { class: "lines" }, label && h("b", {}, label), h("small", {}, size)),
    ),
  );
}

export function copiesHeading({ groups, isComplete, near }) {
  const count = `${isComplete ? "" : "Over "}${counted(groups.length, near ? "pair" : "group")}`;
  return {
    title: near ? "Near copies" : "Copies",
    summary: h("b", {}, count),
    actions: groups.length && !near && exportButton("export-menu", false, "Export one of each"),
  };
}

/** What tells one copy from another, to go under its tile. */
export function copyCaption({ name, width, height, size, isBest, isAgainst, paths }) {
  const facts = `${number(width)} × ${number(height)} · ${bytes(size)}`;
  return h(
    "span",
    { class: "lines caption" },
    h("span", { title: paths.join("\n") || name }, isBest && h("b", {}, "Best "), name),
    h("small", {}, isAgainst && "Second set · ", facts),
  );
}

function copiesNote({ total, waiting, withoutPixels, sides, near }) {
  const all = shownFilter() ? "all that pass the filter" : "the whole library";
  return [
    sides && `The sets have ${number(sides[0])} and ${counted(sides[1], "picture")}.`,
    total && !near && !sides && `The export has ${all}, with only the best copy of each group.`,
    total && !near && sides && "The export has one of each of the first, without these.",
    total && near && "These are for you to judge, and are never folded.",
    waiting && `${counted(waiting, "picture is", "pictures are")} still being compared.`,
    withoutPixels && `${counted(withoutPixels, "imported code")} cannot be compared.`,
  ];
}

const NOTES = {
  themes: ({ total }) => [total && "Choose one to see its pictures."],
  copies: copiesNote,
};

/** For the toolbar. */
export function overviewNote() {
  const sentences = (state.listing && NOTES[state.route.screen]?.(state.listing)) || [];
  const note = sentences.some(Boolean) && h("p", {}, sentences.filter(Boolean).join(" "));
  return [leakTools(), note];
}
