// Keeps `state.details` true to the open picture.

import { Problem, get } from "../api.js";
import { state, update, watch } from "./store.js";

let latest = null;

export async function loadDetails() {
  const id = state.route.picture;
  const request = (latest = id === undefined ? null : get(`/v1/images/${id}`));
  if (id !== state.details?.id) update({ details: request && { id } });
  if (!request) return;
  try {
    const image = await request;
    if (request === latest) update({ details: { id, image } });
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    // What is on screen stays through an outage, and with it a half-typed tag.
    const image = problem.isTemporary ? state.details?.image : undefined;
    if (request === latest) update({ details: { id, image, problem } });
  }
}

export function followPicture() {
  watch(
    () => state.stats && loadDetails(),
    () => [state.route.picture, state.stats === null],
  );
}
