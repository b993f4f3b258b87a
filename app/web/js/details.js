// The facts, tags and file actions beside the large view.

import { call, get, thumbnail } from "./api.js";
import { $, button, chip, el, fill, icon, number, picture } from "./dom.js";
import { loadFacets } from "./filters.js";
import { ask, toast } from "./prompts.js";
import { select } from "./selection.js";
import { canWrite, libraryUrl, refreshLists, refreshStats } from "./state.js";
import { openViewer } from "./viewer.js";

const moment = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });
let shown = null;

export async function showDetails(item, onDeleted) {
  shown = item;
  $("#viewer-name").textContent = item.name;
  fill($("#viewer-facts"));
  const image = await get(`/v1/images/${item.id}`);
  if (shown !== item) return;
  const original = { className: "button", href: `/v1/images/${image.id}/file`, download: "" };
  fill(
    $("#viewer-facts"),
    image.warning &&
      el("p", { className: "notice trouble" }, icon("warning"), `Added, but ${image.warning}.`),
    facts([
      ["Taken", image.taken_at && moment.format(new Date(image.taken_at))],
      ["Added", moment.format(new Date(image.added_at))],
      [
        "Size",
        image.width && `${number(image.width)} × ${number(image.height)} · ${bytes(image.size)}`,
      ],
      ["Score", item.score?.toFixed(2)],
      ...image.paths.map((path) => ["File", path]),
    ]),
    section("Concepts", image.concepts.length && conceptLinks(image.concepts)),
    section("Tags", (image.tags.length || canWrite()) && tagEditor(image)),
    section("Metadata", Object.keys(image.metadata).length && metadata(image.metadata)),
    section("Near-duplicates", item.duplicates?.length && duplicates(item.duplicates)),
    el(
      "div",
      { className: "row" },
      image.width && el("a", original, icon("download"), "Original"),
      canWrite() && button("Delete", "trash", () => askToDelete(image, onDeleted)),
    ),
  );
}

const section = (title, content) => content && el("section", {}, el("h3", {}, title), content);

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el(
    "dl",
    {},
    known.map(([term, value]) => [el("dt", {}, term), el("dd", {}, value)]),
  );
}

function metadata(entries) {
  const text = (value) => (value && typeof value === "string" ? value : JSON.stringify(value));
  return facts(Object.entries(entries).map(([key, value]) => [key, text(value)]));
}

function bytes(count) {
  return count >= 1e6 ? `${(count / 1e6).toFixed(1)} MB` : `${Math.ceil(count / 1e3)} kB`;
}

function conceptLinks(names) {
  const link = (name) =>
    el("a", { className: "chip", href: libraryUrl({ concepts: [name] }) }, el("span", {}, name));
  return el("div", { className: "chips" }, names.map(link));
}

function duplicates(ids) {
  const one = (id) => {
    const onclick = async () => openViewer(await get(`/v1/images/${id}`));
    const properties = { className: "open", "aria-label": "Open near-duplicate", onclick };
    return el("span", { className: "example" }, el("button", properties, picture(thumbnail(id))));
  };
  return el("div", { className: "examples" }, el("div", {}, ids.map(one)));
}

function tagEditor(image) {
  const chips = el("div", { className: "chips" });
  const input = el("input", {
    placeholder: "Add a tag",
    "aria-label": "Add a tag",
    list: "known-tags",
    maxLength: 256,
    onfocus: loadFacets,
  });
  const show = (tags) => {
    const remover = (tag) => canWrite() && (() => change({ remove: [tag] }));
    fill(
      chips,
      tags.map((tag) => chip(tag, remover(tag))),
    );
  };
  const change = async (fields) => {
    await call("POST", "/v1/tags", { ids: [image.id], ...fields });
    show((await get(`/v1/images/${image.id}`)).tags);
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const tag = input.value.trim();
    input.value = "";
    if (tag) await change({ add: [tag] });
  };
  show(image.tags);
  return el("form", { onsubmit }, chips, canWrite() && input);
}

function askToDelete(image, onDeleted) {
  ask({
    title: "Delete this picture?",
    text: image.paths.length
      ? "It leaves the library and every search. Its file stays in your folder."
      : "It leaves the library and every search, and its stored file is erased for good.",
    verb: "Delete",
    danger: true,
    async act() {
      await call("DELETE", `/v1/images/${image.id}`);
      select([image.id], false);
      await onDeleted();
      await Promise.all([refreshStats(), refreshLists()]);
      toast(`Deleted ${image.name}`);
    },
  });
}
