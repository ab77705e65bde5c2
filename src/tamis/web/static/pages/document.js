// One document, opened from a list. It follows other people's labels, and goes if it is removed.

import { showReader } from "../components/reader.js";
import { clearDraft } from "../core/drafts.js";
import { live } from "../core/live.js";
import { goBack } from "../core/navigation.js";
import { fill, h, key } from "../dom.js";

export async function documentPage(page, query) {
  const id = Number(query.get("id"));
  const chosen = query.get("from") ?? "search";
  const backButton = () => h("button", { onclick: goBack }, key("Esc"), "Back");
  const conflictStatus = h("p.soft", { role: "status" });
  let reader = null;

  function showGone() {
    reader = null;
    page.keys = { Escape: goBack };
    page.typeAhead = null;
    fill(page, h(".narrow", h("section.card", h("h1", "This document is not in the project"),
      h("p", "It may have been removed or erased."), backButton())));
    clearDraft(id);
  }

  function show({ document: doc }) {
    if (!doc) return showGone();
    fill(conflictStatus, doc.conflict ? "Your label settles this conflict." : "This conflict has been settled.");
    if (reader) return reader.update(doc);
    reader = showReader(page, doc, {
      chosen,
      searchWords: query.getAll("word"),
      above: backButton(),
      below: chosen === "conflict" && conflictStatus,
      onSaved: goBack,
      onPass: goBack,
      keys: { Escape: goBack },
    });
    return undefined;
  }

  await live(page, `documents/${id}/current`, show).ready;
}
