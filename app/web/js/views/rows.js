// The rows of the two lists that are not of pictures to look at.

import { urlOf } from "../state/address.js";
import { forgetMissing } from "../state/editing.js";
import { canWrite, conceptOf, hasPictures } from "../state/facts.js";
import { tidy } from "../state/filter.js";
import { button, iconButton, picture } from "../ui/controls.js";
import { confirm } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { counted, phrase, timeOrDay } from "../wording.js";
import { askToDeleteSearch } from "./concepts.js";

function body(symbol, title, notes) {
  const note = notes.filter(Boolean).join(" · ");
  return [
    h("span", { class: "cover" }, symbol),
    h("span", { class: "lines" }, h("b", { title }, title), h("small", { title: note }, note)),
  ];
}

export function searchRow({ id, text, without, thumbnail, marks, filter, updated_at }, tabindex) {
  const concept = conceptOf(id);
  const notes = [
    timeOrDay(updated_at),
    marks && counted(marks, "mark"),
    tidy(filter) && "filtered",
    concept && "saved as a concept",
  ];
  const href = urlOf({ screen: "session", id });
  const cover = picture(hasPictures() && thumbnail, "search");
  return h(
    "div",
    { class: "record" },
    h(
      "a",
      { class: "open", href, tabindex },
      body(cover, concept?.name ?? (phrase({ text, without }) || "By example"), notes),
    ),
    !concept &&
      iconButton("Delete search", "trash", () => askToDeleteSearch(id), {
        class: "plain",
        tabindex,
      }),
  );
}

export function missingRow({ id, name, tags, concepts }, tabindex) {
  const forget = () =>
    confirm({
      title: `Forget ${name}?`,
      text: "Its tags and marks are erased for good. If the file returns, it is a new picture.",
      verb: "Forget",
      danger: true,
      act: () => forgetMissing([id]),
    });
  const labels = [...concepts, ...tags];
  return h(
    "div",
    { class: "record" },
    h(
      "div",
      { class: "open", tabindex },
      body(icon("picture"), name, labels.length ? labels : ["No tags"]),
    ),
    canWrite() && button("Forget", null, forget, { class: "small", tabindex }),
  );
}
