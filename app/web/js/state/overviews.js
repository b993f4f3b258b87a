// The listings of what a collection holds: its themes, and its groups of copies.

import { get } from "../api.js";
import { counted, number } from "../wording.js";
import { namesConcepts, tidy } from "./filter.js";
import { Listing, PAGE, anyNewer, touchesOld } from "./listing.js";
import { toast } from "./messages.js";
import { state } from "./store.js";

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

  constructor({ filter, against, near }) {
    super(tidy(filter));
    Object.assign(this, { against: tidy(against), near: near || null, visit: state.visit });
  }

  get isComplete() {
    return this.#cursor === null;
  }

  async fetch(offset, limit) {
    await this.noteNewest();
    while (!this.isComplete && this.#pictures.length <= offset + limit) {
      // Near copies can take minutes, which must end when the user leaves.
      if (this.near && this.visit !== state.visit) break;
      await (this.#reading ??= this.#readOn().finally(() => (this.#reading = null)));
    }
    return { items: this.#pictures.slice(offset, offset + limit), total: this.#pictures.length };
  }

  async #readOn() {
    const { filter, against, near } = this;
    const query = { filter, against, near, cursor: this.#cursor, limit: PAGE };
    const page = await get("/v1/duplicates", query, { seconds: 120 });
    const { items, next_cursor, waiting, without_pixels } = page;
    this.#cursor = next_cursor;
    this.sides = page.sides;
    this.waiting = near ? waiting : (this.waiting ?? waiting);
    if (near && next_cursor) toast(`Looking for near copies: ${counted(waiting, "picture")} to go`);
    this.withoutPixels ??= without_pixels;
    for (const { ids, images, against: second } of items.filter((group) => group.images.length)) {
      const shown =
        images.length < ids.length ? `, of which the best ${number(images.length)}` : "";
      const copies = ids.length > 1 ? counted(ids.length, "copy", "copies") : "In both sets";
      const start = this.#pictures.length;
      this.groups.push({ start, label: near ? "Near copies" : copies + shown });
      const described = (image) => ({
        ...image,
        isBest: !near && ids.length > 1 && image.id === ids[0],
        isAgainst: ids.length > 1 && second.includes(image.id),
        // A picture may be in several pairs.
        key: near && `${start} ${image.id}`,
      });
      this.#pictures.push(...images.map(described));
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
    if (await anyNewer(this.against ? null : this.filter, this.newestId)) return true;
    if (this.near && !this.isComplete) return false;
    return this.waiting > 0 && (await get("/v1/duplicates", { limit: 1 })).waiting !== this.waiting;
  }
}
