// Dialogs that exist only while they are open.

import { button } from "./controls.js";
import { h, render } from "./dom.js";

/**
 * `content({redraw, close, attempt, problem, working})` describes what is under the title.
 * `attempt(act)` closes the dialog once `act` has worked; a failure leaves it as it is, with the
 * reason in `problem`.
 */
export function sheet(title, content) {
  const dialog = document.createElement("dialog");
  let reason = "";
  const controls = {
    working: false,
    close: () => dialog.close(),
    redraw() {
      const problem = h("p", { class: "error", role: "alert" }, reason);
      render(dialog, h("h2", {}, title), content({ ...controls, problem }));
    },
    async attempt(act) {
      if (controls.working) return;
      [controls.working, reason] = [true, ""];
      controls.redraw();
      try {
        await act();
        dialog.close();
      } catch (error) {
        if (!dialog.open) throw error;
        [controls.working, reason] = [false, error.message];
        controls.redraw();
      }
    },
  };
  Object.assign(dialog, { className: "sheet", ariaLabel: title, onclose: () => dialog.remove() });
  controls.redraw();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** The body of a sheet that ends in Cancel and `verb`. `act` gets the form. */
export function form({ close, attempt, problem, working }, { verb, danger, act }, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    return attempt(() => act(event.target));
  };
  const submit = h("button", { class: danger ? "danger" : "primary", "aria-busy": working }, verb);
  const footer = h("footer", {}, button("Cancel", null, close), submit);
  return h("form", { onsubmit }, fields, problem, footer);
}

/** Asks before doing `act`. */
export const confirm = ({ title, text, ...choice }) =>
  sheet(title, (controls) => form(controls, choice, h("p", {}, text)));

export function closeSheets() {
  for (const dialog of document.querySelectorAll(".sheet[open]")) dialog.close();
}
