// One document, opened from a list.

import { showReader } from "../components/reader.js";
import { read } from "../core/api.js";
import { goBack } from "../core/navigation.js";
import { h, key } from "../dom.js";

export async function documentPage(page, query) {
  const doc = await read(`documents/${Number(query.get("id"))}`);
  const chosen = query.get("from") ?? "search";
  showReader(page, doc, {
    chosen,
    searchWords: query.getAll("word"),
    above: h("button", { onclick: goBack }, key("Esc"), "Back"),
    below: chosen === "conflict" && h("p.soft", "Your label settles this conflict."),
    onSaved: goBack,
    onPass: goBack,
    keys: { Escape: goBack },
  });
}
