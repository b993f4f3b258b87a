// Files that are chosen, dropped or pasted.

import { takesPictures } from "../state/facts.js";
import { folderPaths, isPassedOver } from "../state/files.js";
import { busy, toast } from "../state/messages.js";
import { state } from "../state/store.js";
import { upload } from "../state/uploads.js";
import { $, h, render } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { offer, uses } from "./examples.js";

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
const isReady = () => !state.gate && takesPictures() && !$("dialog[open]");

function showZones() {
  const zones = Object.entries(uses()).filter(([, choice]) => choice);
  const zone = ([kind, { label, symbol, use }]) => {
    const properties = {
      class: kind,
      ondragenter: ({ currentTarget }) => currentTarget.classList.add("under"),
      ondragleave: ({ currentTarget }) => currentTarget.classList.remove("under"),
      async ondrop({ dataTransfer }) {
        const files = await busy(transferred(dataTransfer));
        return use(kind === "add" ? files : files.filter((file) => !isPassedOver(file)));
      },
    };
    return h("div", properties, icon(symbol), h("b", {}, label), NOTES[kind]);
  };
  render($("#drop"), zones.map(zone));
}

const hideZones = () => render($("#drop"));

export function setUpIntake() {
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
    if (!depth) hideZones();
  });
  // Left to itself, the browser would leave the page to show the file.
  addEventListener(
    "dragover",
    (event) => carriesFiles(event.dataTransfer) && event.preventDefault(),
  );
  addEventListener("drop", (event) => {
    if (carriesFiles(event.dataTransfer)) event.preventDefault();
    depth = 0;
    hideZones();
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
