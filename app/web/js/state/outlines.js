// Checking a concept's outlines in the large view, least sure first. What has been shown keeps its
// order, so that the user can go back; what is to come follows the server.

import { LARGEST_PAGE, Problem, call, get } from "../api.js";
import { inReview, openConcept } from "./facts.js";
import { toast } from "./messages.js";
import { isSameMoment } from "./moment.js";
import { closePicture, openPicture } from "./navigation.js";
import { hasObjects, noteObjects, savedKeys } from "./objects.js";
import { enqueue } from "./outbox.js";
import { state, update, watch } from "./store.js";
import { recall, remember } from "./stored.js";
import { changesMade } from "./teaching.js";

const AHEAD = 30;

const isJudgement = ({ field }) => ["finished", "negatives"].includes(field);

let isFetching = false;
let isBehind = false;

/** As a grid's list. */
export const reviewList = {
  at: (index) => state.review?.items[index],
  indexOf: (id) => state.review?.items.findIndex((item) => item.id === id) ?? -1,
};

/** Without an item, it shows the end. */
export const showInReview = (item) => openPicture(item?.id, item?.time);

/** The pictures that were shown and not judged. */
export function skippedCount() {
  const judged = new Set(
    changesMade()
      .filter(isJudgement)
      .flatMap(({ ids }) => ids),
  );
  return [...state.review.seen].filter((id) => !judged.has(id)).length;
}

export function restartReview() {
  update({ review: { ...state.review, items: [], seen: new Set(), counts: null } });
  return catchUp();
}

async function fetchUnseen({ concept, seen }) {
  const [path, saved, found] = [`/v1/concepts/${concept.id}/outlines`, savedKeys(), []];
  // The server still lists a picture whose judgement is on its way.
  const judged = state.outbox.filter(isJudgement).flatMap(({ ids }) => ids);
  const isNew = ({ image }) => !seen.has(image.id) && !judged.includes(image.id);
  for (
    let offset = 0, limit = AHEAD;
    ;
    offset += limit, limit = Math.min(4 * limit, LARGEST_PAGE)
  ) {
    const { items, ...counts } = await get(path, { offset, limit }, { seconds: 600 });
    if (counts.waiting && !counts.outlining) await call("POST", path);
    found.push(...items.filter(isNew));
    if (found.length >= AHEAD / 2 || offset + limit >= counts.total)
      return { found, counts, saved };
  }
}

function take({ found, counts, saved }) {
  const { items, seen } = state.review;
  // The next one has been fetched ahead, and so keeps its turn.
  const kept = items.slice(0, seen.size + 1);
  const coming = found.filter(({ image }) => !kept.some(({ id }) => id === image.id));
  const itemOf = ({ image, objects }) => {
    const item = { ...image, time: objects.at(-1)?.time ?? null };
    const shown = objects.filter(({ time }) => isSameMoment(time, item.time));
    if (!hasObjects(item)) noteObjects(item, { items: shown }, saved);
    return item;
  };
  update({ review: { ...state.review, items: [...kept, ...coming.map(itemOf)], counts } });
}

async function catchUp() {
  isBehind = true;
  if (isFetching) return;
  isFetching = true;
  try {
    while (isBehind && state.review) {
      isBehind = false;
      const { seen } = state.review;
      const reply = await fetchUnseen(state.review);
      if (state.review?.seen === seen) take(reply);
    }
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.isTemporary) return;
    toast(error.message, { trouble: true });
    closePicture();
  } finally {
    isFetching = false;
  }
}

/** Saving discards the concept's outlines, so it is done once, at the end. */
function startOrEnd() {
  const concept = state.review?.concept;
  if (concept && recall("reviewed") === concept.id) {
    remember("reviewed", null);
    enqueue({ session: concept.session_id, concept: concept.id, kind: "options", body: {} });
  }
  update({ review: inReview() ? { concept: openConcept(), items: [], seen: new Set() } : null });
}

function noteTeaching() {
  const isTeaching = state.outbox.some(({ kind }) => kind !== "options");
  if (state.review && isTeaching) remember("reviewed", state.review.concept.id);
}

/** Shows the first picture that is waiting, when none of the review's is open. */
function keepGoing() {
  if (!state.review) return;
  const [{ items, seen, counts }, { picture }] = [state.review, state.route];
  const index = reviewList.indexOf(picture);
  // After a reload, the open picture may be any of them.
  if (index > seen.size) items.splice(seen.size, 0, ...items.splice(index, 1));
  if (index >= 0) seen.add(picture);
  else if (items[seen.size] || (counts && picture !== undefined)) showInReview(items[seen.size]);
}

export function followReview() {
  watch(startOrEnd, () => [inReview() && state.visit]);
  watch(noteTeaching, () => [state.outbox]);
  watch(keepGoing);
  const causes = () => [state.jobs, state.concepts, state.ownRounds, state.offline];
  watch(catchUp, () => [state.review?.seen, state.route.picture, ...causes()]);
}
