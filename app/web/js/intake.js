// Files that are chosen, dropped or pasted.

import { $, el, fill, icon } from "./dom.js";
import { menuItem, toast } from "./prompts.js";
import { busy, offer, uses } from "./searches.js";
import { canAdd, on, state, takesPictures } from "./state.js";
import { folderPaths, isPassedOver, upload } from "./uploads.js";

const NOTES = {
  add: "Stored, indexed and searchable",
  search: "Start a search; nothing is added to the library",
  right: "More like this",
  wrong: "Fewer like this",
};

const promised = (call) => new Promise((resolve, reject) => call(resolve, reject));

async function filesIn(entry) {
  if (entry.isFile) {
    const file = await promised((...settle) => entry.file(...settle));
    folderPaths.set(file, entry.fullPath.slice(1));
    return [file];
  }
  const reader = entry.createReader();
  const found = [];
  // A reader hands over a hundred entries at a time.
  for (let some; (some = await promised((...settle) => reader.readEntries(...settle))).length;) {
    found.push(await Promise.all(some.map(filesOrComplaint)));
  }
  return found.flat(2);
}

function filesOrComplaint(entry) {
  return filesIn(entry).catch(() => {
    toast(`The browser cannot read ${entry.fullPath.slice(1)}`, { trouble: true });
    return [];
  });
}

/** The browser takes `transfer` away when the event ends, so this reads it before any wait. */
async function transferred(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const files = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesOrComplaint(entry) : [item.getAsFile()];
  });
  return (await Promise.all(files)).flat();
}

const carriesFiles = (transfer) => transfer?.types.includes("Files");
const isReady = () => state.view && takesPictures() && !$("#app").hidden && !$("dialog[open]");

function showZones() {
  const { add, search, right, wrong } = uses();
  const zones = Object.entries({ add, search, right, wrong }).filter(([, use]) => use);
  const zone = ([kind, [label, symbol, , use]]) => {
    const node = el("div", { className: kind }, icon(symbol), el("b", {}, label), NOTES[kind]);
    node.ondragenter = () => node.classList.add("under");
    node.ondragleave = () => node.classList.remove("under");
    node.ondrop = async ({ dataTransfer }) => {
      const files = await busy(transferred(dataTransfer));
      return use(kind === "add" ? files : files.filter((file) => !isPassedOver(file)));
    };
    return node;
  };
  fill($("#drop"), zones.map(zone)).hidden = !zones.length;
}

export function setUpIntake() {
  fill(
    $("#add-menu"),
    menuItem("Pictures", "Or drop or paste them anywhere", () => $("#files").click()),
    menuItem("A folder", "With everything inside it", () => $("#folder").click()),
  );
  on("stats", () => ($("#add").hidden = !canAdd()));
  for (const input of [$("#files"), $("#folder")]) {
    input.onchange = () => {
      const files = [...input.files];
      input.value = "";
      return files.length && upload(files);
    };
  }

  let depth = 0;
  addEventListener("dragenter", ({ dataTransfer }) => {
    if (depth++ === 0 && carriesFiles(dataTransfer) && isReady()) showZones();
  });
  addEventListener("dragleave", () => {
    depth = Math.max(0, depth - 1);
    if (!depth) $("#drop").hidden = true;
  });
  // Left to itself, the browser would leave the page to show the file.
  addEventListener(
    "dragover",
    (event) => carriesFiles(event.dataTransfer) && event.preventDefault(),
  );
  addEventListener("drop", (event) => {
    if (carriesFiles(event.dataTransfer)) event.preventDefault();
    depth = 0;
    $("#drop").hidden = true;
  });

  addEventListener("paste", async (event) => {
    if (!carriesFiles(event.clipboardData) || !isReady()) return;
    event.preventDefault();
    const files = await transferred(event.clipboardData);
    const { add, search, right, wrong } = uses();
    if (search) await offer(files, [add, ...(right ? [wrong, right] : [search])]);
    else if (add) await upload(files);
  });
}
