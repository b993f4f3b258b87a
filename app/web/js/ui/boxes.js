// Parts of a picture. A box is [left, top, right, bottom] as fractions of the picture.

import { classes, h } from "./dom.js";

export const WHOLE = [0, 0, 1, 1];
// A square cut from anything longer would show too little of it.
const LONGEST_FILLED = 2.2;
const REACH = 0.1;

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const percent = (share) => `${share * 100}%`;
const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);

export const isPart = (box) => Boolean(box) && area(box) < 1;

export const inset = ([left, top, right, bottom]) =>
  [top, 1 - right, 1 - bottom, left].map(percent).join(" ");

/** A line round a part of whatever holds it. `looks` are classes. */
export const boxed = (box, ...looks) =>
  isPart(box) && h("span", { class: classes("box", ...looks), style: { inset: inset(box) } });

/**
 * Of the boxes round a point, the one centred nearest to it. Boxes leave gaps, and a point in one
 * gets a box of its own.
 */
export function boxAround(boxes, [x, y]) {
  const holds = ([left, top, right, bottom]) => left <= x && x <= right && top <= y && y <= bottom;
  const offCentre = ([left, top, right, bottom]) =>
    Math.hypot(x - (left + right) / 2, y - (top + bottom) / 2);
  const [nearest] = boxes.filter(holds).sort((a, b) => offCentre(a) - offCentre(b));
  const edges = [x - REACH, y - REACH, x + REACH, y + REACH];
  return nearest ?? edges.map((edge) => clamp(edge, 0, 1));
}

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
