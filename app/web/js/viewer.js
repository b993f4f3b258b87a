// The large view of one picture.

import { thumbnail } from "./api.js";
import { Cropper } from "./crop.js";
import { showDetails } from "./details.js";
import { $, button, el, fill, icon, onShortcut, refill } from "./dom.js";
import { busy, findSimilar, search } from "./searches.js";
import { state } from "./state.js";

const WHOLE = [0, 0, 1, 1];
const dialog = $("#viewer");
const frame = $("#viewer-frame");
const preview = (id) => `/v1/images/${id}/preview`;
let item, grid, cropper;
let shortcuts = {};

/** With a `from` grid, the arrows step through its pictures. */
export function openViewer(shown, from) {
  [item, grid, cropper] = [shown, from, null];
  if (!dialog.open) dialog.showModal();
  showPicture();
  showActions();
  return showDetails(item, () => carryOn(() => state.view.forget([shown.id])));
}

const position = () => grid?.items.findIndex(({ id }) => id === item.id) ?? -1;
const neighbour = (step) => (position() < 0 ? undefined : grid.items[position() + step]);

async function go(step) {
  if (!neighbour(step)) return;
  await openViewer(neighbour(step), grid);
  if (neighbour(20)) return;
  await state.view.more();
  showActions();
}

/** Does what may take the picture out of the grid, then shows the one now in its place. */
async function carryOn(change, { leaves = true } = {}) {
  const [from, before] = [position(), item];
  await change();
  if (!dialog.open || item !== before) return;
  if (position() >= 0 || (from < 0 && !leaves)) return showActions();
  const next = from >= 0 && (grid.items[from] ?? grid.items.at(-1));
  return next ? openViewer(next, grid) : dialog.close();
}

function showPicture() {
  frame.style.setProperty("--shape", item.width ? item.width / item.height : 1);
  // Small pictures are enlarged only so far, or they would be all blur.
  frame.style.setProperty("--widest", `${item.width ? Math.max(item.width * 2, 480) : 160}px`);
  if (!item.width) return fill(frame, icon("code"));
  const sharp = el("img", { src: preview(item.id), alt: item.name, draggable: false });
  // The thumbnail is at hand while the preview loads, and is all there is of an unplugged drive.
  sharp.onerror = () => sharp.remove();
  sharp.onload = () => neighbour(1)?.width && el("img", { src: preview(neighbour(1).id) });
  return fill(frame, el("img", { src: thumbnail(item.id), alt: "", draggable: false }), sharp);
}

function toggleCrop() {
  cropper?.layer.remove();
  cropper = cropper ? null : new Cropper(frame);
  showActions();
  frame.focus();
}

function showActions() {
  const { view } = state;
  const crops = (positive) => ({ crops: [{ id: item.id, box: cropper.box ?? WHOLE, positive }] });
  const mark = (positive) => () => {
    if (!cropper) return carryOn(() => view.toggleVerdict(item.id, positive), { leaves: false });
    dialog.close();
    return busy(view.feedback(crops(positive)));
  };
  const similar = () => {
    dialog.close();
    return cropper ? search(crops(true)) : findSimilar([item.id]);
  };
  shortcuts = {
    ...(view.round && { y: mark(true), n: mark(false), z: () => carryOn(() => view.undo()) }),
    ...(item.width && { c: toggleCrop }),
    s: similar,
  };
  const action = (key, label, symbol, properties) => {
    const all = { title: `${label} (${key.toUpperCase()})`, ...properties };
    return shortcuts[key] && button(label, symbol, (e) => e.detail > 1 || shortcuts[key](), all);
  };
  const pressed = (verdict) => !cropper && view.verdict?.(item.id) === verdict;
  refill(
    $("#viewer-actions"),
    action("y", "Right", "check", { className: "right", "aria-pressed": pressed(true) }),
    action("n", "Wrong", "cross", { className: "wrong", "aria-pressed": pressed(false) }),
    action("s", cropper ? "Find this part" : "Find similar", "search", {
      className: view.round && !cropper ? "" : "primary",
    }),
    action("c", cropper ? "Cancel" : "Crop", cropper ? null : "crop"),
  );
  $("#viewer-hint").hidden = !cropper;
  $("#viewer-previous").hidden = Boolean(cropper) || !neighbour(-1);
  $("#viewer-next").hidden = Boolean(cropper) || !neighbour(1);
}

export function setUpViewer() {
  $("#viewer-close").onclick = () => dialog.close();
  $("#viewer-previous").onclick = () => go(-1);
  $("#viewer-next").onclick = () => go(1);
  // On the document, because a control that is hidden or replaced drops the focus to the body.
  document.addEventListener("keydown", (event) => {
    if (!dialog.open || $(".sheet[open]") || event.target.matches("input")) return;
    cropper?.onKey(event);
    onShortcut(event, {
      ...shortcuts,
      ...(cropper && { Escape: toggleCrop }),
      ArrowLeft: () => go(-1),
      ArrowRight: () => go(1),
    });
  });
  dialog.addEventListener("close", () => {
    if (position() >= 0 && !dialog.open) grid.focus(position());
  });
  let touched = null;
  frame.addEventListener("touchstart", ({ touches }) => {
    touched = touches.length === 1 && !cropper && visualViewport.scale === 1 ? touches[0] : null;
  });
  frame.addEventListener("touchend", ({ changedTouches: [end] }) => {
    const swipe = touched ? end.clientX - touched.clientX : 0;
    return Math.abs(swipe) > 60 && go(swipe < 0 ? 1 : -1);
  });
}
