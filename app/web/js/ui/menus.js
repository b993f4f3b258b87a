// Menus, and the sidebar where it is a drawer. Both are popovers.

import { $, h } from "./dom.js";

export const openMenu = () => $(":is(nav, .menu):popover-open");

export const menuItem = (label, note, onclick, properties) =>
  h("button", { type: "button", onclick, ...properties }, label, h("small", {}, note));

function placeByOpener({ target: menu }) {
  const opener = $(`[popovertarget="${menu.id}"]`)?.getBoundingClientRect();
  if (!opener) return;
  const { clientWidth, clientHeight } = document.documentElement;
  const below = opener.top < clientHeight / 2;
  menu.style.right = `min(${clientWidth - opener.right}px, 100vw - var(--width) - 8px)`;
  if (menu.matches(".leading")) {
    menu.style.right = `max(${clientWidth - opener.left}px - var(--width), 8px)`;
  }
  menu.style.maxHeight = `${(below ? clientHeight - opener.bottom : opener.top) - 20}px`;
  menu.style.top = below ? `${opener.bottom + 6}px` : "auto";
  menu.style.bottom = below ? "auto" : `${clientHeight - opener.top + 12}px`;
}

export function setUpMenus() {
  for (const menu of document.querySelectorAll(".menu")) {
    menu.addEventListener("beforetoggle", placeByOpener);
    menu.addEventListener("click", ({ target }) => {
      if (!target.closest(".check, .stays")) menu.togglePopover(false);
    });
  }
  // A press outside closes a popover, and would then also click whatever lies there.
  let dismissed = null;
  const onPress = ({ target }) => (dismissed = openMenu()?.contains(target) ? null : openMenu());
  const onClick = (event) => {
    if (dismissed && event.detail) {
      event.preventDefault();
      event.stopPropagation();
      dismissed.togglePopover(false);
    }
    dismissed = null;
  };
  addEventListener("pointerdown", onPress, true);
  addEventListener("click", onClick, true);
}
