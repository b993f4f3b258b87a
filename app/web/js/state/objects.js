// The objects in the open picture: what the server found, with what the user has done since.
// They are asked for once, so that no guess changes between being looked at and being accepted.
// A `place` is a picture's `{id, time}`; an object is `{kind, box, polygons, time, mark_id}`.

import { Problem, call } from "../api.js";
import { isPart, isSameBox, isSameObject } from "./geometry.js";
import { canTeach, inReview, isOwnBox, openConcept } from "./facts.js";
import { isSameMoment, restsOn } from "./moment.js";
import { ownRounds } from "./outbox.js";
import { state, update, watch } from "./store.js";
import { canCorrect, changesMade, isMarkedWrong } from "./teaching.js";

// The first call waits for a model to be downloaded.
const PATIENT = { seconds: 1800, retries: false };

/** By place: the server's `{items, finished}` or a `problem`, and which changes it may reflect. */
let replies = new Map();
/** By place and box: the polygons of a box that the user gave. */
let traced = new Map();
let isAsking = false;

const keyOf = ({ id, time }, box = "") => `${id} ${time} ${box}`;
const changesTo = (id) =>
  changesMade().filter(({ ids, edit }) => edit?.id === id || ids?.includes(id));

export const canBox = () => canTeach() || canCorrect();
export const savedKeys = () => new Set(ownRounds(state.visit).map(({ change }) => change.key));

function sought() {
  if (state.round) return { session_id: state.round.id };
  return openConcept() && { concept_id: openConcept().id };
}

export async function askForObjects({ id, time }, way) {
  const reply = await call("POST", `/v1/images/${id}/objects`, { ...way, time }, PATIENT);
  if (reply.items.length) update({ rough: reply.rough });
  return reply;
}

/** `saved` is what `savedKeys` gave before the server was asked. */
export function noteObjects(place, reply, saved) {
  const seen = changesTo(place.id).map(({ key }) => key);
  replies.set(keyOf(place), { ...reply, saved, seen });
}

export const hasObjects = (place) => replies.has(keyOf(place));

export function forgetObjects() {
  [replies, traced] = [new Map(), new Map()];
  update();
}

/** None if it may hold something that has since been undone. */
function replyFor(place) {
  const [reply, keys] = [replies.get(keyOf(place)), changesTo(place.id).map(({ key }) => key)];
  return reply?.seen.every((key) => keys.includes(key)) ? reply : undefined;
}

/** Until the server has looked, and where it cannot: the marks at hand, and the result's box. */
function withoutReply({ id, time, match }, problem) {
  const isHere = (mark) => mark.image_id === id && isSameMoment(mark.time, time);
  const marks = state.round?.marks.filter((mark) => isOwnBox(mark) && isHere(mark)) ?? [];
  const items = marks.map((mark) => ({ box: mark.box, time: mark.time, mark_id: mark.id }));
  if (restsOn(match, time) && (match.isOwn ? !state.round : problem && !items.length)) {
    items.push({ box: match.box, time, kind: match.isOwn ? "own" : "guess" });
  }
  const saved = state.round ? savedKeys() : new Set();
  return { items: items.filter(({ box }) => isPart(box)), saved };
}

/** The user's boxes take the place of the guesses at the same objects. */
export const withBoxes = (items, added) => [
  ...items.filter(
    ({ kind, box }) =>
      !added.some((each) => (kind === "guess" ? isSameObject : isSameBox)(each.box, box)),
  ),
  ...added,
];

/** For a place with its `match`: `{items, finished, isAwaited, problem}`. */
export function objectsAt(place) {
  if (!sought()) return { items: [] };
  const reply = replyFor(place);
  const known = reply?.items ? reply : withoutReply(place, reply?.problem);
  const saved = savedKeys();
  let { finished } = known;
  let items = known.items.map((each) => ({ kind: each.mark_id ? "own" : "guess", ...each }));
  for (const { key, field, edit } of changesTo(place.id)) {
    if (known.saved.has(key)) continue;
    if (edit && isSameMoment(edit.time, place.time)) {
      const isKept = ({ box }) => !edit.removed.some((gone) => isSameBox(gone, box));
      const own = (each) => ({ ...each, kind: "own", time: edit.time, isUnsaved: !saved.has(key) });
      items = withBoxes(items.filter(isKept), edit.added.map(own));
    } else if (!edit && ["negatives", "forget"].includes(field)) {
      [items, finished] = [items.filter(({ kind }) => kind === "guess"), false];
    }
    finished ||= field === "finished";
  }
  const withPolygons = (each) => ({ polygons: traced.get(keyOf(place, each.box)), ...each });
  items = isMarkedWrong(place.id) ? [] : items.map(withPolygons);
  return { items, finished, isAwaited: !reply, problem: reply?.problem };
}

/** One request at a time: of pictures that are stepped through quickly, few are looked at. */
async function inTurn(place, way, use) {
  const [asked, saved] = [replies, savedKeys()];
  isAsking = true;
  try {
    const reply = await askForObjects(place, way).catch((problem) => {
      if (!(problem instanceof Problem)) throw problem;
      return { problem };
    });
    if (asked === replies) use(reply, saved);
  } finally {
    isAsking = false;
  }
  update();
}

const improved = new Set();

/**
 * Asks for whatever the open place lacks. In a review, the place that comes `next` is then outlined
 * again with all that the concept has been taught since it was saved.
 */
export function lookForObjects(place, next) {
  const isUndoing = state.outbox.some(({ kind }) => kind === "undo");
  if (isAsking || isUndoing || !sought()) return;
  const reply = replyFor(place);
  const bare = reply?.items && objectsAt(place).items.find(({ polygons }) => !polygons);
  if (!reply) inTurn(place, sought(), (found, saved) => noteObjects(place, found, saved));
  else if (bare) {
    const trace = ({ items }) => traced.set(keyOf(place, bare.box), items?.[0].polygons ?? []);
    inTurn(place, { box: bare.box }, trace);
  } else if (next && !improved.has(next.id) && !state.outbox.length && !openConcept().up_to_date) {
    improved.add(next.id);
    inTurn(next, sought(), (found, saved) => {
      if (found.items?.length && !state.review?.seen.has(next.id)) noteObjects(next, found, saved);
    });
  }
}

export function followObjects() {
  const startAfresh = () => {
    improved.clear();
    forgetObjects();
  };
  watch(startAfresh, () => [state.visit, inReview() || state.route.picture]);
  const tryAgain = () => {
    for (const [key, { problem }] of replies) if (problem?.isTemporary) replies.delete(key);
  };
  watch(tryAgain, () => [state.offline]);
}
