// The bar at the top: the search box, and adding pictures.

import { canAdd, takesPictures } from "../state/facts.js";
import { searchByWords } from "../state/searches.js";
import { state } from "../state/store.js";
import { $, render } from "../ui/dom.js";
import { menuItem } from "../ui/menus.js";
import { phrase } from "../wording.js";
import { draw } from "./draw.js";
import { pickExample } from "./examples.js";

export function setUpHeader() {
  const words = $("#words");
  draw(() => {
    $("header").classList.toggle("busy", state.busy > 0);
    $("#search").hidden = !takesPictures() || !state.stats.images;
    words.hidden = !state.stats.words;
    $("#add").hidden = !canAdd();
  });
  let shown = "";
  const showWords = () => (words.value = shown = phrase(state.round ?? {}));
  const isBeingTyped = () => document.activeElement === words && words.value !== shown;
  draw(showWords, () => [state.visit]);
  draw(
    () => isBeingTyped() || showWords(),
    () => [state.round?.id, state.round?.text, state.round?.without],
  );
  $("#search").onsubmit = (event) => {
    event.preventDefault();
    return words.value.trim() ? searchByWords(words.value.trim()) : undefined;
  };
  $("#pick-example").onclick = () => pickExample("search");
  render(
    $("#add-menu"),
    menuItem("Pictures and videos", "Or drop or paste them anywhere", () => $("#files").click()),
    menuItem("A folder", "With everything inside it", () => $("#folder").click()),
  );
}
