// Checking how complete a session is, by judging pictures that were drawn by chance.

import { Problem } from "../api.js";
import { AUDIT_SIZE, drawByChance } from "./listings.js";
import { busy } from "./messages.js";
import { navigate } from "./navigation.js";
import { allSaved, enqueue } from "./outbox.js";
import { state, update } from "./store.js";
import { recall, remember } from "./stored.js";

/** Draws, unless some are waiting. The screen itself only shows those, so Back draws nothing. */
export async function startAudit() {
  const { visit, route } = state;
  await busy(allSaved());
  if (!state.round?.audit_pending && !(await busy(drawByChance(route.id, AUDIT_SIZE))).length) {
    throw new Problem("Every picture has been judged, so none is left to draw.");
  }
  if (state.visit === visit) await navigate({ screen: "audit", id: route.id });
}

let picks = { key: null, ids: new Set() };

/** They are sent with the rest of their draw, and outlast a reload until then. */
function picked() {
  const key = `picked ${state.route.id}`;
  if (picks.key !== key) picks = { key, ids: new Set(recall(key)) };
  return picks.ids;
}

export const isPicked = (id) => picked().has(id);

export const pickedIds = () => state.listing?.ids?.filter(isPicked) ?? [];

export const isFinishing = () => state.outbox.some(({ session }) => session === state.route.id);

export function togglePick(id) {
  if (isFinishing()) return;
  const others = pickedIds().filter((each) => each !== id);
  picks.ids = new Set(isPicked(id) ? others : [...others, id]);
  remember(picks.key, [...picks.ids]);
  update();
}

/** In one round: right ones alone are no sample, and one Undo takes it all back. */
export function finishAudit() {
  const [{ id: session }, { ids }] = [state.route, state.listing];
  return isFinishing() || enqueue({ session, kind: "feedback", ids, right: pickedIds() });
}
