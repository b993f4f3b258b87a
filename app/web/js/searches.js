// The ways to start a session: words, stored pictures, a crop, or files.

import { call } from "./api.js";
import { Cropper } from "./crop.js";
import { $, button, counted, el } from "./dom.js";
import { closeButton, sheet } from "./prompts.js";
import { PAGE } from "./screen.js";
import { canAdd, navigate, on, state, takesPictures } from "./state.js";
import { upload } from "./uploads.js";

let latest = null;

/** Shows that the page is at work until `promise` settles. */
export async function busy(promise) {
  $("header").classList.add("busy");
  try {
    return await promise;
  } finally {
    $("header").classList.remove("busy");
  }
}

async function start(path, body) {
  const request = (latest = call("POST", path, body));
  const round = await busy(request);
  if (request === latest) navigate(`/sessions/${round.id}`, round);
}

/** A new search keeps the filter whose chips are on screen. */
const keptFilter = () => (state.view.concept ? null : state.view.filter);

export const search = (fields) =>
  start("/v1/sessions", { ...fields, filter: keptFilter(), limit: PAGE });

export const findSimilar = (ids) => search({ positives: ids });

export function examplesForm(files, positive, box, limit) {
  const form = new FormData();
  for (const file of files) form.append(positive ? "positives" : "negatives", file);
  if (box) form.append("boxes", JSON.stringify([box]));
  form.append("limit", limit);
  return form;
}

export function searchWithFiles(files, box) {
  const form = examplesForm(files, true, box, PAGE);
  if (keptFilter()) form.append("filter", JSON.stringify(keptFilter()));
  return start("/v1/sessions/upload", form);
}

/** What files can be used for on this screen, each as [label, icon, class, use(files, box)]. */
export function uses() {
  const { view } = state;
  const teach = (positive) => (files, box) => busy(view.addExamples(files, positive, box));
  return {
    right: view.round && ["Add as right", "check", "right", teach(true)],
    wrong: view.round && ["Add as wrong", "cross", "wrong", teach(false)],
    search: state.stats.images && ["Find similar", "search", "primary", searchWithFiles],
    add: canAdd() && ["Add to library", "plus", "", (files) => upload(files)],
  };
}

/** Shows files with a choice of uses. A single picture that the browser can draw may be cropped. */
export async function offer(files, choices) {
  const bitmap = files.length === 1 && (await createImageBitmap(files[0]).catch(() => null));
  const frame = bitmap && el("div", { className: "frame" }, preview(bitmap));
  const cropper = frame && new Cropper(frame);
  const actions = choices.filter(Boolean).map(([label, symbol, className, use]) => {
    const choose = () => {
      dialog.close();
      return use(files, cropper?.box);
    };
    return button(label, symbol, choose, { className });
  });
  const dialog = sheet(
    files.length === 1 ? files[0].name : counted(files.length, "file"),
    frame && el("div", { className: "offered" }, frame),
    frame && el("p", {}, "Use the whole picture, or drag over the part you want."),
    el("footer", {}, closeButton("Cancel"), actions),
  );
  actions.at(-1)?.focus();
  dialog.addEventListener("keydown", (event) => cropper && cropper.onKey(event));
}

function preview(bitmap) {
  const scale = Math.min(1, 1200 / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const canvas = el("canvas", { width, height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return canvas;
}

/** Asks for files: to add to the session as right or wrong, or else for a new search. */
export function pickExample(positive) {
  const input = $("#example-files");
  const use = positive === undefined ? "search" : positive ? "right" : "wrong";
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    return files.length && offer(files, [uses()[use]]);
  };
  input.click();
}

export function setUpSearch() {
  $("#search").onsubmit = async (event) => {
    event.preventDefault();
    const text = $("#words").value.trim();
    if (text) await search({ text });
  };
  $("#pick-example").onclick = () => pickExample();
  on("navigate", () => (latest = null));
  on("stats", () => {
    $("#search").hidden = !takesPictures() || !state.stats.images;
    $("#words").hidden = !state.stats.words;
  });
}
