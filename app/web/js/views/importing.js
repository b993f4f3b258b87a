// The dialog in which other tools' labels are imported, and its report.

import { call } from "../api.js";
import { sync } from "../state/sync.js";
import { button, checkbox, troubles } from "../ui/controls.js";
import { form, sheet } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { counted, number } from "../wording.js";

const SECONDS = 3600;
const REMARKS = {
  unmatched: "Not found",
  ambiguous: "Ambiguous",
  conflicts: "Left as they were",
  warnings: "Warnings",
};

function showReport(done) {
  const classes = counted(done.classes.length, "class", "classes");
  const remarks = ([kind, title]) =>
    done[kind].length && [
      h("h3", {}, `${title}: ${number(done.counts[kind])}`),
      troubles(done[kind]),
    ];
  sheet("Labels imported", ({ close }) => [
    h("p", {}, `${counted(done.matched, "picture")} matched, in ${classes}.`),
    Object.entries(REMARKS).map(remarks),
    h("footer", {}, button("Close", null, close)),
  ]);
}

export function askForLabels() {
  const act = async (node) => {
    const given = new FormData(node);
    if (!given.get("by").trim()) given.delete("by");
    showReport(await call("POST", "/v1/labels/import", given, { seconds: SECONDS }));
    sync();
  };
  const by = { name: "by", maxlength: 256, placeholder: "None: each class becomes a concept" };
  sheet("Import labels", (controls) =>
    form(
      controls,
      { verb: "Import", act },
      h("p", {}, "COCO or CSV for pictures that are here, or a zip of YOLO, VOC or class folders."),
      h("label", {}, "File", h("input", { name: "file", type: "file", required: true })),
      h("label", {}, "Metadata key for the classes", h("input", by)),
      checkbox("The pictures may show more than their labels say", { name: "partial" }),
    ),
  );
}
