// The Export button and its menu.

import { takesPictures } from "../state/facts.js";
import { busy } from "../state/messages.js";
import { button } from "../ui/controls.js";
import { confirm } from "../ui/dialogs.js";
import { menuItem } from "../ui/menus.js";
import { counted, number } from "../wording.js";

const FORMATS = [
  ["csv", "CSV", "A table for a spreadsheet"],
  ["jsonl", "JSON Lines", "One record a line, for scripts"],
  ["zip", "Zip", "The original files"],
];

export const exportButton = (popovertarget, disabled, label = "Export") =>
  button(label, "download", undefined, { popovertarget, disabled, title: label });

async function exportWith(prepared) {
  const { count, unavailable, start } = await prepared;
  if (!unavailable) return start();
  return confirm({
    title: `${number(unavailable)} of ${counted(count, "original")} cannot be reached`,
    text: "Their folder or drive may be away. The zip will name them in missing.txt.",
    verb: `Export the other ${number(count - unavailable)}`,
    act: start,
  });
}

export const exportChoices = (prepare) =>
  FORMATS.filter(([format]) => format !== "zip" || takesPictures()).map(([format, label, note]) =>
    menuItem(label, note, () => busy(exportWith(prepare(format)))),
  );
