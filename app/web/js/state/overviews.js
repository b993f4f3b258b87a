// The listings of what a collection holds: its themes, and its groups of copies.

import { get } from "../api.js";
import { counted, number } from "../wording.js";
import { namesConcepts } from "./filter.js";
import { Listing, PAGE, anyNewer, touchesOld } from "./listing.js";

const MOST_THEMES = 100;

/** The server works these out from all that it has, so no picture can be held back. */
class Overview extends Listing {
  constructor(filter) {
    super();
    this.filter = filter;
  }

  /** Before the list is read, so that nothing can arrive unnoticed. */
  async noteNewest() {
    this.newestId ??= (await get("/v1/images", { limit: 1 })).newest_id;
  }

  isOutdatedBy(changes) {
    return (changes.concepts && namesConcepts(this.filter)) || touchesOld(changes, this.newestId);
  }

  hasArrivals() {
    return anyNewer(this.filter, this.newestId);
  }
}

export class Themes extends Overview {
  async fetch() {
    await this.noteNewest();
    const query = { filter: this.filter, limit: MOST_THEMES };
    const { items, total } = await get("/v1/themes", query, { seconds: 120 });
    this.pictures = total;
    return { items: items.map((theme) => ({ ...theme, id: theme.ids[0] })), total: items.length };
  }
}

/** The pictures of each group, under its heading. The server pages by cursor, and has no total. */
export class Copies extends Overview {
  groups = [];
  #pictures = [];
  #cursor = undefined;
  #reading = null;
  /** How far down the list anything has been selected. */
  #reach = 0;

  get isComplete() {
    return this.#cursor === null;
  }

  async fetch(offset, limit) {
    await this.noteNewest();
    while (!this.isComplete && this.#pictures.length <= offset + limit) {
      await (this.#reading ??= this.#readOn().finally(() => (this.#reading = null)));
    }
    return { items: this.#pictures.slice(offset, offset + limit), total: this.#pictures.length };
  }

  async #readOn() {
    const query = { filter: this.filter, cursor: this.#cursor, limit: PAGE };
    const { items, next_cursor, waiting, without_pixels } = await get("/v1/duplicates", query);
    this.#cursor = next_cursor;
    this.waiting ??= waiting;
    this.withoutPixels ??= without_pixels;
    for (const { ids, images } of items.filter((group) => group.images.length)) {
      const shown =
        images.length < ids.length ? `, of which the best ${number(images.length)}` : "";
      const label = counted(ids.length, "copy", "copies") + shown;
      this.groups.push({ start: this.#pictures.length, label });
      this.#pictures.push(...images.map((image) => ({ ...image, isBest: image.id === ids[0] })));
    }
  }

  put(offset, limit, page) {
    // This list grows as it is read.
    this.total = this.#pictures.length;
    super.put(offset, limit, { ...page, total: this.total });
  }

  /** A picture whose copies have all gone is in no group, and so is not here. */
  async stillHolds(ids, before) {
    this.#reach = ids.reduce((most, id) => Math.max(most, before.indexOf(id)), before.#reach);
    await this.fetch(0, this.#reach + PAGE);
    const held = new Set(this.#pictures.map(({ id }) => id));
    return ids.filter((id) => held.has(id));
  }

  findSections() {
    return [...this.groups];
  }

  async hasArrivals() {
    if (await super.hasArrivals()) return true;
    return this.waiting > 0 && (await get("/v1/duplicates", { limit: 1 })).waiting !== this.waiting;
  }
}
