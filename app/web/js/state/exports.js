// Downloads. The browser says nothing when one fails or is incomplete, so each is checked first.

import { MOST_IDS, Problem, SECONDS, call, original, withQuery } from "../api.js";
import { counted } from "../wording.js";
import { openConcept } from "./facts.js";
import { onThoseLeft, report } from "./gone.js";
import { allSaved } from "./outbox.js";
import { countedIds } from "./selection.js";
import { state } from "./store.js";

const FILES_A_SECOND = 200;

function download(href, name = "") {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

/** How many of the originals cannot be reached, as `reply`. */
function countUnavailable(ids) {
  return onThoseLeft(ids, async (left) => {
    let count = 0;
    for (let start = 0; start < left.length; start += MOST_IDS) {
      const some = left.slice(start, start + MOST_IDS);
      const seconds = SECONDS + some.length / FILES_A_SECOND;
      const { unavailable } = await call("POST", "/v1/export/check", { ids: some }, { seconds });
      count += unavailable.length;
    }
    return count;
  });
}

/** Resolves to `{count, unavailable, start}`, so that the user can be asked before it starts. */
async function prepare(given, format, save) {
  const checked = format === "zip" ? await countUnavailable(given) : { ids: given, gone: 0 };
  const { ids, gone, reply: unavailable = 0 } = checked;
  if (unavailable === ids.length) {
    throw new Problem("None of the originals can be reached. Is their folder or drive there?");
  }
  return { count: ids.length, unavailable, start: () => save(ids, unavailable, gone) };
}

export function prepareSelection(format) {
  return prepare([...state.selected], format, async (given, unavailable, goneBefore) => {
    const fetchFile = (ids) => call("POST", "/v1/export", { ids, format }, { download: true });
    const { reply, ids, gone } = await onThoseLeft(given, fetchFile, goneBefore);
    const href = URL.createObjectURL(reply);
    download(href, `selection.${format}`);
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    report(`Exported ${counted(ids.length - unavailable, "picture")}`, gone);
  });
}

/** The pictures that the heading counts: a session's matches, or a concept's pictures. */
export async function prepareCounted(format) {
  await allSaved();
  const { count } = state.listing;
  const given = await countedIds();
  if (!given.length) throw new Problem("Those pictures are no longer in the library.");
  const { listing, round } = state;
  const href = round
    ? withQuery(`${listing.path}/export`, { format, ranking_id: round.ranking_id })
    : withQuery(`/v1/concepts/${openConcept().id}/export`, { format, up_to: listing.newestId });
  // A concept's ids are listed only so far.
  const unlisted = round ? 0 : Math.max(0, count - MOST_IDS);
  return prepare(given, format, (ids, unavailable) => {
    download(href);
    const exported = ids.length + unlisted;
    const done = `Exporting ${counted(exported - unavailable, "picture")}`;
    report(done, Math.max(0, count - exported));
  });
}

export async function downloadOriginal(id) {
  if ((await countUnavailable([id])).reply) {
    throw new Problem("The original cannot be reached. Is its folder or drive there?");
  }
  download(original({ id }));
}
