// The listing of each screen. Those of pictures leave out whatever arrives after their first page,
// so that nothing moves under the pointer and an export is what was counted.

import { Problem, call, get } from "../api.js";
import { takenMonth } from "../wording.js";
import { canWrite, isOwnBox, openConcept, tidy } from "./facts.js";
import { Listing, PAGE, anyNewer, touchesOld } from "./listing.js";
import { Copies, Themes } from "./overviews.js";
import { state } from "./store.js";

const MOST_POSITIONS = 200;
export const AUDIT_SIZE = 25;

/** `held` is the listing on screen, if the new one is to keep to the same pictures. */
export function listingFor(route, held) {
  if (route.fault) throw new Problem(route.fault);
  if (route.screen === "session") return new Ranking(route, held);
  if (route.screen === "audit") return new Draw(route.id, held);
  if (route.screen === "searches") return new Records("/v1/sessions", ["sessions", "concepts"]);
  if (route.screen === "missing") return new Records("/v1/missing", ["pictures"]);
  if (route.screen === "themes") return new Themes(tidy(route.filter));
  if (route.screen === "copies") return new Copies(tidy(route.filter));
  if (route.screen === "library") return new Pictures(tidy(route.filter), held?.newestId);
  if (!openConcept()) throw new Problem("This concept has been deleted, or never existed.", 404);
  return new Members(openConcept(), held);
}

function isAltered(changes, session) {
  const listed = state.searches.items.find(({ id }) => id === session.id);
  return changes.sessions && listed?.version !== session.version;
}

class Pictures extends Listing {
  constructor(filter, newestId) {
    super();
    Object.assign(this, { filter, newestId });
  }

  get #query() {
    return { filter: this.filter, newest_first: true, up_to: this.newestId };
  }

  get count() {
    return this.total;
  }

  async fetch(offset, limit) {
    const page = await get("/v1/images", { ...this.#query, offset, limit });
    // An empty list has nothing to keep still, and takes whatever comes.
    if (page.total) this.newestId ??= page.newest_id;
    return page;
  }

  async allIds() {
    return (await get("/v1/images/ids", this.#query)).ids;
  }

  async locate(id) {
    if (this.indexOf(id) >= 0) return this.indexOf(id);
    const older = await get("/v1/images", { ...this.#query, up_to: id, limit: 1 });
    return Math.max(0, this.total - older.total);
  }

  isOutdatedBy(changes) {
    return changes.concepts || touchesOld(changes, this.newestId ?? Infinity);
  }

  async hasArrivals() {
    return this.newestId !== undefined && anyNewer(this.filter, this.newestId);
  }
}

/** A concept's pictures, each with the place where it matches. */
class Members extends Pictures {
  constructor(concept, held) {
    super({ concepts: [concept.name] }, held?.newestId);
    this.concept = concept;
    // Reading them costs a ranking.
    if (held?.concept.saved_at === concept.saved_at) this.ownBoxes = held.ownBoxes;
  }

  async fetch(offset, limit) {
    const [page, doubts] = await Promise.all([
      super.fetch(offset, limit),
      this.doubts ?? this.#fetchDoubts(),
    ]);
    /** Pictures that it does not tag, but might. New ones wait, as new members do. */
    this.doubts = doubts.filter(({ id }) => !(id > this.newestId));
    const placed = page.items.filter(({ duration }) => state.stats.regions || duration !== null);
    if (!placed.length) return page;
    this.ownBoxes ??= await this.#fetchOwnBoxes();
    const places = new Map();
    for (let start = 0; start < placed.length; start += MOST_POSITIONS) {
      const ids = `${placed.slice(start, start + MOST_POSITIONS).map(({ id }) => id)}`;
      const { items } = await get(`/v1/concepts/${this.concept.id}/positions`, { ids });
      for (const place of items) places.set(place.id, this.ownBoxes.get(place.id) ?? place);
    }
    return { ...page, items: page.items.map((item) => ({ ...item, ...places.get(item.id) })) };
  }

  async hasArrivals() {
    const isNew = ({ id }) => id > this.newestId;
    return (await super.hasArrivals()) || (await this.#fetchDoubts()).some(isNew);
  }

  /** A read-only key could not answer them. */
  async #fetchDoubts() {
    return canWrite() ? (await get(`/v1/concepts/${this.concept.id}/doubts`)).items : [];
  }

  /** A read-only key may not read the session that they are in. */
  async #fetchOwnBoxes() {
    if (!canWrite()) return new Map();
    const { marks } = await get(`/v1/sessions/${this.concept.session_id}`, { limit: 1 });
    const entry = ({ image_id, box, time }) => [image_id, { box, time, isOwn: true }];
    return new Map(marks.filter(isOwnBox).map(entry));
  }
}

class Ranking extends Listing {
  /** The reply that brought the first page. */
  round = null;
  #held;

  constructor({ id, show }, held) {
    super();
    Object.assign(this, { id, show, path: `/v1/sessions/${id}` });
    this.#held = held?.round;
    /** Whether it was ranked while some pictures were yet to gain their regions. */
    this.lacksRegions = Boolean(held?.lacksRegions || state.stats.awaiting_regions);
  }

  get count() {
    return this.round.matches;
  }

  get filter() {
    return tidy(this.round.filter);
  }

  /** Takes the first page from the reply to a change. */
  begin(round) {
    if (this.show !== "ranking") return;
    this.round = round;
    this.put(0, PAGE, pageOf(round, 0));
  }

  async fetch(offset, limit) {
    const ranking_id = (this.round ?? this.#held)?.ranking_id;
    const reply = await get(this.path, { show: this.show, offset, limit, ranking_id });
    this.round ??= { ...reply, timings_ms: (this.#held ?? reply).timings_ms };
    return pageOf(reply, offset);
  }

  async allIds() {
    return (await get(`${this.path}/matches`, { ranking_id: this.round.ranking_id })).ids;
  }

  findSections() {
    const { unjudged_matches } = this.round;
    if (this.show === "matches") return super.findSections();
    if (this.show !== "ranking") {
      const month = (item) =>
        (item.month ??= item.taken_at ? takenMonth(item.taken_at) : "No date taken");
      return this.#runs(month, Infinity);
    }
    if (!unjudged_matches) {
      return [{ start: 0, label: "Nearest pictures: mark a few that are right" }];
    }
    const side = (item) => (item.match ? "Likely matches" : "Below the cut-off");
    return this.#runs(side, unjudged_matches);
  }

  /** A run that starts among items not yet loaded is taken to start as near `expected` as it can. */
  #runs(labelOf, expected) {
    const runs = [];
    let previous = -1;
    for (const [index, item] of this.entries()) {
      const start = Math.max(previous + 1, Math.min(expected, index));
      if (labelOf(item) !== runs.at(-1)?.label) runs.push({ start, label: labelOf(item) });
      previous = index;
    }
    return runs;
  }

  isOutdatedBy(changes) {
    return isAltered(changes, this.round) || this.#isSavedAnew() || this.#isEdited(changes);
  }

  /** Other pictures may pass the filter now. Work in the background would say so every second. */
  needsRanking(changes) {
    const { indexing, awaiting_regions } = state.stats;
    const quiet = changes.own || !(indexing.active || awaiting_regions || this.lacksRegions);
    return this.#isSavedAnew() || (Boolean(this.filter) && quiet && this.#isEdited(changes));
  }

  /** A session that is saved is ranked by its concept, and so shows what that tags. */
  #isSavedAnew() {
    const current = (concepts) =>
      concepts
        .filter(({ session_id, up_to_date }) => session_id === this.id && up_to_date)
        .map(({ saved_at }) => saved_at)
        .sort();
    return `${current(state.concepts)}` !== `${current(this.round.concepts)}`;
  }

  #isEdited(changes) {
    const relabelled = changes.concepts && this.filter?.concepts;
    const edited = relabelled || touchesOld(changes, this.round.newest_id);
    return edited && changes.revision > this.round.revision;
  }

  async hasArrivals() {
    const returned = !this.filter && state.stats.images > this.round.ranked && this.round.ranked;
    return Boolean(returned) || anyNewer(this.filter, this.round.newest_id);
  }
}

function pageOf({ results, total, next_offset }, offset) {
  const end = next_offset === null ? offset + results.length : total;
  return { items: results, total: Math.min(total, end) };
}

/** Those that are waiting to be judged come first. It ranks the whole collection. */
export async function drawByChance(sessionId, size) {
  return (await call("POST", `/v1/sessions/${sessionId}/audit`, { size }, { seconds: 120 })).items;
}

/** What an audit has drawn, and is yet to be judged. */
class Draw extends Listing {
  constructor(id, held) {
    super();
    Object.assign(this, { id, shownBefore: held?.ids ?? [] });
  }

  async fetch() {
    this.session = await get(`/v1/sessions/${this.id}`, { limit: 1 });
    const size = this.session.can_change && Math.min(this.session.audit_pending, AUDIT_SIZE);
    const drawn = size ? await drawByChance(this.id, size) : [];
    this.ids = drawn.map(({ id }) => id);
    const isJudged = (id) => this.session.marks.some(({ image_id }) => image_id === id);
    /** Whether the server has given up the draw that was on screen. */
    this.isVoid = !drawn.length && !this.shownBefore.every(isJudged);
    // What the search thinks of a picture would sway the judgement.
    const items = drawn.map(({ score, match, box, ...item }) => item);
    return { items, total: items.length };
  }

  isOutdatedBy(changes) {
    return isAltered(changes, this.session) || touchesOld(changes, this.session.newest_id);
  }
}

class Records extends Listing {
  constructor(path, causes) {
    super();
    Object.assign(this, { path, causes });
  }

  fetch(offset, limit) {
    return get(this.path, { offset, limit });
  }

  isOutdatedBy(changes) {
    return this.causes.some((cause) => changes[cause]);
  }
}
