// Choosing a part of a picture, with a pointer or with the arrow keys.

import { el } from "./dom.js";

const SMALLEST = 0.02;
const KEY_STEP = 0.025;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class Cropper {
  /** [left, top, right, bottom] as fractions of the picture, or null for all of it. */
  box = null;
  #outline = el("div", { className: "outline", hidden: true });

  /** `frame` has the picture's size and shape. */
  constructor(frame) {
    // Each handle names the edges of the corner opposite, which stays put.
    const corners = { nw: [2, 3], ne: [0, 3], sw: [2, 1], se: [0, 1] };
    for (const [className, anchor] of Object.entries(corners)) {
      this.#outline.append(el("i", { className, anchor }));
    }
    this.layer = el("div", { className: "cropper" }, this.#outline);
    this.layer.onpointerdown = (event) => this.#drag(event);
    frame.append(this.layer);
  }

  onKey(event) {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const [x, y] = ARROWS[event.key].map((direction) => direction * KEY_STEP);
    const box = this.box ?? [0.25, 0.25, 0.75, 0.75];
    const [left, top, right, bottom] = box;
    const resized = [clamp(right + x, left + SMALLEST, 1), clamp(bottom + y, top + SMALLEST, 1)];
    this.#set(event.shiftKey ? [left, top, ...resized] : moved(box, x, y));
  }

  #drag(down) {
    down.preventDefault();
    const area = this.layer.getBoundingClientRect();
    const at = (event) => [
      clamp((event.clientX - area.left) / area.width, 0, 1),
      clamp((event.clientY - area.top) / area.height, 0, 1),
    ];
    const before = this.box;
    const [x0, y0] = down.target.anchor?.map((edge) => before[edge]) ?? at(down);
    this.layer.setPointerCapture(down.pointerId);
    this.layer.onpointermove = (event) => {
      const [x, y] = at(event);
      if (down.target === this.#outline) this.#set(moved(before, x - x0, y - y0));
      else if (Math.min(Math.abs(x - x0), Math.abs(y - y0)) >= SMALLEST) {
        this.#set([Math.min(x, x0), Math.min(y, y0), Math.max(x, x0), Math.max(y, y0)]);
      }
    };
    this.layer.onlostpointercapture = () => (this.layer.onpointermove = null);
  }

  #set(box) {
    this.box = box;
    this.#outline.hidden = false;
    const [left, top, right, bottom] = box;
    const insets = [top, 1 - right, 1 - bottom, left];
    this.#outline.style.inset = insets.map((share) => `${share * 100}%`).join(" ");
  }
}

function moved([left, top, right, bottom], x, y) {
  const [across, down] = [clamp(x, -left, 1 - right), clamp(y, -top, 1 - bottom)];
  return [left + across, top + down, right + across, bottom + down].map((edge) =>
    clamp(edge, 0, 1),
  );
}
