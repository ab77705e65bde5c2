// The content of one imported cell.

import { marked } from "../dom.js";
import { externalLink } from "./external-link.js";

const WEB_ADDRESS = /^https?:\/\/\S+$/i;
const DOI = /^(?:doi: ?)?(10\.\d{4,9}\/\S+)$/i;

// Returns a link if the whole cell is a web address or a DOI, and otherwise its text, with `words` marked.
export function cellContent(text, words = []) {
  const content = marked(text, words.map((word) => [word]), true);
  if (WEB_ADDRESS.test(text)) return externalLink(text, content);
  const doi = text.match(DOI)?.[1];
  return doi ? externalLink(`https://doi.org/${doi.split("/").map(encodeURIComponent).join("/")}`, content) : content;
}
