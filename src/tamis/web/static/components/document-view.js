// One document, set for reading: its text, its other columns, and what people have said about it.

import { getPreference, setPreference } from "../core/preferences.js";
import { fill, h, marked } from "../dom.js";
import { cellContent } from "./cell.js";
import { judgementList } from "./judgements.js";

// A lone text shorter than this is set in larger type.
const MAX_BRIEF_LENGTH = 240;
const MAX_TITLE_LENGTH = 400;
const MAX_NAME_LENGTH = 40;

// Returns `{ element, markWords, showJudgements }`. `searchWords` are marked until `markWords` is given the model's words,
// as triples of field, word and weight.
export function documentView(doc, searchWords = []) {
  const body = h("");
  const texts = doc.texts.filter(([, text]) => text.trim());

  function markWords(modelWords) {
    if (texts.length === 0) return fill(body, h("p.soft", "This document has no text."));
    return fill(body, texts.map(([field, text], index) => {
      const marks = modelWords
        .filter(([wordField]) => wordField === field)
        .map(([, word, weight]) => [word, weight > 0 ? "for" : "against"]);
      const content = marks.length > 0 ? marked(text, marks) : marked(text, searchWords.map((word) => [word]), true);
      return h(chooseElement(text, index, texts.length), { dir: "auto" }, content);
    }));
  }

  const judgements = h("");
  const showJudgements = (current) => fill(judgements, judgementList(current));
  markWords([]);
  showJudgements(doc);
  const element = h("article.card", { tabindex: -1, "aria-label": "Document", "data-id": doc.id },
    doc.recheck && h("p.soft", "This one was labelled in bulk. It is shown so that quality is measured on documents that somebody has read."),
    doc.shown.length > 0 && h("dl.shown", doc.shown.map((cell) => h("", describeCell(cell)))),
    body,
    doc.cut && h("p.soft", "The rest is too long to show. The model reads all of it."),
    doc.details.length > 0 && otherColumns(doc.details),
    judgements);
  return { element, markWords, showJudgements };
}

// Returns the `subject` of a write about a document: its first words, and the address that opens it.
export function documentSubject(doc, chosen = "history") {
  const characters = [...(doc.texts.find(([, text]) => text.trim())?.[1].trim() ?? "").slice(0, 2 * MAX_NAME_LENGTH)];
  const name = characters.slice(0, MAX_NAME_LENGTH).join("") + (characters.length > MAX_NAME_LENGTH ? "…" : "");
  return { name: name ? `“${name}”` : "a document with no text", address: `#/document?id=${doc.id}&from=${chosen}` };
}

function chooseElement(text, index, count) {
  if (count === 1) return text.length < MAX_BRIEF_LENGTH ? "p.text.brief" : "p.text";
  return index === 0 && text.length < MAX_TITLE_LENGTH ? "h2" : "p.text";
}

function otherColumns(details) {
  const ontoggle = (event) => setPreference("details", event.target.open ? "on" : "");
  return h("details", { open: Boolean(getPreference("details")), ontoggle },
    h("summary", "Other columns"),
    h("dl", details.map(describeCell)));
}

function describeCell([name, text]) {
  return [h("dt", name), h("dd", { dir: "auto" }, cellContent(text))];
}
