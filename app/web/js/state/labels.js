// Reviewing labels, and drawing samples. A `subject` is `{by}` or `{concept}`.

import { call, get } from "../api.js";
import { counted } from "../wording.js";
import { shownFilter } from "./facts.js";
import { toast } from "./messages.js";
import { navigate } from "./navigation.js";
import { select } from "./selection.js";
import { state } from "./store.js";

// The first model of very many labels takes a while.
const LEARNING = { seconds: 600 };
const MOST_IN_ADDRESS = 500;

/** The library's filter narrows a review or a sample. */
const filter = () => (state.route.screen === "library" ? shownFilter() : null);

export const findMistakes = (subject) =>
  get("/v1/mistakes", { ...subject, filter: filter() }, LEARNING);

export const findPredictions = (by, cursor) =>
  get("/v1/predictions", { by, cursor, filter: filter() }, LEARNING);

export const setLabel = (subject, ids, label, options) =>
  call("POST", "/v1/labels", { ...subject, ids, label, ...options }, LEARNING);

/** Those that the first and the last pictures have, the commonest first. */
export async function metadataKeys() {
  const ends = [false, true].map((newest_first) => get("/v1/images", { newest_first }));
  const images = (await Promise.all(ends)).flatMap(({ items }) => items);
  const keys = Map.groupBy(
    images.flatMap(({ metadata }) => Object.keys(metadata)),
    (key) => key,
  );
  return [...keys.values()].sort((a, b) => b.length - a.length).map(([key]) => key);
}

/** A sample that fits in an address is also shown alone. */
export async function selectSample(asked) {
  const { visit } = state;
  const { ids } = await call("POST", "/v1/sample", { ...asked, filter: filter() }, LEARNING);
  if (state.visit !== visit) return;
  const shown = ids.length <= MOST_IN_ADDRESS ? { ...filter(), ids } : filter();
  await navigate({ screen: "library", filter: shown });
  select(ids);
  toast(`Selected a ${asked.method} sample of ${counted(ids.length, "picture")}`);
}
