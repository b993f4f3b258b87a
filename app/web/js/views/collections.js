// Going to another collection, and making one.

import { COLLECTION, Problem } from "../api.js";
import { libraryOf } from "../state/address.js";
import { createCollection, loadCollections } from "../state/collections.js";
import { state } from "../state/store.js";
import { button } from "../ui/controls.js";
import { form, sheet } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { counted } from "../wording.js";

const NAME = /^[a-z0-9][a-z0-9_-]*$/;

export const canCreate = () => state.canCreate;

export function collectionLinks(collections) {
  const link = ({ name, images, problem }) =>
    h(
      "a",
      {
        key: name,
        class: "place",
        href: libraryOf(name),
        title: problem ?? name,
        "aria-current": name === COLLECTION && !state.gate ? "true" : null,
      },
      h("span", { class: "cover" }, icon(problem ? "warning" : "collection")),
      h("span", {}, name),
      h("small", {}, problem ? "cannot be opened" : counted(images, "picture")),
    );
  return h("div", { class: "collections" }, collections.map(link));
}

function create({ elements }) {
  const name = elements.name.value.trim().toLowerCase();
  if (NAME.test(name)) return createCollection(name);
  throw new Problem("A name has letters a to z and digits, and after the first also - and _.");
}

export async function openCollections() {
  const name = { name: "name", maxlength: 63, autocomplete: "off", autocapitalize: "none" };
  let redraw;
  sheet("Collections", (controls) => {
    redraw = controls.redraw;
    return [
      h("p", {}, "Each has its own pictures, searches and concepts."),
      collectionLinks(state.collections),
      canCreate()
        ? form(
            controls,
            { verb: "Create", act: create },
            h("label", {}, "New collection", h("input", name)),
          )
        : h("footer", {}, button("Close", null, controls.close)),
    ];
  });
  await loadCollections();
  redraw();
}
