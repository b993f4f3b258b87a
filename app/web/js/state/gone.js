// Acting on pictures of which some may have left the library since they were shown.

import { Problem } from "../api.js";
import { counted } from "../wording.js";
import { toast } from "./messages.js";
import { state, update } from "./store.js";

/** Calls `act` with those of `ids` that are left. Resolves to `{reply, ids, gone}`. */
export async function onThoseLeft(ids, act, gone = 0) {
  try {
    return { reply: await act(ids), ids, gone };
  } catch (error) {
    const unknown = new Set(error.unknownIds);
    const left = ids.filter((id) => !unknown.has(id));
    if (left.length === ids.length) throw error;
    update({ selected: new Set([...state.selected].filter((id) => !unknown.has(id))) });
    if (left.length) return onThoseLeft(left, act, gone + ids.length - left.length);
    const those = ids.length + gone === 1 ? "That picture is" : "Those pictures are";
    throw new Problem(`${those} no longer in the library.`, 404);
  }
}

/** Says what was `done`, if anything is to be said, and how many were left out of it. */
export function report(done, gone) {
  if (!gone) return done && toast(done);
  const note = `${counted(gone, "picture is", "pictures are")} no longer in the library.`;
  return toast(done ? `${done}. ${note}` : note, { trouble: true });
}
