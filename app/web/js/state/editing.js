// Tagging, describing, deleting and forgetting pictures.

import { SECONDS, call } from "../api.js";
import { counted } from "../wording.js";
import { shownFilter } from "./facts.js";
import { excludedNames } from "./filter.js";
import { onThoseLeft, report } from "./gone.js";
import { select } from "./selection.js";
import { sync } from "./sync.js";

const PICTURES_A_SECOND = 200;

async function edit(path, ids, fields) {
  const options = { seconds: SECONDS + ids.length / PICTURES_A_SECOND };
  const done = await onThoseLeft(ids, (left) =>
    call("POST", path, { ids: left, ...fields }, options),
  );
  await sync();
  return { ...done, pictures: counted(done.ids.length, "picture") };
}

/** `quietly` is for where the tag itself is in view. */
export async function addTag(ids, tag, { quietly = false } = {}) {
  const { pictures, gone } = await edit("/v1/tags", ids, { add: [tag] });
  if (excludedNames(shownFilter(), "tags").includes(tag)) select(ids, false);
  report(!quietly && `Tagged ${pictures} “${tag}”`, gone);
}

export async function removeTag(ids, tag, { quietly = false } = {}) {
  const { gone } = await edit("/v1/tags", ids, { remove: [tag] });
  // They have left the grid, where the selection could be seen.
  if (shownFilter()?.tags?.includes(tag)) select(ids, false);
  report(!quietly && `Took “${tag}” off the selection`, gone);
}

export async function describePicture(id, changes) {
  if (!Object.keys(changes).length) return;
  await call("PATCH", `/v1/images/${id}`, changes);
  await sync();
}

export async function deletePictures(ids, name) {
  const { pictures, gone } = await edit("/v1/images/delete", ids);
  select(ids, false);
  report(`Deleted ${name ?? pictures}`, gone);
}

/** One missing picture, or without an id all of them. */
export async function forgetMissing(id) {
  const path = id === undefined ? "/v1/missing" : `/v1/images/${id}`;
  await call("DELETE", path, undefined, { seconds: 120 });
  await sync();
}
