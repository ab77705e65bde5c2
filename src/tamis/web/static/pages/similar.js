// The documents that are most like a given one.

import { documentItem, enableListKeys, focusFirstItem, labelChip } from "../components/document-list.js";
import { live } from "../core/live.js";
import { fill, h } from "../dom.js";

export function similarPage(page, query) {
  const content = h("");
  fill(page, h(".narrow", h("h1", "More like this"), content));
  enableListKeys(page);
  live(content, `documents/${Number(query.get("id"))}/similar`, ({ source, results, working, status, reason }) => {
    const whyEmpty = working ? `${status}…` : reason ?? "No other document is like it.";
    const item = (result) => documentItem(result, "search", [labelChip(result), `likeness ${result.score.toFixed(2)}`]);
    fill(content,
      h("p.notice", { dir: "auto" }, source.title || source.text),
      results.length === 0 && h("p.soft", whyEmpty),
      h("ul.list", results.map(item)));
    focusFirstItem(page);
  });
}
