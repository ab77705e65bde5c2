// The Download page.

import { downloadsCard } from "../components/downloads.js";
import { fill, h } from "../dom.js";

export function downloadPage(page) {
  fill(page, h(".narrow", h("h1", "Download"), downloadsCard("Results")));
}
