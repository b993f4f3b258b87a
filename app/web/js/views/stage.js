// The picture in the large view, what is outlined on it, and the words that say what it offers.

import { preview, thumbnail } from "../api.js";
import { canTeach, inAudit } from "../state/facts.js";
import { frameNumberAt, isSameMoment, regionsAt, sampledFrames } from "../state/moment.js";
import { state, update } from "../state/store.js";
import { boxed, isPart } from "../ui/boxes.js";
import { image } from "../ui/controls.js";
import { cropper } from "../ui/crop.js";
import { $, h, render } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { canPlay, player, seekTo, stepper } from "./player.js";
import { matchOutline } from "./tiles.js";

const frame = $("#viewer-frame");
const touchOnly = matchMedia("(hover: none)");

export const setCropBox = (box) => update({ crop: { ...state.crop, box } });

/** Whether the frame on screen is the one that matched, as a still's always is. */
export const restsOn = (match, time) =>
  Boolean(match) && !state.moving && isSameMoment(match.time ?? sampledFrames()[0]?.time, time);

function layers(item, time) {
  const sampled = sampledFrames()[frameNumberAt(time)]?.time ?? time;
  const isVideo = item.duration != null;
  return [
    // The thumbnail is at hand while the preview loads, and is all there is of an unplugged drive.
    image(thumbnail(item, sampled)),
    isVideo && (canPlay(item) ? player(item) : stepper(item, time)),
    // Over a resting player too: this is the very frame that a box is cut from.
    !state.moving && image(preview(item, time), { alt: item.name }),
  ];
}

function overlays(match, time) {
  const { crop, pointed } = state;
  if (crop) return cropper(crop.box, setCropBox);
  const look = pointed?.drawing ? "drawing" : pointed && "pointing";
  return h(
    "div",
    { key: "surface", class: "surface", "data-doing": state.moving ? "playing" : look },
    restsOn(match, time) && !pointed?.drawing && matchOutline(match),
    !state.moving && boxed(pointed?.box, look),
  );
}

function hint(match, time) {
  const [click, drag] = touchOnly.matches ? ["Tap", "hold and drag"] : ["Click", "drag"];
  if (state.pointed?.drawing) return "Drag over the part you want";
  if (state.crop) {
    const keys = touchOnly.matches ? "" : ", or use the arrow keys and Shift";
    return `Drag over the part you want${keys}`;
  }
  if (state.moving) return "Pause to choose a part of the frame";
  const isBoxed = restsOn(match, time) && isPart(match.box);
  if (isBoxed && match.isOwn) {
    return `${match.isSaved ? "Marked right with your box" : "Saving your box"}; ${drag} to redraw it`;
  }
  const teach = isBoxed ? "redraw the box" : "mark a part right";
  const draw = `${drag} to ${canTeach() ? teach : "choose a part"}`;
  if (regionsAt(time).length) return `${click} an object to search for it, or ${draw}`;
  return draw[0].toUpperCase() + draw.slice(1);
}

/** `next` is the picture to fetch ahead, with the `time` at which it will open. */
export function drawStage({ item, match, time }, next) {
  frame.style.setProperty("--shape", item?.width ? item.width / item.height : 1);
  // Small pictures are enlarged only so far, or they would be all blur.
  frame.style.setProperty("--widest", `${item?.width ? Math.max(item.width * 2, 480) : 160}px`);
  frame.classList.toggle("video", item?.duration != null);
  const ahead = next?.width && preview(next, next.time);
  render(
    frame,
    item?.width ? [layers(item, time), overlays(match, time)] : icon(item ? "code" : "picture"),
    ahead && h("link", { key: ahead, rel: "prefetch", as: "image", href: ahead }),
  );
  seekTo(time);
  render($("#viewer-hint"), item?.width && !inAudit() && hint(match, time));
}

/** A video must not play on behind a closed view. */
export const clearStage = () => render(frame);
