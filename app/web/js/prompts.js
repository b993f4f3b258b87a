// Passing messages, questions and menus.

import { $, button, el, fill, icon } from "./dom.js";

let toastTimer;

export function toast(message, { trouble = false } = {}) {
  const node = $("#toast");
  // Everything outside an open dialog is inert, and so is not announced.
  ($("#viewer[open]") ?? document.body).append(node);
  node.classList.toggle("trouble", trouble);
  node.togglePopover(true);
  fill(node, icon(trouble ? "warning" : "check"), el("span", {}, message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.togglePopover(false), trouble ? 8000 : 3500);
}

/** A dialog that exists only while it is open. */
export function sheet(title, ...content) {
  const dialog = el("dialog", { className: "sheet", "aria-label": title });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(fill(dialog, el("h2", {}, title), content));
  dialog.showModal();
  return dialog;
}

export const closeButton = (label) => button(label, null, undefined, { "data-close": "" });

/** Asks before doing `act`, with the text of `input` if there is one. A failure keeps it open. */
export function ask({ title, text, input, verb, danger = false, act }) {
  const field = input && el("input", { required: true, maxLength: 256, ...input.properties });
  const problem = el("p", { className: "error", role: "alert" });
  const submit = el("button", { className: danger ? "danger" : "primary" }, verb);
  const form = el(
    "form",
    {},
    text && el("p", {}, text),
    field && el("label", {}, input.label, field),
    problem,
    el("footer", {}, closeButton("Cancel"), submit),
  );
  const dialog = sheet(title, form);
  field?.select();
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await act(field?.value.trim());
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
      submit.disabled = false;
    }
  };
}

export const troubles = (list) =>
  list.map(({ name, reason, failed }) =>
    el("li", { className: failed ? "failed" : "" }, el("b", {}, name), el("span", {}, reason)),
  );

export function menuItem(label, note, onclick, href) {
  const properties = href ? { href, download: "" } : { type: "button", onclick };
  return el(href ? "a" : "button", properties, label, el("small", {}, note));
}

export function setUpPrompts() {
  document.addEventListener("click", ({ target }) => {
    target.closest("[data-close]")?.closest("dialog").close();
    target.closest(".menu")?.hidePopover();
  });
  for (const menu of document.querySelectorAll(".menu")) {
    menu.addEventListener("beforetoggle", () => {
      const opener = $(`[popovertarget="${menu.id}"]`)?.getBoundingClientRect();
      if (!opener) return;
      const { clientWidth, clientHeight } = document.documentElement;
      const below = opener.top < clientHeight / 2;
      menu.style.right = `min(${clientWidth - opener.right}px, 100vw - var(--width) - 8px)`;
      menu.style.top = below ? `${opener.bottom + 6}px` : "auto";
      menu.style.bottom = below ? "auto" : `${clientHeight - opener.top + 12}px`;
    });
  }
}
