// Tagging, describing, deleting and forgetting pictures.

import { LARGEST_PAGE, MOST_IDS, Problem, SECONDS, call, get } from "../api.js";
import { counted } from "../wording.js";
import { spellingOf } from "./facets.js";
import { onThoseLeft, report } from "./gone.js";
import { passing } from "./listing.js";
import { toast } from "./messages.js";
import { select, stillSelected } from "./selection.js";
import { sync } from "./sync.js";

const PICTURES_A_SECOND = 200;

/** Resolves to `{pictures, gone}`: how many were changed, in words, and how many were not there. */
async function edit(path, ids, fields) {
  const options = { seconds: SECONDS + ids.length / PICTURES_A_SECOND };
  const done = await onThoseLeft(ids, (left) =>
    call("POST", path, { ids: left, ...fields }, options),
  );
  await sync();
  return { gone: done.gone, pictures: counted(done.ids.length, "picture") };
}

/** Does `act` to those of the `chosen` that are still on the screen, and says what it `did`. */
export async function editSelection(chosen, act) {
  const ids = await stillSelected(chosen);
  const { did, gone } = await act(ids);
  if (ids.length === chosen.length) return report(did, gone);
  const others = counted(chosen.length - ids.length + gone, "picture");
  return toast(`${did}. Left out ${others} that had gone from this screen.`, { trouble: true });
}

export async function addTag(ids, tag) {
  const { pictures, gone } = await edit("/v1/tags", ids, { add: [tag] });
  return { did: `Tagged ${pictures} “${tag}”`, gone };
}

/** Only that very tag, in any letter case. */
export async function removeTag(ids, typed) {
  const tagged = await passing(ids, { tags: [typed] });
  if (!tagged.length) {
    const none = ids.length === 1 ? "That picture does not have" : "None of those pictures has";
    throw new Problem(`${none} the tag “${typed}”.`);
  }
  const tag = await spellingOf(typed);
  const { pictures, gone } = await edit("/v1/tags", tagged, { remove: [tag] });
  return { did: `Took “${tag}” off ${pictures}`, gone };
}

export async function describePicture(id, changes) {
  if (!Object.keys(changes).length) return;
  await call("PATCH", `/v1/images/${id}`, changes);
  await sync();
}

export async function deletePictures(ids) {
  const { pictures, gone } = await edit("/v1/images/delete", ids);
  select(ids, false);
  return { did: `Deleted ${pictures}`, gone };
}

export async function deletePicture(id, name) {
  report(`Deleted ${name}`, (await deletePictures([id])).gone);
}

/** Those that are missing now, among the ids from `first` to `last`. */
export async function missingIds(first = 1, last = Infinity) {
  const ids = [];
  for (let cursor = first - 1; cursor !== null && cursor < last;) {
    const page = await get("/v1/missing", { cursor, limit: LARGEST_PAGE });
    ids.push(...page.items.map(({ id }) => id));
    cursor = page.next_cursor;
  }
  return ids;
}

/** `ids` are in order. Any whose file has come back meanwhile stays. */
export async function forgetMissing(ids) {
  const asked = new Set(ids);
  const left = (await missingIds(ids[0], ids.at(-1))).filter((id) => asked.has(id));
  for (let start = 0; start < left.length; start += MOST_IDS) {
    await edit("/v1/images/delete", left.slice(start, start + MOST_IDS));
  }
  const back = counted(ids.length - left.length, "picture is", "pictures are");
  if (left.length < ids.length) toast(`${back} no longer missing, and so not forgotten.`);
}
