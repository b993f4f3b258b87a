// Keeps `state.listing` true to the route and to the server.

import { Problem } from "../api.js";
import { inAudit, inSession } from "./facts.js";
import { areAlike } from "./filter.js";
import { PAGE } from "./listing.js";
import { listingFor } from "./listings.js";
import { busy } from "./messages.js";
import { navigate, recallPlace, rememberPlace } from "./navigation.js";
import { state, update, watch } from "./store.js";

const NOTHING = { pictures: false, oldestId: Infinity, concepts: false, sessions: false };
const ANYTHING = { pictures: true, oldestId: 0, concepts: true, sessions: true };

/** What has changed on the server that the listing has not caught up with. */
let backlog = null;
/** The latest load. An earlier one that ends after it began is thrown away. */
let loading = null;
let catchingUp = Promise.resolve();
let filling = null;
let failedSpan = null;

/**
 * Loads the rows in view, and then shows them all at once. `hold` keeps to the pictures on screen,
 * `round` is a first page that is at hand, `fromTop` gives up the place, and `exact` overrides a
 * session's own option.
 */
export function reload({ hold = false, round = null, fromTop = false, exact } = {}) {
  const { route, visit, listing: shown } = state;
  const isLatest = () => loading === attempt && state.visit === visit;
  const loadAll = async () => {
    const found = await load(route, hold ? shown : null, round, fromTop, exact);
    return { ...found, departed: await departedFrom(found.listing, shown) };
  };
  const attempt = loadAll().then(
    ({ listing, anchor, moved, departed }) => {
      if (!isLatest()) return;
      // Nothing stays selected that the screen no longer holds.
      const selected = new Set([...state.selected].filter((id) => !departed.has(id)));
      if (selected.size < state.selected.size) update({ selected });
      // How the grid is to get from the last listing to this one.
      listing.entrance = shown && !fromTop ? { moved, ranked: !hold } : { anchor };
      update({ listing, round: listing.round ?? null, failure: null, gap: null });
      if (!hold) update({ arrivals: false });
    },
    (error) => {
      if (!(error instanceof Problem)) throw error;
      if (!isLatest()) return undefined;
      // The server no longer has that ranking.
      if (hold && error.status === 409) return reload();
      if (!shown || !error.isTemporary) {
        update({ selected: new Set() });
        return update({ listing: null, round: null, failure: error, gap: null, arrivals: false });
      }
      noteChanges({ ...ANYTHING, revision: Infinity });
      return update({ gap: error, round: round ?? state.round });
    },
  );
  return (loading = attempt);
}

async function load(route, held, round, fromTop, exact) {
  const recalled = recallPlace();
  const listing = listingFor(route, held, exact ?? round?.askedExact);
  if (round) listing.begin(round);
  await listing.load(0, PAGE);
  const place = !fromTop && (recalled ?? placeOfYear(listing, route.year));
  if (!place) return { listing, anchor: null, moved: 0 };
  const { anchor, id, span } = place;
  const moved = anchor && id !== null ? (await listing.locate(id, anchor.index)) - anchor.index : 0;
  const [from, to] = span;
  await listing.load(Math.min(from + moved, listing.total - (to - from)), to + moved);
  return { listing, moved, anchor: anchor && { ...anchor, index: anchor.index + moved } };
}

/** The selected pictures that `listing` does not hold. */
async function departedFrom(listing, before) {
  const departed = new Set(state.selected);
  if (!departed.size) return departed;
  for (const id of await listing.stillHolds([...departed], before ?? listing)) departed.delete(id);
  return departed;
}

function placeOfYear(listing, year) {
  const index = year !== undefined && listing.startOf(year);
  return index && { anchor: { index }, id: null, span: [index, index + PAGE] };
}

/** Told by the grid whenever other rows come into view. */
export function onView({ anchor, span }) {
  const id = (anchor && state.listing.at(anchor.index)?.id) ?? null;
  rememberPlace({ anchor, span, id });
  const section = state.listing.years?.findLast(({ start }) => start <= (anchor?.index ?? 0));
  if (section?.label !== state.section) update({ section: section?.label });
  const isLoaded = state.listing.has(...span);
  if (!isLoaded && (!state.gap || `${span}` !== failedSpan)) fill();
  else if (isLoaded && state.gap && !backlog) update({ gap: null });
}

/** One request at a time, for the rows that are in view by then: a long drag asks for few. */
async function fill() {
  const { listing } = state;
  if (filling === listing) return;
  filling = listing;
  const { span = [0, PAGE] } = recallPlace() ?? {};
  let gap = null;
  try {
    await listing.load(...span);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.status === 409) await rankAgain(listing);
    [gap, failedSpan] = [error, `${span}`];
  }
  if (filling === listing) filling = null;
  if (state.listing === listing) update({ gap });
}

/** For when the server has said that it no longer has the ranking of `listing`. */
export async function rankAgain(listing) {
  await loaded();
  if (state.listing === listing) await reload({ exact: state.round?.askedExact });
}

/** One that could have been approximate may be so when the server makes it again. */
const isExact = ({ exact, askedExact }) => exact && askedExact !== false;

/** For whatever acts on all of a session's matches, which must then be the exact ones. */
export async function rankExactly() {
  const { visit } = state;
  if (!state.round || isExact(state.round)) return;
  await busy(reload({ exact: true }));
  if (state.visit === visit && state.round && isExact(state.round)) return;
  throw state.gap ?? new Problem("The matches have changed. Look at them, and then try again.");
}

export async function loaded() {
  for (let awaited; awaited !== loading;) await (awaited = loading);
}

/** Whether new pictures could come in at the top without moving what the user is working on. */
export const isAtRest = () =>
  !inSession() &&
  !(state.route.screen === "themes" && state.listing?.total) &&
  !recallPlace()?.anchor &&
  !state.selected.size &&
  !state.details;

export function showArrivals() {
  update({ arrivals: false });
  return reload({ fromTop: true });
}

/** `changes` is `{revision, pictures, oldestId, concepts, sessions, own}`. */
export function noteChanges(changes) {
  const [before, added] = [backlog ?? NOTHING, { ...NOTHING, ...changes }];
  const either = ["pictures", "concepts", "sessions", "own"].map((name) => [
    name,
    before[name] || added[name],
  ]);
  backlog = {
    ...Object.fromEntries(either),
    oldestId: Math.min(before.oldestId, added.oldestId),
    revision: Math.max(before.revision ?? 0, added.revision ?? 0),
  };
}

/** Acts on the changes noted so far, and tries again whatever failed. */
export function catchUp() {
  return (catchingUp = catchingUp.then(catchUpNow, catchUpNow));
}

async function catchUpNow() {
  await loaded();
  // The reply to a mark brings a new ranking anyway.
  const isMarking = state.outbox.some(({ session }) => session === state.route.id);
  if ((inSession() || inAudit()) && isMarking) return;
  const [{ listing, failure, gap }, changes] = [state, backlog];
  backlog = null;
  if (failure && (failure.isTemporary || changes)) await reload();
  else if (changes && listing?.isOutdatedBy(changes)) {
    await reload({ hold: !listing.needsRanking?.(changes) });
  } else if (gap?.isTemporary) await fill();
  // Copies are compared in the background, which the server does not count as a change.
  const mayHaveMore = changes?.pictures || state.listing?.waiting;
  if (mayHaveMore && state.listing && !state.arrivals) await lookForArrivals(state.listing);
}

async function lookForArrivals(listing) {
  try {
    if ((await listing.hasArrivals()) && state.listing === listing) update({ arrivals: true });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    noteChanges({ pictures: true });
  }
}

export function followRoute() {
  const open = () => {
    if (!state.stats) return undefined;
    // A filter of one concept and nothing else is that concept's page.
    const { screen, filter, ...rest } = state.route;
    const id = state.concepts.find(({ name }) => areAlike(filter, { concepts: [name] }))?.id;
    if (id === undefined || screen !== "library") return reload({ round: state.firstPage });
    return navigate({ ...rest, screen: "concept", id }, { replace: true });
  };
  watch(open, () => [state.visit, state.stats === null]);
}
