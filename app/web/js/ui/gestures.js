// Tells apart what a pointer does on a picture: hovering, clicking, drawing a box and swiping.
// A mouse draws by dragging. A finger that drags swipes or scrolls, so it must rest first to draw.

import { between, pointIn } from "./crop.js";

const STILL_PIXELS = 8;
const SWIPE_PIXELS = 60;
const HOLD_MS = 350;

/**
 * Listens on `node`, for as long as `applies(event)`. Points and boxes are in fractions of it.
 * `hover` gets a point or null; `drawing` the box so far, or null while it is too small; `drawn`
 * the last box, or null if it came to nothing; `swipe` 1 or -1. Returns a function that gives up
 * the gesture in progress.
 */
export function listenForGestures(node, { applies, hover, click, drawing, drawn, swipe }) {
  /** `{down, timer, moved, draws, box}` while a pointer is down. */
  let press = null;
  let mayClick = false;
  const at = (event) => pointIn(node.getBoundingClientRect(), event);

  function end(box = null) {
    const ended = press;
    press = null;
    clearTimeout(ended?.timer);
    return ended?.draws && drawn(box);
  }

  function startDrawing() {
    Object.assign(press, { draws: true, box: null });
    mayClick = false;
    node.setPointerCapture(press.down.pointerId);
    drawing(null);
  }

  node.addEventListener("pointerdown", (down) => {
    // A second finger makes it a pinch.
    end();
    mayClick = down.isPrimary && down.button === 0 && applies(down);
    if (!mayClick) return;
    press = { down, timer: down.pointerType !== "mouse" && setTimeout(startDrawing, HOLD_MS) };
  });

  node.addEventListener("pointermove", (event) => {
    if (!press) return hover(event.pointerType !== "touch" && applies(event) ? at(event) : null);
    const { down } = press;
    // It was let go outside, before it had begun to draw.
    if (!event.buttons) return end();
    if (Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > STILL_PIXELS) {
      mayClick = false;
      clearTimeout(press.timer);
      if (!press.draws && down.pointerType === "mouse") startDrawing();
    }
    return press.draws && drawing((press.box = between(at(down), at(event))));
  });

  node.addEventListener("pointerup", () => end(press?.box));
  node.addEventListener("pointercancel", () => end());
  node.addEventListener("pointerleave", () => hover(null));
  // The second click of a double click on a tile lands here.
  node.addEventListener("click", (event) => mayClick && event.detail === 1 && click(at(event)));
  node.addEventListener("contextmenu", (event) => press?.timer && event.preventDefault());

  // Touch events, because the browser cancels the pointer of a finger that may be scrolling.
  let touched = null;
  node.addEventListener("touchstart", (event) => {
    const isSwipe = event.touches.length === 1 && applies(event) && visualViewport.scale === 1;
    touched = isSwipe ? event.touches[0] : null;
  });
  const holdStill = (event) => {
    if (!press?.draws) return;
    touched = null;
    if (event.cancelable) event.preventDefault();
  };
  node.addEventListener("touchmove", holdStill, { passive: false });
  node.addEventListener("touchend", ({ changedTouches: [last] }) => {
    const across = touched ? last.clientX - touched.clientX : 0;
    return Math.abs(across) > SWIPE_PIXELS && swipe(across < 0 ? 1 : -1);
  });

  return () => end();
}
