// Choosing a part of a picture, with a pointer or with the arrow keys. No box means all of it.

import { clamp, inset } from "./boxes.js";
import { h } from "./dom.js";

const SMALLEST = 0.02;
const KEY_STEP = 0.025;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// Each handle names the edges of the corner opposite, which stays put.
const CORNERS = { nw: [2, 3], ne: [0, 3], sw: [2, 1], se: [0, 1] };

/** Where a pointer is in a rectangle of the screen, as fractions. */
export const pointIn = (area, { clientX, clientY }) => [
  clamp((clientX - area.left) / area.width, 0, 1),
  clamp((clientY - area.top) / area.height, 0, 1),
];

/** The box with these two corners, or null if it is too thin to mean anything. */
export function between([x0, y0], [x, y]) {
  if (Math.min(Math.abs(x - x0), Math.abs(y - y0)) < SMALLEST) return null;
  return [Math.min(x, x0), Math.min(y, y0), Math.max(x, x0), Math.max(y, y0)];
}

/** A layer to lie over the picture. */
export function cropper(box, setBox) {
  const onpointerdown = (event) => drag(event, box, setBox);
  return h("div", { key: "cropper", class: "cropper", onpointerdown }, box && outline(box));
}

function outline(box) {
  const handles = Object.keys(CORNERS).map((corner) => h("i", { class: corner }));
  return h("div", { class: "outline", style: { inset: inset(box) } }, handles);
}

export function cropByKey(event, given, setBox) {
  if (!ARROWS[event.key]) return;
  event.preventDefault();
  const [x, y] = ARROWS[event.key].map((direction) => direction * KEY_STEP);
  const box = given ?? [0.25, 0.25, 0.75, 0.75];
  const [left, top, right, bottom] = box;
  const resized = [clamp(right + x, left + SMALLEST, 1), clamp(bottom + y, top + SMALLEST, 1)];
  setBox(event.shiftKey ? [left, top, ...resized] : moved(box, x, y));
}

function drag(down, before, setBox) {
  down.preventDefault();
  const [layer, held] = [down.currentTarget, down.target.className];
  const area = layer.getBoundingClientRect();
  const at = (event) => pointIn(area, event);
  const [x0, y0] = CORNERS[held]?.map((edge) => before[edge]) ?? at(down);
  layer.setPointerCapture(down.pointerId);
  layer.onpointermove = (event) => {
    const [x, y] = at(event);
    const box = held === "outline" ? moved(before, x - x0, y - y0) : between([x0, y0], [x, y]);
    if (box) setBox(box);
  };
  layer.onpointerup = layer.onpointercancel = () => (layer.onpointermove = null);
}

function moved([left, top, right, bottom], x, y) {
  const [across, down] = [clamp(x, -left, 1 - right), clamp(y, -top, 1 - bottom)];
  return [left + across, top + down, right + across, bottom + down].map((edge) =>
    clamp(edge, 0, 1),
  );
}
