// The large view of the picture that the URL names.

import { preview, thumbnail } from "../api.js";
import { deletePictures } from "../state/editing.js";
import { canTeach } from "../state/facts.js";
import { closePicture, openPicture } from "../state/navigation.js";
import { findSimilar, searchByCrop } from "../state/searches.js";
import { state, update, watch } from "../state/store.js";
import { addCrop, canCorrect, toggleVerdict, undo } from "../state/teaching.js";
import { button, image, onFirstClick } from "../ui/controls.js";
import { cropByKey, cropper } from "../ui/crop.js";
import { confirm } from "../ui/dialogs.js";
import { $, h, render } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { onShortcut } from "../ui/keys.js";
import { details } from "./details.js";
import { sourceGrid } from "./grids.js";
import { markProperties } from "./tiles.js";

const WHOLE = [0, 0, 1, 1];
const SWIPE = 60;
const dialog = $("#viewer");
const frame = $("#viewer-frame");

/** The picture on show, and where it was last seen in its grid (-1 if never). */
let shown = { id: undefined, index: -1 };

const list = () => sourceGrid().list;
const position = () => list().indexOf?.(shown.id) ?? -1;
const isOpen = () => Boolean(state.stats && !state.gate) && state.route.picture !== undefined;
const current = () =>
  (state.details?.id === shown.id && state.details.image) || list().at(position());
const setBox = (box) => update({ crop: { ...state.crop, box } });

/** A picture that has left its grid still has the neighbours that it left behind. */
function neighbour(step) {
  if (shown.index < 0) return undefined;
  return list().at(shown.index + (step > 0 && position() < 0 ? 0 : step));
}

const go = (step) => neighbour(step) && openPicture(neighbour(step).id);

/** Does what may take the picture out of its grid, then shows the one now in its place. */
async function carryOn(change, { deletes = false } = {}) {
  const { id } = shown;
  await change();
  if (state.route.picture !== id || position() >= 0 || (shown.index < 0 && !deletes)) return;
  const next = neighbour(1) ?? neighbour(-1);
  await (next ? openPicture(next.id) : closePicture());
}

function askToDelete({ id, name, paths }) {
  confirm({
    title: "Delete this picture?",
    text: paths.length
      ? "It leaves the library and every search. Its file stays in your folder."
      : "It leaves the library and every search, and its stored file is erased for good.",
    verb: "Delete",
    danger: true,
    act: () => carryOn(() => deletePictures([id], name), { deletes: true }),
  });
}

/** The crop stays on screen until what it was for has worked. */
async function useCrop(use) {
  const { id } = shown;
  if (state.crop.working) return;
  update({ crop: { ...state.crop, working: true } });
  try {
    if ((await use(id, state.crop.box ?? WHOLE)) && state.route.picture === id) closePicture();
  } finally {
    if (state.crop) update({ crop: { ...state.crop, working: false } });
  }
}

function toggleCrop() {
  update({ crop: state.crop ? null : { box: null, working: false } });
  frame.focus();
}

function shortcuts() {
  const [{ id }, { crop }] = [shown, state];
  if (!current()) return {};
  const canMarkWrong = canTeach() || (canCorrect() && !crop);
  const mark = (positive) => () =>
    crop
      ? useCrop((_, box) => addCrop(id, box, positive))
      : carryOn(() => toggleVerdict(id, positive));
  return {
    y: canTeach() && mark(true),
    n: canMarkWrong && mark(false),
    z: canMarkWrong && (() => carryOn(undo)),
    s: () => (crop ? useCrop(searchByCrop) : findSimilar([id])),
    c: current().width && toggleCrop,
  };
}

function actions() {
  const [keys, { crop }] = [shortcuts(), state];
  const action = (key, label, symbol, properties) => {
    const all = { title: `${label} (${key.toUpperCase()})`, ...properties };
    return keys[key] && button(label, symbol, onFirstClick(keys[key]), all);
  };
  const cropping = (look) => ({ class: look, "aria-busy": crop.working });
  return [
    action("y", "Right", "check", crop ? cropping("right") : markProperties(shown.id, true)),
    action("n", "Wrong", "cross", crop ? cropping("wrong") : markProperties(shown.id, false)),
    crop
      ? action("s", "Find this part", "search", cropping("primary"))
      : action("s", "Find similar", "search", { class: canTeach() ? "similar" : "primary" }),
    crop ? action("c", "Cancel", null) : action("c", "Crop", "crop"),
  ];
}

function drawPicture(item) {
  frame.style.setProperty("--shape", item?.width ? item.width / item.height : 1);
  // Small pictures are enlarged only so far, or they would be all blur.
  frame.style.setProperty("--widest", `${item?.width ? Math.max(item.width * 2, 480) : 160}px`);
  const next = neighbour(1);
  render(
    frame,
    // The thumbnail is at hand while the preview loads, and is all there is of an unplugged drive.
    item?.width
      ? [image(thumbnail(item)), image(preview(item), { alt: item.name })]
      : icon(item ? "code" : "picture"),
    next?.width && h("link", { key: next.id, rel: "prefetch", as: "image", href: preview(next) }),
    state.crop && cropper(state.crop.box, setBox),
  );
}

function drawViewer() {
  const grid = sourceGrid();
  if (!isOpen()) {
    if (!dialog.open) return;
    dialog.close();
    if (shown.index >= 0) grid.focus(position() < 0 ? shown.index : position());
    shown = { id: undefined, index: -1 };
    return;
  }
  const before = shown;
  if (state.route.picture !== shown.id) shown = { id: state.route.picture, index: -1 };
  if (position() >= 0) shown = { ...shown, index: position() };
  // The grid follows along behind, and so loads the pictures that come next.
  if (shown.index >= 0 && (shown.id !== before.id || before.index < 0)) grid.reveal(shown.index);
  if (!dialog.open) dialog.showModal();
  const item = current();
  drawPicture(item);
  render($("#viewer-name"), item?.name ?? "Picture");
  render(
    $("#viewer-facts"),
    state.details?.id === shown.id && details(list().at(position()), askToDelete),
  );
  render($("#viewer-actions"), actions());
  dialog.classList.toggle("cropping", Boolean(state.crop));
  $("#viewer-previous").hidden = !neighbour(-1);
  $("#viewer-next").hidden = !neighbour(1);
}

export function setUpViewer() {
  watch(drawViewer);
  $("#viewer-close").onclick = closePicture;
  $("#viewer-previous").onclick = () => go(-1);
  $("#viewer-next").onclick = () => go(1);
  // The browser closes it too, as for a phone's back gesture, and does not always ask first.
  dialog.addEventListener("cancel", closePicture);
  dialog.addEventListener("close", () => isOpen() && !dialog.open && closePicture());
  // On the document, because a control that is hidden or replaced drops the focus to the body.
  document.addEventListener("keydown", (event) => {
    if (!dialog.open || $(".sheet[open]") || event.target.matches("input")) return;
    if (state.crop) cropByKey(event, state.crop.box, setBox);
    onShortcut(event, {
      ...shortcuts(),
      Escape: state.crop ? toggleCrop : closePicture,
      ArrowLeft: () => go(-1),
      ArrowRight: () => go(1),
    });
  });
  let touched = null;
  frame.addEventListener("touchstart", ({ touches }) => {
    const isSwipe = touches.length === 1 && !state.crop && visualViewport.scale === 1;
    touched = isSwipe ? touches[0] : null;
  });
  frame.addEventListener("touchend", ({ changedTouches: [end] }) => {
    const swipe = touched ? end.clientX - touched.clientX : 0;
    return Math.abs(swipe) > SWIPE && go(swipe < 0 ? 1 : -1);
  });
}
