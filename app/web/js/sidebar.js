// The library, the concepts and the recent searches; and how the indexing of folders is going.

import { thumbnail } from "./api.js";
import { $, counted, el, icon, number, picture, refill } from "./dom.js";
import { closeButton, sheet, troubles } from "./prompts.js";
import { libraryUrl, on, state, takesPictures } from "./state.js";

const RECENT = 8;
const time = new Intl.DateTimeFormat("en", { timeStyle: "short" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

function place(href, symbol, label, note, isCurrent) {
  return el(
    "a",
    { className: "place", href, title: label, "aria-current": isCurrent ? "page" : undefined },
    el("span", { className: "cover" }, symbol),
    el("span", {}, label),
    el("small", {}, note),
  );
}

function when(text) {
  const date = new Date(text);
  return (date.toDateString() === new Date().toDateString() ? time : day).format(date);
}

let shownCount = null;

function showPlaces() {
  const { view, stats, concepts, sessions } = state;
  const isOpen = (id) => view?.path === `/v1/sessions/${id}`;
  const cover = (path, symbol) => picture(takesPictures() && path, symbol);
  const inLibrary = view && !view.isSession && !view.concept;
  shownCount = stats.images;
  refill($("#places"), place("/", icon("library"), "Library", number(stats.images), inLibrary));
  refill(
    $("#concepts"),
    concepts.map(({ id, name, images, cover_id, session_id }) =>
      place(
        libraryUrl({ concepts: [name] }),
        cover(cover_id && thumbnail(cover_id), "concept"),
        name,
        number(images),
        view?.concept?.id === id || isOpen(session_id),
      ),
    ),
    !concepts.length && el("p", {}, "A saved search appears here, and tags new pictures too."),
  );
  const saved = new Set(concepts.map(({ session_id }) => session_id));
  const recent = sessions.filter(({ id }) => !saved.has(id)).slice(0, RECENT);
  $("#recent-heading").hidden = !recent.length;
  refill(
    $("#recent"),
    recent.map(({ id, text, updated_at, thumbnail: path }) =>
      place(
        `/sessions/${id}`,
        cover(path, "search"),
        text ?? "By example",
        !text && when(updated_at),
        isOpen(id),
      ),
    ),
  );
}

function showIndexing() {
  const { active, found, added, duplicate, failed, warnings } = state.stats.indexing;
  const done = added + duplicate + failed;
  $("#indexing").hidden = !active;
  $("#indexing span").textContent =
    done && done < found ? `Indexing ${number(done)} of ${number(found)}` : "Reading your folders";
  const bar = $("#indexing progress");
  if (done && done < found) Object.assign(bar, { max: found, value: done });
  else bar.removeAttribute("value");
  const problems = failed + warnings.length;
  $("#open-report").hidden = !problems;
  $("#open-report span").textContent = `${counted(problems, "file")} with problems`;
}

function openReport() {
  const { added, unchanged, duplicate, failed, failures, warnings, skipped_because } =
    state.stats.indexing;
  const skipped = Object.entries(skipped_because).map(([why, count]) => [
    `skipped (${why})`,
    count,
  ]);
  const counts = [...Object.entries({ added, unchanged, duplicate, failed }), ...skipped];
  const text = counts
    .filter(([, count]) => count)
    .map(([what, count]) => `${number(count)} ${what}`);
  const list = [...failures.map((failure) => ({ ...failure, failed: true })), ...warnings];
  sheet(
    "Files in your folders",
    el("p", {}, text.join(" · ")),
    el("ul", { className: "troubles", tabIndex: 0 }, troubles(list)),
    el("footer", {}, closeButton("Close")),
  );
}

export function setUpSidebar() {
  on("lists", showPlaces);
  on("navigate", showPlaces);
  on("stats", () => {
    if (state.stats.images !== shownCount) showPlaces();
    showIndexing();
    $("#sign-out").hidden = !state.stats.signed_in;
    $("#read-only").hidden = state.stats.access === "write";
  });
  $("#open-report").onclick = openReport;
  $("#open-help").onclick = () => $("#help").showModal();
  $("#sidebar").addEventListener("click", ({ target }) => {
    if (target.closest(".place")) $("#sidebar").togglePopover(false);
  });
}
