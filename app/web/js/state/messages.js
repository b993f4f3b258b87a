// Telling the user what is going on.

import { state, update } from "./store.js";

/** `offer` is `{label, act}`, for a button in the message. */
export function toast(message, { trouble = false, offer = null } = {}) {
  const shown = { message, trouble, offer };
  update({ toast: shown });
  setTimeout(
    () => state.toast === shown && update({ toast: null }),
    trouble || offer ? 8000 : 3500,
  );
}

/** Shows that the page is at work until `promise` settles. */
export async function busy(promise) {
  update({ busy: state.busy + 1 });
  try {
    return await promise;
  } finally {
    update({ busy: state.busy - 1 });
  }
}
