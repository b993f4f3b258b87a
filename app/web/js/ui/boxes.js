// Parts of a picture. A box is [left, top, right, bottom] as fractions of the picture.

import { classes, h } from "./dom.js";

const WHOLE = [0, 0, 1, 1];
// A square cut from anything longer would show too little of it.
const LONGEST_FILLED = 2.2;

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const percent = (share) => `${share * 100}%`;
const isPart = (box) => Boolean(box) && `${box}` !== `${WHOLE}`;

export const inset = ([left, top, right, bottom]) =>
  [top, 1 - right, 1 - bottom, left].map(percent).join(" ");

/** A line round a part of whatever holds it. `looks` are classes. */
export const boxed = (box, ...looks) =>
  isPart(box) && h("span", { class: classes("box", ...looks), style: { inset: inset(box) } });

/** The shape of an object, as polygons of [x, y]. */
export function shaded(polygons, look) {
  const d = polygons?.map((corners) => `M${corners.join(" ")}Z`).join("");
  const fitted = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true };
  return d && h("svg", { class: classes("shape", look), ...fitted }, h("path", { d }));
}

export const dot = ([x, y]) =>
  h("span", { class: "dot", style: { left: percent(x), top: percent(y) } });

/**
 * Lays a picture of this `shape` (width over height) over a square, filling as much of it as keeps
 * all of `box` in sight. Gives the `style` that places it, and the `box` as a part of the square.
 */
export function inSquare(shape, box) {
  const length = Math.max(shape, 1 / shape);
  const [left, top, right, bottom] = isPart(box) ? box : WHOLE;
  const [across, down] = [Math.min(1, shape), Math.min(1, 1 / shape)];
  const fitting = 1 / Math.max((right - left) * across, (bottom - top) * down);
  const plain = length > LONGEST_FILLED ? 1 : length;
  const scale = isPart(box) ? Math.min(length, LONGEST_FILLED, fitting) : plain;
  const [width, height] = [across * scale, down * scale];
  const start = (size, middle) =>
    size > 1 ? clamp(0.5 - middle * size, 1 - size, 0) : (1 - size) / 2;
  const [x, y] = [start(width, (left + right) / 2), start(height, (top + bottom) / 2)];
  return {
    style: { "--at": `${percent(y)} ${percent(x)}`, "--w": percent(width), "--h": percent(height) },
    box: isPart(box) && [
      x + left * width,
      y + top * height,
      x + right * width,
      y + bottom * height,
    ],
  };
}
