// The filter's dialog, and the chips that show it.

import { Problem } from "../api.js";
import { resolveFacet } from "../state/facets.js";
import { openConcept, shownFilter, tidy } from "../state/facts.js";
import { state } from "../state/store.js";
import { setFilter } from "../state/teaching.js";
import { chip } from "../ui/controls.js";
import { form, sheet } from "../ui/dialogs.js";
import { $, h } from "../ui/dom.js";
import { number } from "../wording.js";
import { Suggester } from "./suggest.js";

const TAGS_OFFERED = 16;
const FOLDERS_OFFERED = 6;
const TEXT_FIELDS = { folder: "In", taken_from: "From", taken_to: "Until" };

export function filterChips(removable) {
  const filter = shownFilter() ?? {};
  const { tags = [], concepts = [], metadata = {} } = filter;
  const without = (label, change) =>
    chip(label, removable && (() => setFilter(tidy({ ...filter, ...change }))));
  const others = (list, name) => list.filter((each) => each !== name);
  return [
    concepts.map((name) => without(`Concept: ${name}`, { concepts: others(concepts, name) })),
    tags.map((name) => without(`Tag: ${name}`, { tags: others(tags, name) })),
    Object.entries(TEXT_FIELDS).map(
      ([field, word]) => filter[field] && without(`${word} ${filter[field]}`, { [field]: null }),
    ),
    Object.entries(metadata).map(([key, value]) => {
      const { [key]: _, ...rest } = metadata;
      return without(`${key} = ${JSON.stringify(value)}`, { metadata: rest });
    }),
  ];
}

/** Chips to tick. What is `chosen` stays, whether or not it is among the `known`. */
function choices(known, chosen, onchosen) {
  const counts = new Map(known.map(({ name, images }) => [name, images]));
  const choice = (name) => {
    const onchange = ({ target }) => {
      chosen[target.checked ? "add" : "delete"](name);
      onchosen?.();
    };
    return h(
      "label",
      { key: name, class: "chip" },
      h("input", { type: "checkbox", checked: chosen.has(name), onchange }),
      h("span", {}, name),
      counts.get(name) && h("small", {}, number(counts.get(name))),
    );
  };
  const names = [...[...chosen].filter((name) => !counts.has(name)), ...counts.keys()];
  return h("div", { class: "chips" }, names.map(choice));
}

/** 2024 and true are a number and a boolean, as in the API; "2024" in quotes is text. */
function metadataValue(typed) {
  try {
    return JSON.parse(typed);
  } catch {
    return typed;
  }
}

async function wantedFilter(before, chosen, { elements }) {
  const typed = (field) => elements[field].value.trim();
  const [taken_from, taken_to] = [typed("taken_from"), typed("taken_to")];
  if (typed("value") && !typed("key")) throw new Problem("Give the metadata key too.");
  if (taken_to && taken_from > taken_to) throw new Problem("The first day is after the last.");
  const tag = typed("tag") ? [await resolveFacet("tags", typed("tag"))] : [];
  const isNewFolder = typed("folder") && typed("folder") !== before.folder;
  const entry = typed("key") && { [typed("key")]: metadataValue(typed("value")) };
  return tidy({
    concepts: [...chosen.concepts],
    tags: [...new Set([...chosen.tags, ...tag])],
    folder: isNewFolder ? await resolveFacet("folders", typed("folder")) : typed("folder"),
    taken_from,
    taken_to,
    metadata: { ...before.metadata, ...entry },
  });
}

export function openFilters() {
  const before = openConcept() ? { concepts: [openConcept().name] } : (shownFilter() ?? {});
  const chosen = { concepts: new Set(before.concepts), tags: new Set(before.tags) };
  const tags = new Suggester("tags", TAGS_OFFERED);
  const folders = new Suggester("folders", FOLDERS_OFFERED);
  const input = (name, properties) =>
    h("input", { name, value: before[name] ?? "", autocomplete: "off", ...properties });
  const field = (label, ...rest) => h("label", {}, label, input(...rest));
  const suggesting = (suggester) => ({ oninput: ({ target }) => suggester.lookUp(target.value) });
  const fill = (name, value) => ($(`[name="${name}"]`, dialog).value = value);
  const day = { type: "date", max: "9999-12-31" };
  const act = async (node) => setFilter(await wantedFilter(before, chosen, node));

  const dialog = sheet("Filter", (controls) => {
    tags.redraw = folders.redraw = controls.redraw;
    return form(
      controls,
      { verb: "Apply", act },
      (state.concepts.length || chosen.concepts.size) &&
        h("fieldset", {}, h("legend", {}, "Concepts"), choices(state.concepts, chosen.concepts)),
      h(
        "fieldset",
        {},
        h("legend", {}, "Tags"),
        input("tag", {
          maxlength: 256,
          placeholder: "Type a tag",
          "aria-label": "Tag",
          ...suggesting(tags),
        }),
        choices(tags.found, chosen.tags, () => fill("tag", "")),
      ),
      field("Folder", "folder", {
        maxlength: 4096,
        placeholder: "Any folder",
        ...suggesting(folders),
      }),
      folders.chips((name) => fill("folder", name)),
      h(
        "div",
        { class: "pair" },
        field("Taken from", "taken_from", day),
        field("Taken until", "taken_to", day),
      ),
      h(
        "div",
        { class: "pair" },
        field("Metadata key", "key", { placeholder: "camera" }),
        field("Equals", "value", { placeholder: "north gate" }),
      ),
    );
  });
  dialog.id = "filters";
  tags.lookUp("");
}
