// What the page has to say: that the server is away, what is unsaved, how indexing goes.

import { discardUnsaved } from "../state/outbox.js";
import { state, update, watch } from "../state/store.js";
import { button, retryPictures } from "../ui/controls.js";
import { confirm } from "../ui/dialogs.js";
import { $, h, render } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { counted, number } from "../wording.js";
import { draw } from "./draw.js";
import { unsavedText } from "./leaving.js";

const trouble = (id, text, action) =>
  h(
    "div",
    { id, key: id, class: "notice trouble", role: "alert" },
    icon("warning"),
    h("span", {}, text),
    action,
  );

function unsaved() {
  const { outbox, stalled, offline } = state;
  if (!outbox.length || !(stalled || offline)) return null;
  const askToDiscard = () =>
    confirm({
      title: "Discard what is not saved?",
      text: "The page stops sending it. What has already reached the server stays.",
      verb: "Discard",
      danger: true,
      act: discardUnsaved,
    });
  const reason = !offline && stalled.reason ? ` ${stalled.reason} Trying again…` : "";
  const discard = button("Discard", null, askToDiscard, { class: "small" });
  return trouble("unsaved", unsavedText() + reason, (offline || stalled.failed) && discard);
}

function indexing() {
  const { active, found, added, duplicate, failed } = state.stats.indexing;
  const done = added + duplicate + failed;
  const isCounted = done > 0 && done < found;
  const amount = isCounted ? { max: found, value: done } : {};
  return (
    active &&
    h(
      "div",
      { id: "indexing", class: "notice" },
      h(
        "span",
        {},
        isCounted ? `Indexing ${number(done)} of ${number(found)}` : "Reading your folders",
      ),
      h("progress", { key: isCounted, "aria-label": "Indexing", ...amount }),
    )
  );
}

/** Work that every picture is to get, and `awaiting` of them still lack. */
function inBackground(id, label, awaiting) {
  const { images } = state.stats;
  const done = Math.max(0, images - awaiting);
  const text = `${label}: ${number(done)} of ${counted(images, "picture")} done.`;
  return (
    awaiting &&
    h(
      "div",
      { id, class: "notice background" },
      h("span", {}, `${text} Search works meanwhile.`),
      h("progress", { "aria-label": label, max: images, value: done }),
    )
  );
}

function drawNotices() {
  const { offline, gap, stats } = state;
  // Everything outside an open dialog is covered, and is not announced either.
  const [notices, home] = [$("#notices"), $("#viewer[open] .stage") ?? $("#dock")];
  if (notices.parentNode !== home) home.prepend(notices);
  render(
    notices,
    offline && trouble("offline", `${offline} Trying again…`),
    gap && !offline && trouble("gap", `Some pictures could not be loaded. ${gap.message}`),
    unsaved(),
    !offline && [
      indexing(),
      inBackground("reading-facts", "Reading keywords, captions and places", stats.awaiting_facts),
      inBackground("finding-regions", "Looking for small objects", stats.awaiting_regions),
    ],
  );
  const away = (path) => `The folder ${path} is not there. Its pictures are kept until it is back.`;
  render(
    $("#absent-folders"),
    stats.indexing.missing_folders.map((path) => trouble(undefined, away(path))),
  );
}

function drawToast() {
  const [node, toast] = [$("#toast"), !state.gate && state.toast];
  const home = $("#viewer[open]") ?? document.body;
  if (node.parentNode !== home) home.append(node);
  node.classList.toggle("trouble", Boolean(toast && toast.trouble));
  node.style.bottom =
    home === document.body ? `${Math.max(84, $("#dock").offsetHeight + 24)}px` : "";
  node.togglePopover(Boolean(toast));
  const accept = () => {
    update({ toast: null });
    return toast.offer.act();
  };
  render(
    node,
    toast && [
      icon(toast.trouble ? "warning" : "check"),
      h("span", {}, toast.message),
      toast.offer && button(toast.offer.label, null, accept, { class: "small" }),
    ],
  );
}

export function setUpNotices() {
  draw(drawNotices);
  watch(drawToast);
  draw(
    () => state.offline || retryPictures(),
    () => [state.offline],
  );
}
