// The Download page: the project's results, and other files sorted by its model.

import { downloadsCard, reportCard } from "../components/downloads.js";
import { fileSorter } from "../components/file-sorter.js";
import { card, fill, h } from "../dom.js";

export function downloadPage(page) {
  fill(page, h(".narrow", h("h1", "Download"), downloadsCard("Results"), reportCard(), card("Sort another file", fileSorter())));
}
