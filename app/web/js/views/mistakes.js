// Labels that are probably wrong, one at a time. One key keeps or corrects each.

import { preview } from "../api.js";
import { canWrite } from "../state/facts.js";
import { findMistakes, setLabel } from "../state/labels.js";
import { h } from "../ui/dom.js";
import { chance, counted, number } from "../wording.js";
import { labelText, photo, review } from "./review.js";

export function reviewMistakes(subject, first) {
  let found = first;
  /** For each of those passed, whether a label was stored. */
  let passed = [];
  const { by, concept } = subject;
  const text = (label) => (by ? labelText(label) : label ? concept : `Not ${concept}`);

  const decide = ({ id }, label) =>
    async function () {
      await setLabel(subject, [id], label, { checked: true });
      passed.push(true);
    };

  async function undo() {
    const { id, label } = found.items[passed.length - 1];
    if (passed.at(-1)) await setLabel(subject, [id], label);
    passed.pop();
  }

  async function lookAgain() {
    [found, passed] = [await findMistakes(subject), []];
  }

  /** A typed number is a number where the other classes are. */
  function otherClass(item, act) {
    const onsubmit = (event) => {
      event.preventDefault();
      const typed = event.target.elements.other.value.trim();
      const isNumber = typeof item.suggested === "number" && Number.isFinite(Number(typed));
      if (typed) act(decide(item, isNumber ? Number(typed) : typed));
    };
    const hint = "Neither: type the class, then Enter";
    const input = { name: "other", "aria-label": "Another class", placeholder: hint };
    return h("form", { key: item.id, onsubmit }, h("input", { ...input, autocomplete: "off" }));
  }

  function doubt(item, act) {
    const fact = (term, ...value) => h("div", {}, h("dt", {}, term), h("dd", {}, value));
    const place = `${number(passed.length + 1)} of ${number(found.items.length)}`;
    return [
      h("p", { role: "status" }, `${place} · ${item.name}`),
      photo(item, preview),
      h(
        "dl",
        { class: "pair" },
        fact(`Labelled (${chance(item.probability)} doubt)`, text(item.label)),
        fact("Looks like", text(item.suggested)),
      ),
      by && canWrite() && otherClass(item, act),
    ];
  }

  review(`Doubtful ${by ? "labels" : "marks"} of “${by ?? concept}”`, (act) => {
    const item = found.items[passed.length];
    const back = { label: "Back", key: "Z", run: passed.length && undo };
    if (!item) {
      const ending = passed.length
        ? `You have been through ${counted(passed.length, "doubtful label")}.`
        : `Nothing looks wrong among ${counted(found.labelled, "unchecked label")}.`;
      const again = { label: "Look again", key: "A", run: lookAgain, look: "primary" };
      return { body: h("p", { role: "status" }, ending), choices: passed.length ? [back, again] : [] };
    }
    const choices = [
      back,
      { label: "Skip", key: "S", run: () => passed.push(false) },
      canWrite() && { label: "Keep", key: "K", run: decide(item, item.label) },
      canWrite() && { label: "Correct", key: "C", run: decide(item, item.suggested), look: "primary" },
    ];
    return { body: doubt(item, act), choices };
  });
}
