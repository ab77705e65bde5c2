// One item of the reading queue.

import { ago, fill, h, key } from "../dom.js";
import { externalLink } from "./external-link.js";

const STATUS_TITLES = { like: "Liked", dislike: "Disliked", read: "Read", cleared: "Read", hidden: "Hidden by a rule" };
const MIDDLE_BUTTON = 1;

export function createRow(item, { onFocus, onOpen, onMark, onMute }) {
  const markButton = (letter, title, mark) =>
    h("button", { onclick: () => onMark(mark), "data-gives": mark }, key(letter), title);
  const link = externalLink(item.url, item.title || item.url || "(no title)");
  link.addEventListener("click", onOpen);
  link.addEventListener("auxclick", (event) => event.button === MIDDLE_BUTTON && onOpen());
  const facts = [item.host, item.author, item.source !== item.host && item.source, item.published && ago(item.published)];
  return h("li", { tabindex: -1, "data-id": item.id, onfocusin: onFocus },
    h("h2", { dir: "auto" }, link),
    h("p.soft", h("span.chip"), facts.filter(Boolean).join(" · "),
      item.comments && item.comments !== item.url && [" · ", externalLink(item.comments, "comments")]),
    item.text && item.text !== item.title && h("p.summary", { dir: "auto" }, item.text),
    h(".row", h("span.soft.why", item.why), markButton("L", "Like", "like"), markButton("D", "Dislike", "dislike"),
      item.host && h("button", { onclick: onMute, "aria-label": `Mute ${item.host}` }, key("M"), "Mute")));
}

export function updateRow(item, isCurrent) {
  item.row.toggleAttribute("data-current", isCurrent);
  item.row.dataset.mark = item.status ?? "";
  fill(item.row.querySelector(".chip"), STATUS_TITLES[item.status] ?? (item.random && "Random pick"));
  for (const button of item.row.querySelectorAll("[data-gives]")) {
    button.ariaPressed = String(button.dataset.gives === item.status);
  }
}
