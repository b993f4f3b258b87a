// What the parts of the page share.

import { call, get } from "./api.js";

export const state = {
  stats: null,
  concepts: [],
  sessions: [],
  /** The Library or Session on screen. */
  view: null,
};

const events = new EventTarget();
export const on = (name, listener) => events.addEventListener(name, (e) => listener(e.detail));
export const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const canWrite = () => state.stats.access === "write";
export const takesPictures = () => state.stats.features !== null;
export const canAdd = () => canWrite() && takesPictures();

export async function refreshStats() {
  state.stats = await call("GET", "/v1/stats", undefined, []);
  emit("stats");
}

export async function refreshLists() {
  const [concepts, sessions] = await Promise.all([get("/v1/concepts"), get("/v1/sessions")]);
  state.concepts = concepts.items;
  state.sessions = sessions.items;
  emit("lists");
}

/** `round` is a session's first page, when the call that made the session has brought it. */
export function navigate(url, round) {
  if (url !== location.pathname + location.search) history.pushState(null, "", url);
  emit("navigate", round);
}

export const libraryUrl = (filter) =>
  filter ? `/?${new URLSearchParams({ filter: JSON.stringify(filter) })}` : "/";
