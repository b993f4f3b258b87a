// What outlasts a reload. It is this tab's, and this collection's.

import { COLLECTION } from "../api.js";

const PREFIX = `${encodeURIComponent(COLLECTION)}/`;

export const recall = (name) => JSON.parse(sessionStorage.getItem(PREFIX + name));
export const remember = (name, value) =>
  sessionStorage.setItem(PREFIX + name, JSON.stringify(value));

export function forgetStored() {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  }
}
