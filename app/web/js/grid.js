// A grid of square tiles under headings. Only the rows near the screen are in the document.

import { $, el, onShortcut } from "./dom.js";

const HEADING_HEIGHT = 44;
const OFF_SCREEN = 600;
const MOVE = { duration: 240, easing: "cubic-bezier(0.2, 0, 0, 1)" };
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export class Grid {
  items = [];
  active = 0;
  #tiles = new Map();
  #headings = [];
  #spots = [];
  #side = 0;
  #section = () => null;

  /**
   * `make(item)` builds a tile and `update(tile, item)` brings it up to date; `keys(item, event)`
   * gives the shortcuts on a tile; `nearEnd()` is called when more items will soon be needed.
   */
  constructor(node, { make, update, keys, nearEnd }) {
    Object.assign(this, { node, make, update, keys, nearEnd });
    let width = 0;
    new ResizeObserver(() => {
      if (node.clientWidth === width) return;
      width = node.clientWidth;
      // Changing the height from here would make the observer report a loop.
      requestAnimationFrame(() => this.show(this.items));
    }).observe(node);
    addEventListener("scroll", () => this.#draw(), { passive: true });
    addEventListener("resize", () => this.#draw());
    node.addEventListener("keydown", (event) => this.#onKey(event));
    node.addEventListener("focusin", ({ target }) => {
      this.active = Number(target.closest(".tile").ariaPosInSet) - 1;
      this.#draw();
    });
  }

  /** `section(item)` is the heading over a run of items. `animate` slides tiles to new places. */
  show(items, { section = this.#section, animate = false } = {}) {
    const hadFocus = this.node.contains(document.activeElement);
    const before = new Map([...this.#tiles].map(([id, tile]) => [id, tile.style.translate]));
    this.items = items;
    this.#section = section;
    this.active = Math.max(0, Math.min(this.active, items.length - 1));
    this.#layOut();
    this.#draw(true);
    if (hadFocus) this.#activeButton()?.focus({ preventScroll: true });
    if (!animate || stillness.matches) return;
    for (const [id, tile] of this.#tiles) {
      const from = before.has(id) ? { translate: before.get(id) } : { opacity: 0, scale: 0.94 };
      tile.animate([{ ...from, offset: 0 }], MOVE);
    }
  }

  reset() {
    this.active = 0;
    this.show([]);
  }

  repaint() {
    this.#draw(true);
  }

  focus(index = this.active, { scroll = true } = {}) {
    this.active = Math.max(0, Math.min(index, this.items.length - 1));
    this.#draw();
    this.#activeButton()?.focus({ preventScroll: true });
    if (scroll) this.#activeButton()?.scrollIntoView({ block: "nearest" });
  }

  /** How many items fill the grid down to a little past the screen. */
  get reach() {
    return this.#firstBelow(innerHeight + OFF_SCREEN - this.node.getBoundingClientRect().top);
  }

  #activeButton() {
    const tile = this.#tiles.get(this.items[this.active]?.id);
    return tile && $("button", tile);
  }

  #layOut() {
    const style = getComputedStyle(this.node);
    const [least, gap] = ["--tile", "--gap"].map((name) =>
      parseFloat(style.getPropertyValue(name)),
    );
    const width = Math.max(this.node.clientWidth, least);
    const columns = Math.floor((width + gap) / (least + gap));
    const step = (width + gap) / columns;
    this.#side = step - gap;
    for (const heading of this.#headings.splice(0)) heading.remove();
    let [x, y, current] = [0, 0, null];
    this.#spots = this.items.map((item) => {
      const section = this.#section(item);
      if (x === columns || (x && section !== current)) [x, y] = [0, y + step];
      if (section !== current) {
        const heading = el("div", { className: "section", "aria-hidden": true }, section);
        heading.style.top = `${y}px`;
        this.#headings.push(heading);
        [current, y] = [section, y + HEADING_HEIGHT];
      }
      return { x: Math.round(x++ * step), y: Math.round(y) };
    });
    this.node.append(...this.#headings);
    this.node.style.setProperty("--side", `${Math.floor(this.#side)}px`);
    this.node.style.height = `${this.items.length ? y + this.#side : 0}px`;
  }

  #firstBelow(y) {
    let [low, high] = [0, this.#spots.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#spots[middle].y < y) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #draw(changed = false) {
    const first = this.#firstBelow(-this.node.getBoundingClientRect().top - OFF_SCREEN);
    const end = this.reach;
    const wanted = new Set(Array.from({ length: end - first }, (_, step) => first + step));
    // The keyboard's tile stays, however far the page is scrolled from it.
    if (this.items.length) wanted.add(this.active);
    const ids = new Set([...wanted].map((index) => this.items[index].id));
    for (const [id, tile] of this.#tiles) {
      if (ids.has(id)) continue;
      this.#tiles.delete(id);
      tile.remove();
    }
    let next = this.node.firstChild;
    for (const index of [...wanted].sort((a, b) => a - b)) {
      const item = this.items[index];
      const known = this.#tiles.get(item.id);
      const tile = known ?? this.make(item);
      this.#tiles.set(item.id, tile);
      if (changed || !known) {
        tile.style.translate = `${this.#spots[index].x}px ${this.#spots[index].y}px`;
        tile.ariaPosInSet = index + 1;
        this.update(tile, item);
      }
      $("button", tile).tabIndex = index === this.active ? 0 : -1;
      if (tile === next) next = tile.nextSibling;
      else this.node.insertBefore(tile, next);
    }
    if (this.items.length && this.items.length - end < 30) this.nearEnd?.();
  }

  /** The tile in the row above or below that is nearest to the active one. */
  #across(direction) {
    const from = this.#spots[this.active];
    const edge = direction > 0 ? this.#firstBelow(from.y + 1) : this.#firstBelow(from.y) - 1;
    if (!this.#spots[edge]) return this.active;
    const { y } = this.#spots[edge];
    let index = this.#firstBelow(y);
    while (this.#spots[index].x < from.x && this.#spots[index + 1]?.y === y) index += 1;
    return index;
  }

  #onKey(event) {
    onShortcut(event, {
      ArrowLeft: () => this.focus(this.active - 1),
      ArrowRight: () => this.focus(this.active + 1),
      ArrowUp: () => this.focus(this.#across(-1)),
      ArrowDown: () => this.focus(this.#across(1)),
      Home: () => this.focus(0),
      End: () => this.focus(this.items.length - 1),
      ...this.keys(this.items[this.active], event),
    });
  }
}
