// What the user tells a session. On a concept's page, a mark goes to the concept's session.

import { MOST_EXAMPLES, Problem } from "../api.js";
import { number } from "../wording.js";
import { FILTERED } from "./address.js";
import { canTeach, canWrite, inSession, isOwnBox, openConcept } from "./facts.js";
import { PAGE } from "./listing.js";
import { navigate } from "./navigation.js";
import { enqueue, fieldOf, ownRounds, settle } from "./outbox.js";
import { clearSelection } from "./selection.js";
import { state } from "./store.js";

const VERDICTS = { positives: true, negatives: false, forget: undefined };

const sessionId = () => state.round?.id ?? openConcept()?.session_id;
const unsaved = () => state.outbox.filter(({ session }) => session === sessionId());
const send = (change) => enqueue({ session: sessionId(), concept: openConcept()?.id, ...change });
const feedback = (body) => send({ kind: "feedback", body });

export const canCorrect = () => Boolean(openConcept()) && canWrite();

/** A concept's own pictures are right already. */
export const canMarkRight = (id) =>
  canTeach() || (canCorrect() && Boolean(state.listing?.doubts?.some((each) => each.id === id)));

let verdicts = { of: [], byId: null };

function collectVerdicts() {
  const marks = state.round?.marks ?? [];
  const byId = new Map();
  for (const { whole, image_id, positive } of marks) {
    if (whole) byId.set(image_id, { positive, isSaved: true });
  }
  for (const { image_id, box, time, round } of marks.filter(isOwnBox)) {
    if (byId.get(image_id)?.positive === false) continue;
    const isLatest = round === state.round.round && !unsaved().length;
    byId.set(image_id, { positive: true, isSaved: true, own: { box, time, isLatest } });
  }
  for (const change of unsaved()) {
    const { ids = [], body } = change;
    const own = body?.crops && { ...body.crops[0], isLatest: change === unsaved().at(-1) };
    for (const id of ids)
      byId.set(id, { positive: own ? true : VERDICTS[fieldOf(change, id)], isSaved: false, own });
  }
  return byId;
}

/** `{positive, isSaved, own}` for a picture that is judged, or on its way to being so. */
export function verdict(id) {
  const of = [state.round, state.outbox, sessionId()];
  if (of.some((value, position) => value !== verdicts.of[position])) {
    verdicts = { of, byId: collectVerdicts() };
  }
  return verdicts.byId?.get(id);
}

/** Where and when a picture matches, by the user's word or else the server's. */
export function matchOf({ id, box, time, isOwn = false }) {
  const { own, isSaved } = verdict(id) ?? {};
  if (own) return { ...own, isOwn: true, isSaved };
  return box || time != null ? { box, time, isOwn, isSaved: true } : null;
}

export function requireFewExamples(ids) {
  if (ids.length <= MOST_EXAMPLES) return;
  throw new Problem(`At most ${number(MOST_EXAMPLES)} pictures can be used as examples at once.`);
}

const judge = (ids, field) =>
  send({ kind: "feedback", ids, field, dropsBoxes: field !== "positives" });

/** Gives the verdict, or withdraws it if it has been given. */
export async function toggleVerdict(id, positive) {
  const given = verdict(id);
  if (given?.positive !== positive) await judge([id], positive ? "positives" : "negatives");
  else if (given.isSaved) await judge([id], "forget");
}

export async function judgeSelection(positive) {
  const ids = [...state.selected];
  requireFewExamples(ids);
  clearSelection();
  await judge(ids, positive ? "positives" : "negatives");
}

/** `crop` is `{id, box, time}`. A right one replaces the picture's mark and its earlier box. */
export function addCrop(crop, positive) {
  const body = { crops: [{ ...crop, positive }] };
  if (!positive) return feedback(body);
  return send({ kind: "feedback", body, ids: [crop.id], field: "forget", dropsBoxes: true });
}

export function examplesForm(files, positive, box) {
  const form = new FormData();
  for (const file of files) form.append(positive ? "positives" : "negatives", file);
  if (box) form.append("boxes", JSON.stringify([box]));
  form.append("limit", PAGE);
  return form;
}

export const addFiles = (files, positive, box) => feedback(examplesForm(files, positive, box));

export const isBeingRemoved = (mark) =>
  unsaved().some(({ body }) => body?.forget_marks?.includes(mark.id));

export const removeExample = (mark) =>
  isBeingRemoved(mark) || feedback({ forget_marks: [mark.id] });

/** A field of the open session, as it will be once every change is saved. */
const latest = (name) =>
  (unsaved().findLast(({ body }) => body?.[name] !== undefined)?.body ?? state.round)[name];

/** `name` is "text" or "without". */
export const setWords = (name, words) =>
  words !== (latest(name) ?? "") && feedback({ [name]: words || null });

/** The words for what the examples share, less those that the search has or avoids. */
export function unusedWords() {
  const spaced = (words) => ` ${words.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ")} `;
  const used = spaced([latest("text"), latest("without")].join(" "));
  return state.round.looks_like.filter((word) => !used.includes(spaced(word)));
}

export const addWord = (word) => setWords("text", [latest("text"), word].join(" ").trim());

export const minProbability = () => latest("min_probability");

/** A drag gives many values. One is on its way at a time, and only the last waits behind it. */
export function setMinProbability(min_probability) {
  const last = unsaved().at(-1);
  if (last?.body?.min_probability && last !== state.outbox[0]) settle(last);
  return send({ kind: "options", body: { min_probability }, keepsPlace: true });
}

export function setOptions(body) {
  clearSelection();
  return send({ kind: "options", body });
}

export function setFilter(filter) {
  const screen = FILTERED.includes(state.route.screen) ? state.route.screen : "library";
  return inSession()
    ? setOptions({ filter })
    : navigate({ screen, filter, sort: state.route.sort });
}

export const setShow = (show) => navigate({ ...state.route, show }, { replace: true });

export function canUndo() {
  const steps = unsaved().map(({ kind }) => ({ feedback: 1, undo: -1, options: 0 })[kind]);
  const saved = canTeach() ? state.round.round : ownRounds(state.visit).length;
  return steps.reduce((sum, step) => sum + step, saved) > 0;
}

export async function undo() {
  if (!canUndo()) return;
  const last = unsaved().at(-1);
  // Only the first in the outbox can have reached the server.
  if (last?.kind === "feedback" && last !== state.outbox[0]) return settle(last);
  await send({ kind: "undo" });
}
