// The Review page: step through the labels that the audit doubts, and keep or change each.

import { showReader } from "../components/reader.js";
import { read } from "../core/api.js";
import { live } from "../core/live.js";
import { labelName } from "../core/state.js";
import { undo } from "../core/undo.js";
import { fill, h, key } from "../dom.js";

export function reviewPage(page) {
  function showMessage(text) {
    const card = h("section.card", h("p", text));
    page.keys = {};
    fill(page, h(".narrow", h("h1", "Review"), card));
    return card;
  }

  async function showSuspect(suspects, index) {
    if (index === suspects.length) return showMessage("You have been through every doubtful label.");
    const doc = await read(`documents/${suspects[index].id}`);
    const showNext = () => showSuspect(suspects, index + 1);
    if (!doc.classes) return showNext();
    const keys = {};
    function above(save) {
      keys.k = () => save(doc.classes);
      return [
        h("p.notice", `${index + 1} of ${suspects.length}. This is labelled `, h("b", labelName(doc.classes)),
          ". The model suggests ", h("b", labelName(suspects[index].suggested)), ", and can be wrong."),
        h("button", { onclick: keys.k, "aria-keyshortcuts": "K" }, key("K"), "Keep the label"),
      ];
    }
    const onUndo = () => undo({ ask: true });
    return showReader(page, doc, { chosen: "review", onSaved: showNext, onPass: showNext, onUndo, above, keys });
  }

  // The view ends when the first suspect takes the card's place.
  const card = showMessage("Looking for labels that may be wrong…");
  live(card, "review", ({ suspects, reason, working }) => {
    if (working) return undefined;
    if (suspects.length > 0) return showSuspect(suspects, 0);
    const text = reason ? `Nothing can be reviewed yet. ${reason}` : "The model doubts no label that has not been reviewed.";
    return fill(card, h("p", text));
  });
}
