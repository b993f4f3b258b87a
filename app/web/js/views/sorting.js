// The order of the library or a concept, and jumping to a year.

import { SORTED, SORTS } from "../state/address.js";
import { navigate } from "../state/navigation.js";
import { state, update } from "../state/store.js";
import { button } from "../ui/controls.js";
import { $, render } from "../ui/dom.js";
import { menuItem } from "../ui/menus.js";
import { number } from "../wording.js";
import { draw } from "./draw.js";

const years = () => state.listing?.years ?? [];

/** They are the same pictures, so a selection stays. */
async function rearrange(change) {
  const { route, selected } = state;
  await navigate({ ...route, ...change });
  update({ selected });
}

export function sortTools() {
  const { screen, sort } = state.route;
  if (!SORTED.includes(screen)) return null;
  const opener = (id, label, symbol, purpose) =>
    button(label, symbol, undefined, {
      id,
      class: "small",
      popovertarget: `${id}-menu`,
      title: purpose,
      "aria-label": `${purpose}: ${label}`,
    });
  return [
    opener("sort", SORTS[sort ?? "added"].label, "sort", "Sort"),
    years().length &&
      opener("year", state.section ?? years()[0].label, "calendar", "Jump to a year"),
  ];
}

function drawMenus() {
  const order = ([sort, { label, note }]) =>
    menuItem(label, note, () => rearrange({ sort, year: undefined }), {
      "aria-current": sort === (state.route.sort ?? "added"),
    });
  const jump = ({ year, label, images }) =>
    menuItem(label, number(images), () => rearrange({ year }), {
      "aria-current": label === state.section,
    });
  render($("#sort-menu"), Object.entries(SORTS).map(order));
  render($("#year-menu"), years().map(jump));
}

export const setUpSorting = () =>
  draw(drawMenus, () => [state.route, state.listing, state.section]);
