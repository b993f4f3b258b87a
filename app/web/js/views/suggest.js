// Offering the tags or folders that exist, as the user types.

import { findFacets } from "../state/facets.js";
import { h } from "../ui/dom.js";
import { number } from "../wording.js";

const TYPING_MS = 120;

export class Suggester {
  /** `{name, images}`, commonest first. */
  found = [];
  #timer = null;

  /** `redraw` is called when `found` has changed. */
  constructor(kind, most, redraw) {
    Object.assign(this, { kind, most, redraw });
  }

  lookUp(text) {
    clearTimeout(this.#timer);
    const timer = setTimeout(async () => {
      // Typing works without suggestions, and the page says elsewhere that the server is away.
      const found = await findFacets(this.kind, text.trim()).catch(() => []);
      if (timer !== this.#timer) return;
      this.found = found.slice(0, this.most);
      this.redraw();
    }, TYPING_MS);
    this.#timer = timer;
  }

  chips(choose, except = []) {
    const chip = ({ name, images }) =>
      h(
        "button",
        { key: name, type: "button", class: "chip", title: name, onclick: () => choose(name) },
        h("span", {}, name),
        h("small", {}, number(images)),
      );
    const offered = this.found.filter(({ name }) => !except.includes(name));
    const group = {
      class: `chips ${this.kind}`,
      role: "group",
      "aria-label": `Existing ${this.kind}`,
    };
    return h("div", group, offered.map(chip));
  }
}
