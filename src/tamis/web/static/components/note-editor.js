// The box in which a person writes their note on a document.

import { getDraft, updateDraft } from "../core/drafts.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { h, toast } from "../dom.js";
import { documentSubject } from "./document-view.js";

const MAX_NOTE_LENGTH = 10000;

// Returns `{ element, open, textForLabel }`.
//
// On a document that was handed out, the note is saved with the label or the skip. One that was
// opened from a list may get no new label, so there the note is saved as soon as the box is left.
export function noteEditor(doc) {
  const savesItself = doc.notes !== undefined;
  let savedText = doc.notes?.find((note) => note.person === state.person)?.text ?? "";
  const box = h("textarea", {
    "aria-label": "Note",
    placeholder: savesItself ? "A note. Esc saves it and leaves the box." : "A note, saved with your label. Esc leaves the box.",
    rows: 2,
    maxlength: MAX_NOTE_LENGTH,
    oninput: () => updateDraft(doc.id, { note: box.value }),
  }, getDraft(doc.id).note || savedText);
  const deleteButton = h("button", { onclick: deleteNote, hidden: !savedText }, "Delete note");
  const element = h(".note-editor", { hidden: !box.value }, box,
    savesItself && h(".row", h("button", { onclick: save }, "Save note"), deleteButton));

  async function save() {
    const text = box.value.trim();
    const previous = savedText;
    if (text === previous) return;
    savedText = text;
    updateDraft(doc.id, { note: "" });
    try {
      const description = text ? "a note" : "the deletion of a note";
      await write("note", { document: doc.id, note: text }, { description, subject: documentSubject(doc) });
    } catch (error) {
      savedText = previous;
      updateDraft(doc.id, { note: text });
      throw error;
    }
    deleteButton.hidden = !savedText;
    toast(text ? "Saved the note." : "Deleted the note.");
  }

  function deleteNote() {
    box.value = "";
    return save();
  }

  function open() {
    element.hidden = false;
    box.focus();
    box.setSelectionRange(box.value.length, box.value.length);
  }

  if (savesItself) {
    box.addEventListener("change", save);
    // The browser's Back button and a reload take the box away without a change event.
    box.addEventListener("focus", () => {
      const editing = new AbortController();
      box.addEventListener("blur", () => editing.abort(), { once: true });
      for (const name of ["hashchange", "pagehide"]) addEventListener(name, save, { once: true, signal: editing.signal });
    });
  }
  // A draft that was restored, and not edited, has not been saved yet.
  const textForLabel = () => (box.value.trim() === savedText ? "" : box.value);
  return { element, open, textForLabel };
}
