// What an import would do, as the server finds by importing into a copy of the project.

import { describeFailure, isTemporary, send } from "../core/http.js";
import { counted, fill, h, number, table } from "../dom.js";

const OUTCOMES = {
  new: "Added",
  duplicate: "Added, as a duplicate",
  known: "Passed over: already here",
  removed: "Stays removed",
};
const MAX_LISTED_CLASSES = 12;

// Returns `{ element, show }`. `show(request)` previews that import, and `show(null)` clears the preview.
// `onReady` hears whether what is on screen is the preview of the latest request, with no error.
export function importPreview(onReady) {
  const content = h("");
  const status = h("p.soft", { role: "status" });
  const element = h("section.import-preview", { "aria-label": "Preview" }, h("h3", "What will happen"), content, status);
  let wanted = null;
  let isLoading = false;

  // One request runs at a time, since each makes the server read the whole file.
  async function show(request) {
    wanted = request;
    onReady(false);
    element.ariaBusy = "true";
    fill(status, "Working it out…");
    if (isLoading) return;
    isLoading = true;
    let asked;
    let outcome;
    do {
      asked = wanted;
      outcome = await load(asked);
    } while (asked !== wanted);
    isLoading = false;
    fill(content, outcome.children);
    fill(status, outcome.isValid && "Nothing has been stored yet. You can undo an import afterwards.");
    element.ariaBusy = "false";
    onReady(outcome.isValid);
  }

  async function load(request) {
    if (!request) return { children: h("p", "Tick at least one column of text."), isValid: false };
    try {
      const preview = await (await send("preview", request)).json();
      return { children: describePreview(preview), isValid: true };
    } catch (error) {
      const retry = isTemporary(error) && h("button", { type: "button", onclick: () => show(wanted) }, "Try again");
      return { children: [h("p.warning", { role: "alert" }, describeFailure(error)), retry], isValid: false };
    }
  }

  return { element, show };
}

function describePreview(preview) {
  const classes = preview.new_classes;
  const unlisted = classes.length - MAX_LISTED_CLASSES;
  const nonZero = (count, text) => count > 0 && text;
  return [
    preview.warnings.map((warning) => h("p.warning", { role: "alert" }, warning)),
    h("dl",
      entry("Added", [
        counted(preview.added, "document"),
        counted(preview.added_labels, "label"),
        nonZero(preview.copies, `${counted(preview.copies, "duplicate row")}, kept with the first of the same text or paper`),
      ]),
      classes.length > 0 && [
        h("dt", classes.length === 1 ? "1 new class" : `${number(classes.length)} new classes`),
        h("dd", classes.slice(0, MAX_LISTED_CLASSES).map((name) => h("span.chip", name)), unlisted > 0 && `and ${number(unlisted)} more`),
      ],
      entry("Changed", [
        nonZero(preview.changed_labels, counted(preview.changed_labels, "label")),
        nonZero(preview.filled, `${counted(preview.filled, "row")} with blank cells that the file fills`),
        nonZero(preview.merged, `${counted(preview.merged, "document")} joined with the same paper`),
      ]),
      entry("Passed over", [
        nonZero(preview.known, `${counted(preview.known, "row")} that the project has`),
        nonZero(preview.overruled_labels, `${counted(preview.overruled_labels, "label")} where a person said otherwise`),
      ])),
    preview.notes.map((note) => h("p.soft", note)),
    rowsTable(preview),
  ];
}

function entry(title, parts) {
  return [h("dt", title), h("dd", parts.filter(Boolean).join("; ") || "Nothing")];
}

function rowsTable({ first_rows: rows, records }) {
  if (rows.length === 0) return null;
  const header = [...rows[0].fields.map(([name]) => name), "Label", "This row"];
  const cells = rows.map(({ fields, label, outcome }) =>
    [...fields.map(([, text]) => text), label && (label.join(", ") || "no class"), OUTCOMES[outcome]]);
  const element = table(header, cells);
  element.prepend(h("caption.soft", rows.length < records ? `The first ${rows.length} rows, as they will be read` : "As it will be read"));
  return h(".scrolling", { tabindex: 0, role: "group", "aria-label": "First rows" }, element);
}
