// A grid of cells under headings. Only the rows near the screen are in the document.

import { $, h, render } from "./dom.js";
import { onShortcut } from "./keys.js";
import { HEADING_HEIGHT, Layout } from "./layout.js";
import { Scroller } from "./scroller.js";

const OFF_SCREEN = 500;
const CLEAR_OF_THE_BOTTOM = 90;
const MOVE = { duration: 240, easing: "cubic-bezier(0.2, 0, 0, 1)" };
const NOTHING = { total: 0, sections: [], at: () => undefined };
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export class Grid {
  /** `{total, sections, at(index)}`, where `at` gives undefined for what is not loaded yet. */
  list = NOTHING;
  /** The cell that the keyboard is on. */
  active = 0;
  /**
   * The first cell in view, and the share of it that is scrolled past; with no share, its heading is
   * at the top. Null at the very top.
   */
  #anchor = null;
  #layout = null;
  #width = 0;
  #span = [0, 0];
  #drawing = false;

  /**
   * `cell(item, tabindex)` describes a cell, whose `.open` takes the focus; `keys(item, event)`
   * gives the shortcuts on it. A grid that scrolls with the page also has `covered` (see Scroller)
   * and `onView({anchor, span})`, where `span` is the `[from, to)` of the cells drawn.
   */
  constructor(node, { cell, keys, covered, onView }) {
    Object.assign(this, { node, cell, keys, onView });
    this.scroller = new Scroller(node, covered);
    // Changing the height from inside the observer would make it report a loop.
    const onResize = () => requestAnimationFrame(() => this.show(this.list));
    new ResizeObserver(() => node.clientWidth !== this.#width && onResize()).observe(node);
    addEventListener("resize", onResize);
    if (onView) addEventListener("scroll", () => this.#onScroll(), { passive: true });
    node.addEventListener("keydown", (event) => this.#onKey(event));
    node.addEventListener("focusin", ({ target }) => {
      if (this.#drawing) return;
      this.active = target.closest("[aria-posinset]").ariaPosInSet - 1;
      this.#draw();
    });
  }

  /** Keeps the place, unless an `anchor` is given. `animate` slides cells to their new spots. */
  show(list, { anchor, animate = false } = {}) {
    if (anchor === undefined) this.#followScroll();
    else [this.#anchor, this.active] = [anchor, anchor?.index ?? 0];
    const before = animate && new Map([...this.node.children].map((n) => [n, n.style.translate]));
    this.list = list ?? NOTHING;
    this.active = this.#within(this.active);
    this.#layOut();
    if (anchor === null) scrollTo(0, 0);
    this.#returnToAnchor();
    this.#draw();
    if (!animate || stillness.matches) return;
    for (const node of this.node.children) {
      const from = before.has(node) ? { translate: before.get(node) } : { opacity: 0, scale: 0.94 };
      node.animate([{ ...from, offset: 0 }], MOVE);
    }
  }

  /** Follows the cells in view when `count` more (or fewer) have come before them. */
  moveBy(count) {
    if (this.#anchor && Math.abs(count) >= this.#layout.columns) {
      this.#anchor = { ...this.#anchor, index: Math.max(0, this.#anchor.index + count) };
    }
  }

  /** Makes a cell the keyboard's, and scrolls it into view. */
  reveal(index) {
    if (!this.#layout) return;
    this.active = this.#within(index);
    if (this.onView) {
      const { scroller } = this;
      const { y } = this.#layout.spot(this.active);
      const room = innerHeight - scroller.covered() - this.#layout.down;
      const lowest = y - Math.max(0, room - CLEAR_OF_THE_BOTTOM);
      if (y < scroller.top && this.active < this.#layout.columns) scroller.top = -innerHeight;
      if (y < scroller.top) scroller.top = y;
      else if (scroller.top < lowest) scroller.top = lowest;
      this.#takeAnchor();
    }
    this.#draw();
  }

  focus(index = this.active) {
    this.reveal(index);
    this.#focusActive();
  }

  /** Takes the focus without scrolling: on the keyboard's cell if it is near, or else in view. */
  enter() {
    const [from, to] = this.#span;
    if (this.active < from || this.active >= to) this.active = this.#anchor?.index ?? 0;
    this.#draw();
    this.#focusActive();
  }

  #within(index) {
    return Math.max(0, Math.min(index, this.list.total - 1));
  }

  #focusActive() {
    $(`[aria-posinset="${this.active + 1}"] .open`, this.node)?.focus({ preventScroll: true });
  }

  #layOut() {
    const { total, sections } = this.list;
    const style = getComputedStyle(this.node);
    const [least, gap, foot, rowHeight] = ["--tile", "--gap", "--foot", "--row"].map((name) =>
      parseFloat(style.getPropertyValue(name)),
    );
    const width = (this.#width = this.node.clientWidth);
    this.#layout =
      total && width ? new Layout({ total, sections, width, least, gap, foot, rowHeight }) : null;
    this.scroller.height = this.#layout?.height ?? 0;
    this.node.style.setProperty("--side", `${this.#layout?.cellWidth ?? 0}px`);
  }

  #takeAnchor() {
    const { top } = this.scroller;
    // Scrolling stops at whole pixels, which may be just short of a heading.
    const [index] = this.#layout.rowAt(top + 1);
    const share = (top - this.#layout.spot(index).y) / this.#layout.down;
    this.#anchor = top > 0 ? { index, share } : null;
  }

  #returnToAnchor() {
    if (!this.#anchor || !this.#layout) return;
    const { index, share } = this.#anchor;
    const row = this.#layout.spot(this.#within(index)).y;
    const y = share === undefined ? row - HEADING_HEIGHT : row + share * this.#layout.down;
    if (Math.abs(y - this.scroller.top) >= 1) this.scroller.top = y;
  }

  /** A scroll that comes of a new width is the browser's doing, and must not move the anchor. */
  #followScroll() {
    const settled = this.onView && this.#layout && this.node.clientWidth === this.#width;
    if (settled && this.scroller.follow()) this.#takeAnchor();
  }

  #onScroll() {
    const { shift } = this.scroller;
    this.#followScroll();
    const moved = shift !== this.scroller.shift || `${this.#spanInView()}` !== `${this.#span}`;
    if (moved) this.#draw();
    else this.#report();
  }

  #spanInView() {
    if (!this.#layout) return [0, 0];
    if (!this.onView) return [0, this.list.total];
    const { top } = this.scroller;
    const [from] = this.#layout.rowAt(top - OFF_SCREEN);
    const [, to] = this.#layout.rowAt(top + innerHeight + OFF_SCREEN);
    return [from, to];
  }

  #report() {
    if (this.#layout) this.onView?.({ anchor: this.#anchor, span: this.#span });
  }

  #draw() {
    const [from, to] = (this.#span = this.#spanInView());
    const indexes = Array.from({ length: to - from }, (_, step) => from + step);
    // The keyboard's cell stays, however far the page is scrolled from it.
    if (to && this.active < from) indexes.unshift(this.active);
    if (to && this.active >= to) indexes.push(this.active);
    const sections = this.#layout?.sections ?? [];
    const headings = sections.filter(({ label, start }) => label && start >= from && start < to);
    const hadFocus = this.node.contains(document.activeElement);
    this.#drawing = true;
    render(
      this.node,
      indexes.map((index) => this.#cell(index)),
      headings.map(({ start, label, top }) => {
        const style = this.#placed(0, top);
        return h(
          "div",
          { key: label + start, class: "section", "aria-hidden": true, style },
          label,
        );
      }),
    );
    const focused = document.activeElement.closest("[aria-posinset]");
    if (hadFocus && focused?.ariaPosInSet !== `${this.active + 1}`) this.#focusActive();
    this.#drawing = false;
    this.#report();
  }

  #cell(index) {
    const item = this.list.at(index);
    const tabindex = index === this.active ? 0 : -1;
    const waiting = h("span", { class: "open", tabindex, "aria-label": "Loading" });
    const cell = item ? this.cell(item, tabindex) : h("div", { class: "placeholder" }, waiting);
    const { x, y } = this.#layout.spot(index);
    Object.assign(cell.properties, {
      key: item ? (item.key ?? item.id) : `waiting ${index}`,
      role: "listitem",
      "aria-posinset": index + 1,
      "aria-setsize": this.list.total,
      style: this.#placed(x, y),
    });
    return cell;
  }

  #placed(x, y) {
    const { shift, height } = this.scroller;
    return { translate: `${x}px ${Math.max(0, Math.min(y - shift, height))}px` };
  }

  #onKey(event) {
    const item = this.list.at(this.active);
    onShortcut(event, {
      ArrowLeft: () => this.focus(this.active - 1),
      ArrowRight: () => this.focus(this.active + 1),
      ArrowUp: () => this.focus(this.#layout.neighbour(this.active, -1)),
      ArrowDown: () => this.focus(this.#layout.neighbour(this.active, 1)),
      Home: () => this.focus(0),
      End: () => this.focus(this.list.total - 1),
      ...(item && this.keys(item, event)),
    });
  }
}
