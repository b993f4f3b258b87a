// The slider for a session's `min_probability`. It lies in the tray where that is beside the
// pictures. Above them it would push them down, so there it opens from the toolbar.

import { canTeach } from "../state/facts.js";
import { state } from "../state/store.js";
import { minProbability, setMinProbability } from "../state/teaching.js";
import { button } from "../ui/controls.js";
import { $, h, render } from "../ui/dom.js";
import { counted, percent } from "../wording.js";
import { draw } from "./draw.js";
import { narrow } from "./tray.js";

const NAME = "Least probability of a match";

export function thresholdButton() {
  const least = percent(minProbability());
  return button(least, null, undefined, {
    id: "open-threshold",
    class: "small",
    popovertarget: "threshold",
    title: NAME,
    "aria-label": `${NAME}: ${least}`,
  });
}

function slider() {
  const { matches, min_probability } = state.round;
  const least = minProbability();
  const count = { for: "least", "aria-live": "off", "aria-busy": least !== min_probability };
  return [
    h("h2", {}, `At least ${percent(least)} likely`),
    h("output", count, counted(matches, "match", "matches")),
    h("input", {
      id: "least",
      type: "range",
      min: 5,
      max: 95,
      step: 5,
      value: `${Math.round(100 * least)}`,
      "aria-label": NAME,
      "aria-valuetext": percent(least),
      oninput: ({ target }) => setMinProbability(target.valueAsNumber / 100),
    }),
    h("small", {}, "Miss fewer"),
    h("small", {}, "Fewer wrong"),
  ];
}

export function setUpThreshold() {
  const panel = $("#threshold");
  const place = () => {
    panel.classList.toggle("menu", narrow.matches);
    panel.popover = narrow.matches ? "auto" : null;
  };
  place();
  narrow.addEventListener("change", place);
  panel.ontoggle = ({ newState }) => newState === "open" && $("#least").focus();
  draw(() => {
    panel.hidden = !canTeach();
    if (panel.hidden && panel.popover) panel.togglePopover(false);
    render(panel, canTeach() && slider());
  });
}
