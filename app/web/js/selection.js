// The selected pictures, and the bar that acts on them.

import { call, send } from "./api.js";
import { $, button, counted, el, fill, number, refill } from "./dom.js";
import { loadFacets } from "./filters.js";
import { ask, menuItem, toast } from "./prompts.js";
import { exportFormats } from "./screen.js";
import { busy, findSimilar } from "./searches.js";
import { canWrite, state } from "./state.js";
import { results } from "./tiles.js";

// The API's limit on the ids in one request.
const MOST = 100_000;

export const selected = new Set();

export function select(ids, wanted = true) {
  for (const id of ids) selected[wanted ? "add" : "delete"](id);
  const hadFocus = $("#selection").contains(document.activeElement);
  $("#selection").hidden = !selected.size;
  $("#grid").classList.toggle("selecting", selected.size > 0);
  results.repaint();
  if (selected.size) showBar();
  else if (hadFocus) results.focus();
}

export function clearSelection() {
  if (selected.size) select([...selected], false);
}

export async function selectAll() {
  const { view } = state;
  if (view.count > MOST) {
    const advice = "Narrow them with a filter, or export a search or a concept whole.";
    return toast(`At most ${number(MOST)} pictures can be selected. ${advice}`, { trouble: true });
  }
  const ids = await busy(view.allIds());
  if (state.view === view) select(ids);
}

function showBar() {
  const { view } = state;
  const exporter = button("Export", "download");
  exporter.setAttribute("popovertarget", "selection-menu");
  refill(
    $("#selection"),
    el("b", { role: "status" }, `${number(selected.size)} selected`),
    view.isSession
      ? [
          button("Right", "check", () => view.judgeSelection(true), { className: "right" }),
          button("Wrong", "cross", () => view.judgeSelection(false), { className: "wrong" }),
        ]
      : button("Find similar", "search", () => findSimilar([...selected])),
    canWrite() && button("Tag", "tag", askForTag),
    exporter,
    button("Done", null, clearSelection, { className: "done" }),
  );
  fill(
    $("#selection-menu"),
    exportFormats().map(([format, label, note]) =>
      menuItem(label, note, () => busy(download(format))),
    ),
  );
}

function askForTag() {
  const pictures = counted(selected.size, "picture");
  ask({
    title: `Tag ${pictures}`,
    input: { label: "Tag", properties: { list: "known-tags" } },
    verb: "Add tag",
    async act(tag) {
      await call("POST", "/v1/tags", { ids: [...selected], add: [tag] });
      toast(`Tagged ${pictures} “${tag}”`);
    },
  });
  return loadFacets();
}

async function download(format) {
  const reply = await send("POST", "/v1/export", { ids: [...selected], format });
  const href = URL.createObjectURL(await reply.blob());
  el("a", { href, download: `selection.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
