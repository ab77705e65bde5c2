// Reasons for exclusion: the buttons beside a document, and the form that edits the list.

import { live, liveState } from "../core/live.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { card, fill, form, h, key, toast } from "../dom.js";
import { documentSubject } from "./document-view.js";

// With two classes, 1 and 2 are theirs.
const REASON_DIGITS = [..."34567890"];

// Returns the reasons' buttons for `doc`, and their keys.
//
// On a document that is excluded already, a button changes only the reason. On any other it calls
// `save(classes, reasonId)`, which excludes the document and gives the reason in one step.
export function reasonPicker(doc, save) {
  const { reasons = [], settings } = state;
  const otherClasses = state.classes.filter(({ id }) => id !== settings.positive);
  const isBinary = otherClasses.length === 1 && !settings.multi_label;
  const isExcluded = Boolean(doc.classes) && !doc.classes.includes(settings.positive);
  if (reasons.length === 0 || !(isBinary || isExcluded)) return { element: null, keys: {} };

  async function choose({ id, name }) {
    if (!isExcluded) return save([otherClasses[0].id], id);
    await write("reason", { document: doc.id, reason: id }, { description: "a reason for exclusion", subject: documentSubject(doc) });
    return toast(id ? `Saved the reason: ${name}` : "Cleared the reason");
  }

  const choices = isExcluded ? [...reasons, { id: null, name: "No reason" }] : reasons;
  const keys = {};
  const buttons = choices.map((choice, index) => {
    const digit = isBinary && choice.id ? REASON_DIGITS[index] : undefined;
    if (digit) keys[digit] = () => choose(choice);
    return h("button", { onclick: () => choose(choice), "aria-keyshortcuts": digit }, digit && key(digit), h("span", choice.name));
  });
  const title = isExcluded ? "Reason for exclusion" : "Or exclude with a reason";
  const element = h(".reasons", { role: "group", "aria-label": title }, h("p.soft", title), buttons);
  if (isExcluded) {
    live(element, `documents/${doc.id}`, ({ reason }) => {
      buttons.forEach((button, index) => button.setAttribute("aria-pressed", String(choices[index].id === reason)));
    });
  }
  return { element, keys };
}

// Returns the card of the Settings page that adds, renames and removes reasons.
export function reasonsCard() {
  const content = h("");
  let drawn;
  // An undo or a colleague may change the list. Other changes must not wipe what is being typed.
  liveState(content, () => {
    if (drawn === JSON.stringify(state.reasons)) return;
    drawn = JSON.stringify(state.reasons);
    fill(content, reasonForms(state.reasons));
  });
  return card("Reasons for exclusion",
    h("p.soft", "Each reason gets a button beside the document. Giving one is optional, and the report counts them."),
    content);
}

function reasonForms(reasons) {
  async function saveList(list, message) {
    await write("reasons", { reasons: list }, { description: "the reasons for exclusion" });
    toast(message);
  }
  const nameBox = (attributes) => h("input", { name: "name", required: true, maxlength: 200, ...attributes });

  function editForm(reason) {
    const rename = (data) => saveList(
      reasons.map((entry) => (entry === reason ? { id: reason.id, name: data.get("name") } : entry)), "Renamed the reason.");
    const remove = () => saveList(reasons.filter((entry) => entry !== reason), "Removed the reason. Undo brings it back.");
    return form(rename, h(".row",
      nameBox({ value: reason.name, "aria-label": `Name of the reason ${reason.name}` }),
      h("button", { "aria-label": `Save the reason ${reason.name}` }, "Save"),
      h("button", { type: "button", onclick: remove, "aria-label": `Remove the reason ${reason.name}` }, "Remove")));
  }

  async function add(data) {
    await saveList([...reasons, { name: data.get("name") }], "Added the reason.");
    document.querySelector("[data-new-reason]")?.focus();
  }
  return [
    reasons.map(editForm),
    form(add, h(".row",
      nameBox({ "aria-label": "A new reason", placeholder: "A new reason", "data-new-reason": true }),
      h("button", "Add reason"))),
  ];
}
