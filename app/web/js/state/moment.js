// Where the open video rests.

import { setMoment } from "./navigation.js";
import { state } from "./store.js";

/** Times closer than this are one frame, at any usual rate. */
const SAME_FRAME = 0.008;

export const isSameMoment = (one, other) => Math.abs((one ?? 0) - (other ?? 0)) < SAME_FRAME;

/** The sampled frames as `{time}`; a still has at most one. */
export const sampledFrames = () =>
  (state.details?.id === state.route.picture && state.details?.frames) || [];

/** Null for a still, and for a video's cover until its time is known. */
export function momentOf(item, match) {
  if (item?.duration == null) return null;
  const time = state.route.time ?? match?.time ?? sampledFrames()[0]?.time;
  return time == null ? null : Math.min(time, item.duration);
}

/** A frame is sampled at each change of scene, so the last one up to `time` shows the same. */
export function frameNumberAt(time) {
  const isReached = (frame) => (frame.time ?? 0) < (time ?? 0) + SAME_FRAME;
  return Math.max(0, sampledFrames().findLastIndex(isReached));
}

/** Whether the frame on screen is the one that matched, as a still's always is. */
export const restsOn = (match, time) =>
  Boolean(match) && !state.moving && isSameMoment(match.time ?? sampledFrames()[0]?.time, time);

/** Goes to the sampled frame after (1) or before (-1) `time`. */
export function stepFrom(time, step) {
  const isBeyond = (frame) => (frame.time - time) * step >= SAME_FRAME;
  const next = sampledFrames()[step > 0 ? "find" : "findLast"](isBeyond);
  if (next) setMoment(next.time);
}
