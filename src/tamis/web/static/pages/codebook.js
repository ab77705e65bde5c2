// The Codebook page: each class's definition and examples.

import { entryBody, entryHeading } from "../components/codebook-panel.js";
import { codebookImporter } from "../components/codebook-upload.js";
import { download } from "../components/downloads.js";
import { likeliestSetting } from "../components/likeliest.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { card, counted, field, fill, form, h, number, toast } from "../dom.js";

// The open editor of each class. These outlive the page, so a visit to another loses no typing.
const editors = new Map();
let redrawPage = () => {};

export function codebookPage(page) {
  const list = h("section.card.codebook");
  const search = h("input", { type: "search", "aria-label": "Search the codebook", placeholder: "Search the codebook", maxlength: 1000 });
  let start = 0;
  let latest;

  function turnTo(position) {
    start = position;
    view.refresh();
  }

  function draw(answer = latest) {
    latest = answer;
    const focused = document.activeElement;
    const rows = answer.entries.map((entry) => editors.get(editorKey(entry)) ?? entryRow(entry));
    const emptyText = search.value.trim() ? "No class has those words." : "There are no classes yet. Add one, or import a codebook.";
    fill(list, rows.length > 0 ? rows : h("p.soft", emptyText), pager(answer, start, turnTo));
    // An editor that is put back has its text, but has lost the focus.
    if (list.contains(focused)) focused.focus({ preventScroll: true });
  }

  async function addClass(data) {
    const name = data.get("name").trim();
    await write("classes", { name }, { description: `the class “${name}”` });
    addForm.reset();
    toast(`Added “${name}”.`);
  }

  const addForm = form(addClass, h(".row",
    h("input", { name: "name", "aria-label": "New class", placeholder: "New class", required: true, maxlength: 200 }),
    h("button", "Add")));
  const downloadButton = (kind, title) =>
    h("button", { onclick: ({ target }) => download(`codebook/export?kind=${kind}`, `-codebook.${kind}`, target) }, title);
  search.addEventListener("input", () => turnTo(0));
  fill(page, h(".narrow",
    h("h1", "Codebook"),
    h("p.soft", "Say what each class means, and give examples. They show while you label, and the model learns from them. ",
      "To rename or merge classes, go to ", h("a", { href: "#/settings" }, "Settings"), "."),
    h(".row", search),
    list,
    addForm,
    card("File", codebookImporter(), h(".row", downloadButton("xlsx", "Download as a spreadsheet"), downloadButton("csv", "Download as CSV"))),
    card("This browser", likeliestSetting())));
  redrawPage = draw;
  const view = live(list, () => `codebook?${new URLSearchParams({ q: search.value, start })}`, draw);
}

function editorKey(entry) {
  return `${state.projectId} ${entry.id}`;
}

function entryRow(entry) {
  function edit() {
    const editor = entryEditor(entry);
    editors.set(editorKey(entry), editor);
    redrawPage();
    editor.elements.description.focus();
  }
  const isBlank = !entry.description && entry.examples.length === 0;
  return h(".entry",
    h(".row",
      h("h2", entryHeading(entry)),
      h("span.soft", entry.parent && `in ${entry.parent} · `, counted(state.counts[entry.id] ?? 0, "label")),
      h("button", { onclick: edit, "aria-label": `Edit ${entry.label}`, "data-id": entry.id }, "Edit")),
    isBlank ? h("p.soft", "No definition yet.") : entryBody(entry));
}

function entryEditor(original) {
  function close() {
    editors.delete(editorKey(original));
    redrawPage();
    document.querySelector(`.codebook [data-id="${original.id}"]`)?.focus();
  }
  async function save(data) {
    const edited = { ...Object.fromEntries(data), examples: data.get("examples").split("\n") };
    await write("codebook/entry", { id: original.id, edited, original }, { description: `the definition of “${original.label}”` });
    toast(`Saved the entry of “${original.label}”.`);
    close();
  }
  return form(save, { class: "entry" },
    h("h2", original.label),
    field("Definition", h("textarea", { name: "description", rows: 3, maxlength: 20000 }, original.description),
      "Use the words that such documents use."),
    field("Examples", h("textarea", { name: "examples", rows: 3, maxlength: 20000 }, original.examples.join("\n")), "One on each line."),
    field("Name", h("input", { name: "name", value: original.name, maxlength: 500 }), "Optional. Shown beside a class that is a code."),
    field("Parent", h("input", { name: "parent", value: original.parent, maxlength: 500 }), "Optional. The broader class."),
    h(".row", h("button.primary", "Save"), h("button", { type: "button", onclick: close }, "Cancel")));
}

function pager({ total, page_size: size }, start, turnTo) {
  if (total <= size && start === 0) return null;
  return h(".row",
    h("button", { disabled: start === 0, onclick: () => turnTo(start - size) }, "Previous"),
    h("button", { disabled: start + size >= total, onclick: () => turnTo(start + size) }, "Next"),
    h("span.soft", `${number(Math.min(start + 1, total))} to ${number(Math.min(start + size, total))} of ${number(total)}`));
}
