// Undo, for every page. The server keeps the history, and decides what the person's last action was.

import { dialog, h, key, toast } from "../dom.js";
import { updateDraft } from "./drafts.js";
import { getPageName, goTo } from "./navigation.js";
import { write } from "./outbox.js";

const WRITE_OPTIONS = { description: "an undo", isUndo: true };

// Reverses the person's last action, names it, and opens the page on which its effect can be seen.
// A large action, such as an import, is confirmed first, and so is one made on another page. Options:
//   ask   confirm any action first. Use it where the key could be taken to mean "back".
//   stay  do not open another page. A function is asked, with the action, whether to stay.
// Resolves to the action that was undone, or null.
export async function undo({ ask = false, stay = false } = {}) {
  let answer = await write("undo", { page: getPageName(), ask }, WRITE_OPTIONS);
  if (answer.confirm) {
    const question = h("p", `Your last action was ${answer.confirm.description}. Undo it?`);
    if (!await dialog("Undo", question, "Undo")) return null;
    answer = await write("undo", { action: answer.confirm.id }, { ...WRITE_OPTIONS, isLong: true });
  }
  const action = answer.undone;
  if (!action) {
    toast("There is nothing to undo.");
    return null;
  }
  toast(`Undid: ${action.description}`);
  if (action.document != null) updateDraft(action.document, { note: action.note, classes: action.classes });
  const shouldStay = typeof stay === "function" ? stay(action) : stay;
  if (action.address && !shouldStay) goTo(action.address);
  return action;
}

// Returns an Undo button for a page that wants its own. The one in the header is then hidden.
export function undoButton(onclick = () => undo(), shownKey = "U") {
  return h("button", { onclick, "aria-keyshortcuts": "U", "data-undo": true }, key(shownKey), "Undo");
}
