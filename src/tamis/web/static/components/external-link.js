// Links to other sites.

import { h } from "../dom.js";

// Returns a link that opens in a new tab. An address that is not http or https gives plain text instead.
export function externalLink(href, ...children) {
  if (!/^https?:\/\//i.test(href)) return h("span", children);
  return h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);
}
