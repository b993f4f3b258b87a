// Changes to sessions. They go one at a time and in order, and each is sent again, under its
// idempotency key, until the server has taken or refused it.

import { Problem, SECONDS, call, get, pause, uniqueKey, withQuery } from "../api.js";
import { counted } from "../wording.js";
import { inAudit, inSession, isOwnBox, wantsPartitions } from "./facts.js";
import { isSameBox } from "./geometry.js";
import { onThoseLeft, report } from "./gone.js";
import { PAGE } from "./listing.js";
import { isSameMoment } from "./moment.js";
import { reload } from "./results.js";
import { state, until, update } from "./store.js";
import { recall, remember } from "./stored.js";
import { sync } from "./sync.js";

const RETRY_MS = 1500;
const LONGEST_SECONDS = 600;
const SLOW_MS = 2000;

const callers = new Map();
let sending = false;
/** The reply to the last change, which may be ahead of the screen. */
let lastReply = null;

function setOutbox(outbox) {
  update({ outbox, stalled: outbox.length ? state.stalled : null });
  // They outlast a reload, except files, which cannot be stored.
  const storable = outbox.filter(({ body }) => !(body instanceof FormData));
  remember("outbox", storable);
}

/**
 * A change is `{session, kind, body}`, where `kind` is "feedback", "undo" or "options". A judgement
 * has `ids` too, the `field` of the body that they go in, and `dropsBoxes` if it takes back the boxes
 * given for them; or, in place of a `field`, those that are `right`, the rest being wrong. A change
 * of one picture's boxes has an `edit`, and its `dropsBoxes` lists those that it takes back. With a
 * `concept`, that is saved again afterwards. Options lead back to the top of the screen, unless the
 * change `keepsPlace`. Resolves, to whether it was saved, once the screen shows it.
 */
export function enqueue(change) {
  const key = uniqueKey();
  setOutbox([...state.outbox, { ...change, key, visit: state.visit }]);
  sendAll();
  return new Promise((resolve, reject) => callers.set(key, { resolve, reject }));
}

/** Takes a change out of the outbox, and tells whoever waits for it. */
export function settle(change, { saved = false, error } = {}) {
  const caller = callers.get(change.key);
  callers.delete(change.key);
  // Taken or refused, an Undo is not meant for the same round again.
  const undone = change.kind === "undo" && change.meant && ownRounds(change.visit).at(-1);
  if (undone) update({ ownRounds: state.ownRounds.filter((round) => round !== undone) });
  setOutbox(state.outbox.filter((each) => each !== change));
  if (!error) caller?.resolve(saved);
  else if (caller) caller.reject(error);
  else Promise.reject(error);
}

export function discardUnsaved() {
  for (const change of state.outbox) settle(change);
}

/** For what must not be done to a session that lacks some of its marks. */
export async function allSaved() {
  await until(() => !state.outbox.length || state.stalled?.failed || state.offline);
  if (state.outbox.length) throw new Problem("Some marks are not saved yet, so this must wait.");
}

async function sendAll() {
  if (sending) return;
  sending = true;
  while (state.outbox.length) await deliver(state.outbox[0]);
  sending = false;
}

async function deliver(change) {
  const isWanted = () => state.outbox.includes(change);
  const slow = setTimeout(() => {
    if (isWanted() && !state.stalled) update({ stalled: { failed: false } });
  }, SLOW_MS);
  // A large collection may honestly need longer, so each attempt waits twice as long.
  for (let seconds = SECONDS; isWanted(); seconds = Math.min(2 * seconds, LONGEST_SECONDS)) {
    if (state.gate) await until(() => !state.gate);
    try {
      await send(change, seconds);
      if (isWanted()) noteRound(change, lastReply);
      update({ stalled: null });
      settle(change, { saved: true });
    } catch (error) {
      if (!error.isTemporary) refuse(change, error);
      else if (isWanted()) {
        update({ stalled: { failed: true, reason: error.message } });
        await pause(RETRY_MS);
      }
    }
  }
  clearTimeout(slow);
}

function refuse(change, error) {
  // An Undo that was meant for this change would now take back an earlier one.
  const isRound = ({ session, kind }) => session === change.session && kind !== "options";
  const next = state.outbox.slice(1).find(isRound);
  if (change.kind === "feedback" && next?.kind === "undo") settle(next);
  update({ stalled: null });
  settle(change, { error });
}

/** The latest that this tab knows of the session, if it is open. */
function knownRound(session) {
  const isAhead = lastReply?.id === session && lastReply.version > state.round?.version;
  return state.round?.id === session && (isAhead ? lastReply : state.round);
}

export const ownRounds = (visit) => state.ownRounds.filter((round) => round.visit === visit);

/** Notes what Undo can take back, once the server has taken a change. */
function noteRound({ body, ...change }, { marks, round }) {
  const { kind, visit, ids, field } = change;
  const isMarking = body?.crops || body instanceof FormData || (ids && field !== "forget");
  const isOwn = (mark) => (ids ? ids.includes(mark.image_id) : mark.round === round);
  const mark = isMarking ? marks.findLast(isOwn)?.id : undefined;
  if (kind === "feedback") update({ ownRounds: [...state.ownRounds, { visit, change, mark }] });
}

/**
 * Others may have marked meanwhile, so Undo names the round that it means: the last that was given
 * on this screen, or else the last of the session, provided that the screen shows it.
 */
function nameUndoneRound(change) {
  const { mark } = ownRounds(change.visit).at(-1) ?? {};
  const isLast = lastReply?.id === change.session;
  const { version } = knownRound(change.session) || (isLast ? lastReply : {});
  if (mark === undefined && version === undefined) throw new Problem("Nothing was undone.");
  change.meant = mark === undefined ? { version } : { mark };
  setOutbox([...state.outbox]);
}

/**
 * A box has no id until the server has it, so this waits for the change's turn. It is done once:
 * under one idempotency key, every attempt must be the same request.
 */
async function nameDroppedBoxes(change, seconds) {
  const { session } = change;
  const { marks } =
    knownRound(session) || (await get(`/v1/sessions/${session}`, { limit: 1 }, { seconds }));
  const { edit, dropsBoxes } = change;
  const ids = new Set(edit ? [edit.id] : change.ids);
  const isNamed = (mark) => (each) =>
    isSameBox(each.box, mark.box) && isSameMoment(each.time, mark.time);
  const isDropped = (mark) => ids.has(mark.image_id) && (!edit || dropsBoxes.some(isNamed(mark)));
  const listed = marks.filter((mark) => isOwnBox(mark) && isDropped(mark)).map(({ id }) => id);
  const known = edit ? dropsBoxes.flatMap(({ mark_id }) => mark_id ?? []) : [];
  change.body = { ...change.body, forget_marks: [...new Set([...listed, ...known])] };
  change.dropsBoxes = false;
  setOutbox([...state.outbox]);
}

async function send(change, seconds) {
  if (change.dropsBoxes) await nameDroppedBoxes(change, seconds);
  if (change.kind === "undo" && !change.meant) nameUndoneRound(change);
  // It may have been discarded meanwhile.
  if (!state.outbox.includes(change)) return;
  const { session, kind, concept, ids = [] } = change;
  const sent = await onThoseLeft(ids, (left) => request(change, left, seconds));
  lastReply = sent.reply;
  if (concept) await saveAgain(concept, sent.gone, seconds);
  else {
    report(sent.gone && `Marked ${counted(sent.ids.length, "picture")}`, sent.gone);
    if (state.route.id !== session) return;
    if (inAudit()) await reload({ fromTop: true });
    else if (inSession()) {
      await reload({ round: sent.reply, fromTop: kind === "options" && !change.keepsPlace });
    }
  }
}

/** The field of the request in which a change judges this picture. */
export const fieldOf = ({ field, right }, id) =>
  field ?? (right.includes(id) ? "positives" : "negatives");

async function request(change, ids, seconds) {
  const askedExact = wantsPartitions(change.session) ? false : undefined;
  return { ...(await callFor(change, ids, askedExact, seconds)), askedExact };
}

function callFor(change, ids, exact, seconds) {
  const { session, kind, key, body } = change;
  const path = (end, query) => withQuery(`/v1/sessions/${session}${end}`, { ...query, exact });
  const options = { seconds, retries: false };
  if (kind === "options") return call("PATCH", path(""), { ...body, limit: PAGE }, options);
  // With fewer pictures it is another request.
  options.key = `${key}-${ids.length}`;
  if (kind === "undo") {
    return call("POST", path("/undo", { limit: PAGE, ...change.meant }), undefined, options);
  }
  if (body instanceof FormData) return call("POST", path("/feedback/upload"), body, options);
  const fields = { ...body, ...Object.groupBy(ids, (id) => fieldOf(change, id)), limit: PAGE };
  return call("POST", path("/feedback"), fields, options);
}

async function saveAgain(id, gone, seconds) {
  // Its name as it is now: under an old one, saving would make a second concept.
  const { name, session_id } = await call("GET", `/v1/concepts/${id}`);
  const saved = await call("POST", "/v1/concepts", { name, session_id }, { seconds });
  await sync();
  report(`Saved “${name}” with ${counted(saved.images, "picture")}`, gone);
}

export function resumeOutbox() {
  setOutbox(recall("outbox") ?? []);
  sendAll();
}
