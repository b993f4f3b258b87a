// Starts the page, routes its URLs and keeps it in step with the server.

import { ApiError, call } from "./api.js";
import { $, icon, onShortcut } from "./dom.js";
import { openFilters, tidy } from "./filters.js";
import { setUpIntake } from "./intake.js";
import { Library } from "./library.js";
import { setUpPrompts, toast } from "./prompts.js";
import { showFailure, showLoading } from "./screen.js";
import { setUpSearch } from "./searches.js";
import { clearSelection, selectAll, selected } from "./selection.js";
import { Session } from "./session.js";
import { setUpSidebar } from "./sidebar.js";
import { emit, navigate, on, refreshLists, refreshStats, state } from "./state.js";
import { results } from "./tiles.js";
import { setUpViewer } from "./viewer.js";

const POLL_MS = { busy: 1500, idle: 4000 };
const FEW = 50;

/** The library as it was left, so that Back returns to the same place in it. */
let left = null;
let shownUrl = null;
/** How the collection stood when the view was loaded. */
let seen = null;
const standing = ({ images, indexing } = state.stats) => `${images} ${!images && indexing.active}`;

async function route(round) {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  const back = round === "back" && left?.url === location.href && left.seen === standing() && left;
  if (state.view && !state.view.isSession)
    left = { view: state.view, url: shownUrl, scrollY, seen };
  [shownUrl, seen] = [location.href, standing()];
  const [, id] = location.pathname.match(/^\/sessions\/(.+)/) ?? [];
  const parameters = new URLSearchParams(location.search);
  $("#words").value = "";
  showLoading(Boolean(id));
  if (back) {
    state.view = back.view;
    state.view.render();
    scrollTo(0, back.scrollY);
    return refreshLists();
  }
  try {
    state.view = id
      ? new Session(id, parameters.get("show"))
      : new Library(tidy(JSON.parse(parameters.get("filter"))));
  } catch {
    state.view = new Library(null);
    return showFailure(new ApiError(400, "The filter in this link is incomplete."));
  }
  const isNew = Boolean(round?.results);
  await state.view.reload(isNew && round);
  if (isNew && matchMedia("(hover: none)").matches) $("#words").blur();
  else if (isNew) results.focus(0, { scroll: false });
  await refreshLists();
}

function catchUp() {
  seen = standing();
  $("#refresh").hidden = true;
  return Promise.all([state.view.reload(), refreshLists()]);
}

const isAtTopOfLibrary = () =>
  !state.view.isSession && scrollY < 200 && !selected.size && !$("dialog[open]");

/** New pictures appear by themselves only where that moves nothing the user is working on. */
function onStats() {
  if (!state.view || standing() === seen) return;
  const grown = state.stats.images > parseInt(seen);
  const aiming = results.items.length > FEW && $("#grid:is(:hover, :focus-within)");
  if (isAtTopOfLibrary() && !aiming) catchUp();
  else if (grown) $("#refresh").hidden = false;
  else seen = standing();
}

function showGate(part) {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  $("#app").hidden = part !== null;
  $("#gate").hidden = part === null;
  for (const each of ["#sign-in", "#gate-status"]) $(each).hidden = each !== part;
  if (part === "#sign-in") $("#key").focus();
}

async function poll() {
  let trouble = null;
  try {
    if (!document.hidden || !state.view) await refreshStats();
    if (!state.view) {
      await refreshLists();
      showGate(null);
      emit("navigate");
    }
  } catch (error) {
    if (error.status === 401) return showGate("#sign-in");
    trouble = error.message;
    $("#gate-status").textContent = trouble;
    $("#offline span").textContent = `${trouble} Trying again…`;
    if (!state.view) showGate("#gate-status");
  }
  $("#offline").hidden = !trouble;
  setTimeout(poll, trouble || state.stats.indexing.active ? POLL_MS.busy : POLL_MS.idle);
}

function setUpAccess() {
  $("#sign-in").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await call("POST", "/v1/sign-in", { key: $("#key").value.trim() });
      location.reload();
    } catch (error) {
      $("#sign-in-error").textContent = error.message;
      $("#key").select();
    }
  };
  $("#sign-out").onclick = async () => {
    await call("POST", "/v1/sign-out");
    location.assign("/");
  };
  addEventListener("unhandledrejection", (event) => {
    if (!(event.reason instanceof ApiError)) return;
    event.preventDefault();
    if (event.reason.status === 401) showGate("#sign-in");
    else toast(event.reason.message, { trouble: true });
  });
}

function setUpControls() {
  $("#skip").onclick = () => results.focus();
  $("#open-filters").onclick = openFilters;
  $("#select-all").onclick = selectAll;
  $("#refresh").onclick = () => {
    scrollTo(0, 0);
    return catchUp();
  };
  $("#show").onchange = ({ target }) => state.view.setShow(target.value);
  $("#fold").onclick = () =>
    state.view.alter({ fold_duplicates: !state.view.round.fold_duplicates });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]:not([download])");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(link.pathname + link.search);
  });
  document.addEventListener("keydown", (event) => {
    if ($("#app").hidden || $("dialog[open], :is(nav, .menu):popover-open")) return;
    const enterGrid = event.target === document.body && (() => results.focus());
    onShortcut(event, {
      "/": () => ($("#words").hidden ? $("#pick-example").click() : $("#words").select()),
      "?": () => $("#help").showModal(),
      a: selectAll,
      z: state.view.round && (() => state.view.undo()),
      Escape: clearSelection,
      ArrowRight: enterGrid,
      ArrowLeft: enterGrid,
    });
  });
}

for (const node of document.querySelectorAll("[data-icon]")) node.prepend(icon(node.dataset.icon));
history.scrollRestoration = "manual";
addEventListener("popstate", () => emit("navigate", "back"));
on("navigate", route);
on("stats", onStats);
on("ranked", () => (seen = standing()));
on("uploaded", () => standing() !== seen && isAtTopOfLibrary() && catchUp());
setUpAccess();
setUpControls();
setUpPrompts();
setUpSearch();
setUpIntake();
setUpSidebar();
setUpViewer();
poll();
