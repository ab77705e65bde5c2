// The results of a search of every column and the notes.

import { documentItem, enableListKeys, focusFirstItem, labelChip, stemWords } from "../components/document-list.js";
import { live } from "../core/live.js";
import { counted, fill, h } from "../dom.js";

export function searchPage(page, query) {
  const typed = query.get("q") ?? "";
  const content = h(".narrow");
  fill(page, content);
  enableListKeys(page);
  live(content, `search?${new URLSearchParams({ q: typed })}`, ({ results, total, words, unindexed }) => {
    const stems = stemWords(words);
    fill(content,
      h("h1", `${counted(total, "document")} for “${typed}”`),
      unindexed > 0 && h("p.notice", `${counted(unindexed, "new document")} cannot be searched yet.`),
      h("p.soft", total > results.length && `These are the best ${results.length}. `,
        total > 0 && [h("a", { href: `#/documents?${new URLSearchParams({ q: typed })}` }, "Show them all in the table"), ". "],
        "You can use \"a phrase\", this OR that, -without and begin*."),
      h("ul.list", results.map((result) => documentItem(result, "search", labelChip(result), stems))));
    focusFirstItem(page);
  });
}
