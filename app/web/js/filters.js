// The filter's dialog, and the chips that show it.

import { get } from "./api.js";
import { $, chip, el, fill, number, refill } from "./dom.js";
import { state } from "./state.js";

const TAGS_OFFERED = 16;
const TEXT_FIELDS = { folder: "In", taken_from: "From", taken_to: "Until" };

/** The filter without its empty conditions, or null if none is left. */
export function tidy(filter) {
  const given = Object.entries(filter ?? {}).filter(([, value]) => Object.keys(value ?? {}).length);
  return given.length ? Object.fromEntries(given) : null;
}

export function showFilter(filter) {
  const { tags = [], concepts = [], metadata = {} } = filter ?? {};
  const without = (label, change) =>
    chip(label, () => state.view.setFilter(tidy({ ...filter, ...change })));
  const others = (list, name) => list.filter((each) => each !== name);
  refill(
    $("#chips"),
    concepts.map((name) => without(`Concept: ${name}`, { concepts: others(concepts, name) })),
    tags.map((name) => without(`Tag: ${name}`, { tags: others(tags, name) })),
    Object.entries(TEXT_FIELDS).map(
      ([field, word]) => filter?.[field] && without(`${word} ${filter[field]}`, { [field]: null }),
    ),
    Object.entries(metadata).map(([key, value]) => {
      const { [key]: _, ...rest } = metadata;
      return without(`${key} = ${JSON.stringify(value)}`, { metadata: rest });
    }),
  );
}

/** Fills the lists that suggest tags and folders. */
export async function loadFacets() {
  const facets = await get("/v1/facets");
  for (const kind of ["tags", "folders"]) {
    fill(
      $(`#known-${kind}`),
      facets[kind].map(({ name }) => el("option", { value: name })),
    );
  }
  return facets;
}

function offerChoices(name, known, chosen = []) {
  const counts = new Map(chosen.map((value) => [value, null]));
  for (const each of known) counts.set(each.name, each.images);
  const choice = ([value, count]) =>
    el(
      "label",
      { className: "chip" },
      el("input", { type: "checkbox", name, value, checked: chosen.includes(value) }),
      el("span", {}, value),
      count && el("small", {}, number(count)),
    );
  fill($(`#filter-${name} .chips`), [...counts].map(choice));
  return counts.size;
}

/** 2024 and true are a number and a boolean, as in the API; "2024" in quotes is text. */
function metadataValue(typed) {
  try {
    return JSON.parse(typed);
  } catch {
    return typed;
  }
}

export async function openFilters() {
  const [dialog, form] = [$("#filters"), $("#filters form")];
  const filter = state.view.filter ?? {};
  const facets = await loadFacets();
  form.reset();
  fill($(".error", form));
  for (const field of Object.keys(TEXT_FIELDS)) form[field].value = filter[field] ?? "";
  $("#filter-concepts").hidden = !offerChoices("concepts", state.concepts, filter.concepts);
  offerChoices("tags", facets.tags.slice(0, TAGS_OFFERED), filter.tags);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const typed = (field) => data.get(field).trim();
    const entry = typed("key") && { [typed("key")]: metadataValue(typed("value")) };
    const wanted = tidy({
      ...Object.fromEntries(Object.keys(TEXT_FIELDS).map((field) => [field, typed(field)])),
      concepts: data.getAll("concepts"),
      tags: [...new Set([...data.getAll("tags"), typed("tag")])].filter(Boolean),
      metadata: { ...filter.metadata, ...entry },
    });
    try {
      if (typed("value") && !entry) throw new Error("Give the metadata key too.");
      if (wanted?.taken_from > wanted?.taken_to)
        throw new Error("The first day is after the last.");
      await state.view.setFilter(wanted);
      dialog.close();
    } catch (error) {
      $(".error", form).textContent = error.message;
    }
  };
  dialog.showModal();
}
