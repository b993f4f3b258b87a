// Drawing from the state.

import { state, watch } from "../state/store.js";

/** Like `watch`, for as long as the page is shown in place of the gate. */
export function draw(view, pick) {
  const isShown = () => Boolean(state.stats) && !state.gate;
  watch(() => isShown() && view(), pick && (() => [isShown(), ...pick()]));
}
