// The questions before a search is saved as a concept, or either is renamed or deleted.

import { Problem } from "../api.js";
import { countToTag, deleteConcept, renameConcept, saveConcept } from "../state/concepts.js";
import { conceptOf, shownFilter } from "../state/facts.js";
import { deleteSearch } from "../state/searches.js";
import { state } from "../state/store.js";
import { confirm, form, sheet } from "../ui/dialogs.js";
import { $, h } from "../ui/dom.js";
import { counted, number, phrase } from "../wording.js";

const LONGEST_NAME = 256;

function askForName({ title, text, name, verb, act }) {
  const submit = ({ elements }) => {
    if (!elements.name.value.trim()) throw new Problem("Type a name.");
    return act(elements.name.value.trim());
  };
  const value = name.slice(0, LONGEST_NAME);
  const input = h("input", { name: "name", value, maxlength: LONGEST_NAME, autocomplete: "off" });
  const fields = [text && h("p", {}, text), h("label", {}, "Name", input)];
  const dialog = sheet(title, (controls) => form(controls, { verb, act: submit }, fields));
  $("input", dialog).select();
}

/** Says first how many it will tag, unless that is the number in the heading of a saved concept. */
export async function save() {
  const { visit } = state;
  const count = await countToTag();
  if (state.visit !== visit || !state.round || $(".sheet[open]")) return;
  const { id, matches } = state.round;
  const saved = conceptOf(id);
  const outside = `, not only the ${number(matches)} within this filter`;
  const text = `It tags ${counted(count, "picture")} now${shownFilter() && count !== matches ? outside : ""}, and matching pictures that arrive later.`;
  const act = (name) => saveConcept(name, id);
  if (!saved)
    askForName({ title: "Save as a concept", text, name: phrase(state.round), verb: "Save", act });
  else if (count === matches) await act(saved.name);
  else confirm({ title: `Save “${saved.name}”?`, text, verb: "Save", act: () => act(saved.name) });
}

export function askToRename(concept) {
  const act = (name) => renameConcept(concept, name);
  askForName({ title: "Rename the concept", name: concept.name, verb: "Rename", act });
}

export function askToDeleteConcept(concept) {
  confirm({
    title: `Delete the concept “${concept.name}”?`,
    text: "Its pictures stay in the library, but will no longer be tagged with it.",
    verb: "Delete",
    danger: true,
    act: () => deleteConcept(concept),
  });
}

export function askToDeleteSearch(id) {
  confirm({
    title: "Delete this search?",
    text: "Its examples and marks are forgotten. No picture leaves the library.",
    verb: "Delete",
    danger: true,
    act: () => deleteSearch(id),
  });
}
