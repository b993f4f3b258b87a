// The large view of the picture that the URL names.

import { isPicked, togglePick } from "../state/audit.js";
import { deletePicture } from "../state/editing.js";
import { canTeach, inAudit } from "../state/facts.js";
import { momentOf, regionsAt, stepFrom } from "../state/moment.js";
import { closePicture, setMoment } from "../state/navigation.js";
import { findSimilar, searchByCrop } from "../state/searches.js";
import { state, update, watch } from "../state/store.js";
import {
  addCrop,
  canCorrect,
  canMarkRight,
  canUndo,
  matchOf,
  toggleVerdict,
  undo,
} from "../state/teaching.js";
import { WHOLE, boxAround, isPart } from "../ui/boxes.js";
import { button, onFirstClick } from "../ui/controls.js";
import { cropByKey } from "../ui/crop.js";
import { confirm } from "../ui/dialogs.js";
import { $, h, render } from "../ui/dom.js";
import { listenForGestures } from "../ui/gestures.js";
import { onShortcut } from "../ui/keys.js";
import { clock } from "../wording.js";
import { details } from "./details.js";
import { openAtMatch, sourceGrid } from "./grids.js";
import { canPlay, isPlaying, pause, togglePlay } from "./player.js";
import { clearStage, drawStage, restsOn, setCropBox } from "./stage.js";
import { markProperties } from "./tiles.js";

const dialog = $("#viewer");
const frame = $("#viewer-frame");

/** The picture on show, and where it was last seen in its grid (-1 if never). */
let shown = { id: undefined, index: -1 };

const list = () => sourceGrid().list;
const position = () => list().indexOf?.(shown.id) ?? -1;
const isOpen = () => Boolean(state.stats && !state.gate) && state.route.picture !== undefined;
const current = () =>
  (state.details?.id === shown.id && state.details.image) || list().at(position());

/** The picture, where it matches, and for a video the `time` at which it rests. */
function scene() {
  const item = current();
  const suggested = state.round?.suggestions.find(({ id }) => id === shown.id);
  const match = matchOf(list().at(position()) ?? suggested ?? shown);
  return { item, match, time: momentOf(item, match) };
}

function outlined() {
  const { match, time } = scene();
  return restsOn(match, time) && isPart(match.box) ? match.box : null;
}

const cropOf = (box) => ({ id: shown.id, box: box ?? WHOLE, time: scene().time });

/** A picture that has left its grid still has the neighbours that it left behind. */
function neighbour(step) {
  if (shown.index < 0) return undefined;
  return list().at(shown.index + (step > 0 && position() < 0 ? 0 : step));
}

const go = (step) => neighbour(step) && openAtMatch(neighbour(step));

/** Does what may take the picture out of its grid, then shows the one now in its place. */
async function carryOn(change, { deletes = false } = {}) {
  const { id } = shown;
  await change();
  if (state.route.picture !== id || position() >= 0 || (shown.index < 0 && !deletes)) return;
  const next = neighbour(1) ?? neighbour(-1);
  await (next ? openAtMatch(next) : closePicture());
}

function askToDelete({ id, name, paths, duration }) {
  confirm({
    title: `Delete this ${duration === null ? "picture" : "video"}?`,
    text: paths.length
      ? "It leaves the library and every search. Its file stays in your folder."
      : "It leaves the library and every search, and its stored file is erased for good.",
    verb: "Delete",
    danger: true,
    act: () => carryOn(() => deletePicture(id, name), { deletes: true }),
  });
}

/** The crop stays on screen until what it was for has worked. */
async function useCrop(use) {
  const { id } = shown;
  if (state.crop.working) return;
  update({ crop: { ...state.crop, working: true } });
  try {
    if ((await use(cropOf(state.crop.box))) && state.route.picture === id) closePicture();
  } finally {
    if (state.crop) update({ crop: { ...state.crop, working: false } });
  }
}

function startCrop(box = null) {
  pause();
  update({ crop: { box, working: false }, pointed: null });
  frame.focus();
}

function toggleCrop() {
  if (!state.crop) return startCrop();
  update({ crop: null });
  return frame.focus();
}

/** The keyboard's way to point at an object: each in turn, from the top left. */
function cropNextObject() {
  pause();
  const boxes = regionsAt(scene().time).toSorted((a, b) => a[1] - b[1] || a[0] - b[0]);
  startCrop(boxes[(boxes.indexOf(state.crop?.box) + 1) % boxes.length]);
}

function objectAt(point) {
  const regions = regionsAt(scene().time);
  return regions.length ? boxAround(regions, point) : undefined;
}

const gestures = {
  applies: ({ target }) => !state.crop && !target.closest("video, .stepper"),
  swipe: go,
  hover(point) {
    const box = (point && !state.moving && objectAt(point)) || undefined;
    if (box !== state.pointed?.box) update({ pointed: box ? { box } : null });
  },
  click(point) {
    if (state.moving) return pause();
    if (!objectAt(point)) return undefined;
    startCrop(objectAt(point));
    return useCrop(searchByCrop);
  },
  drawing(box) {
    pause();
    if (current()?.width && !inAudit()) update({ pointed: { box, drawing: true } });
  },
  drawn(box) {
    // Nothing is being drawn if another picture has come under the pointer meanwhile.
    const isWanted = box && state.pointed?.drawing;
    update({ pointed: null });
    if (isWanted) return canTeach() ? addCrop(cropOf(box), true) : startCrop(box);
    return undefined;
  },
};

/** For a video, that is the frame on screen. */
function findLikeThis() {
  pause();
  return scene().time === null ? findSimilar([shown.id]) : searchByCrop(cropOf(WHOLE));
}

function shortcuts() {
  const [{ id }, { crop }, { item, match, time }] = [shown, state, scene()];
  if (!item) return {};
  const canMarkWrong = canTeach() || (canCorrect() && !crop);
  const mark = (positive) => () =>
    crop ? useCrop((part) => addCrop(part, positive)) : carryOn(() => toggleVerdict(id, positive));
  const isVideo = item.duration != null && !crop;
  const isOffered = restsOn(match, time) && !match.isOwn && (isPart(match.box) || isVideo);
  const accept = () => addCrop({ id, box: match.box ?? WHOLE, time: match.time }, true);
  const seek = (act) => () => {
    pause();
    act(scene().time);
  };
  const playing = {
    p: isVideo && canPlay(item) && togglePlay,
    ",": isVideo && seek((now) => stepFrom(now, -1)),
    ".": isVideo && seek((now) => stepFrom(now, 1)),
  };
  if (inAudit()) return { ...playing, y: position() >= 0 && (() => togglePick(id)) };
  return {
    ...playing,
    y: (crop ? canTeach() : canMarkRight(id)) && mark(true),
    n: canMarkWrong && mark(false),
    b: canTeach() && !crop && isOffered && (() => carryOn(accept)),
    z: canMarkWrong && (() => (position() < 0 ? undo() : carryOn(undo))),
    s: () => (crop ? useCrop(searchByCrop) : findLikeThis()),
    c: item.width && toggleCrop,
    o: regionsAt(time).length && !crop?.working && cropNextObject,
    m: isVideo && match && !restsOn(match, time) && seek(() => setMoment(match.time)),
  };
}

function actions() {
  const [keys, { crop }, { match }] = [shortcuts(), state, scene()];
  const action = (key, label, symbol, properties) => {
    const all = { title: `${label} (${key.toUpperCase()})`, ...properties };
    return keys[key] && button(label, symbol, onFirstClick(keys[key]), all);
  };
  const cropping = (look) => ({ class: look, "aria-busy": crop.working });
  const onMatch = [
    action("p", ...(isPlaying() ? ["Pause", "pause"] : ["Play", "play"]), {
      class: "play",
      onclick: togglePlay,
    }),
    keys.m && action("m", `Match at ${clock(match.time ?? 0)}`, "clock"),
    action("b", isPart(match?.box) ? "Accept box" : "Accept frame", "accept", { class: "accept" }),
    !crop && !keys.m && match?.isLatest && canUndo() && action("z", "Undo", "undo"),
  ];
  const right = inAudit()
    ? { class: "right", "aria-pressed": isPicked(shown.id) }
    : markProperties(shown.id, true);
  const onPicture = [
    action("y", "Right", "check", crop ? cropping("right") : right),
    action("n", "Wrong", "cross", crop ? cropping("wrong") : markProperties(shown.id, false)),
    crop
      ? action("s", "Find this part", "search", cropping("primary"))
      : action("s", "Find similar", "search", { class: canTeach() ? "similar" : "primary" }),
    crop ? action("c", "Cancel", null) : action("c", "Crop", "crop"),
  ];
  return [h("div", { class: "on-match" }, onMatch), h("div", {}, onPicture)];
}

function drawViewer() {
  const grid = sourceGrid();
  if (!isOpen()) {
    if (!dialog.open) return;
    dialog.close();
    clearStage();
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
  drawStage(scene(), neighbour(1));
  render($("#viewer-name"), item?.name ?? "Picture");
  render(
    $("#viewer-facts"),
    state.details?.id === shown.id && details(list().at(position()), askToDelete),
  );
  render($("#viewer-actions"), actions());
  dialog.classList.toggle("cropping", Boolean(state.crop));
  dialog.classList.toggle(
    "two-rows",
    item?.duration != null || Boolean(canTeach() && state.stats.regions),
  );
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
  // A player that failed for want of the server gets another try.
  watch(
    () => state.offline || update({ unplayable: null }),
    () => [state.offline],
  );
  const giveUpGesture = listenForGestures(frame, gestures);
  // On the document, because a control that is hidden or replaced drops the focus to the body.
  document.addEventListener("keydown", (event) => {
    if (!dialog.open || $(".sheet[open]") || event.target.matches("input")) return;
    if (state.crop) cropByKey(event, state.crop.box ?? outlined(), setCropBox);
    // In the player, the arrows seek.
    const steps = !event.target.matches("video");
    const leave = state.crop ? toggleCrop : closePicture;
    onShortcut(event, {
      ...shortcuts(),
      Escape: state.pointed?.drawing ? giveUpGesture : leave,
      ArrowLeft: steps && (() => go(-1)),
      ArrowRight: steps && (() => go(1)),
    });
  });
}
