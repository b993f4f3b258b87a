// On the screen of copies: comparing two sets, and looking for near copies.

import { resolveFacet } from "../state/facets.js";
import { soleName, tidy } from "../state/filter.js";
import { navigate } from "../state/navigation.js";
import { state } from "../state/store.js";
import { button, chip, chooser } from "../ui/controls.js";
import { form, sheet } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { inWords } from "./chips.js";

const KINDS = [
  ["folders", "Folders"],
  ["tags", "Tags"],
];

const change = (changed) => navigate({ ...state.route, picture: undefined, ...changed });

async function side(kind, typed) {
  const name = await resolveFacet(kind, typed);
  return kind === "tags" ? { tags: [name] } : { folder: name };
}

function askForSets() {
  const { filter, against } = state.route;
  const field = (label, name, held, properties) => {
    const value = held?.folder ?? soleName(held ?? {}, "tags") ?? "";
    return h("label", {}, label, h("input", { name, value, autocomplete: "off", ...properties }));
  };
  async function act({ elements: { kind, first, second } }) {
    const [one, other] = [first.value.trim(), second.value.trim()];
    const kept = tidy({ ...filter, folder: null, tags: null });
    await change({
      filter: one ? { ...kept, ...(await side(kind.value, one)) } : kept,
      against: await side(kind.value, other),
    });
  }
  sheet("Compare two sets", (controls) =>
    form(
      controls,
      { verb: "Compare", act },
      h("p", {}, "Find what is in both, such as training pictures that are also for validation."),
      h("label", {}, "The sets are", chooser("kind", KINDS, against?.tags ? "tags" : "folders")),
      field("First set", "first", filter, { placeholder: "All the rest" }),
      field("Second set", "second", against, { required: true }),
    ),
  );
}

export function leakTools() {
  const { screen, against, near } = state.route;
  if (screen !== "copies") return null;
  const toggleNear = () => change({ near: !near });
  return [
    button("Compare sets", "filter", askForSets, { class: "small" }),
    against && chip(`Second set: ${inWords(against)}`, () => change({ against: null })),
    button("Near copies", "stack", toggleNear, { class: "small", "aria-pressed": Boolean(near) }),
  ];
}
