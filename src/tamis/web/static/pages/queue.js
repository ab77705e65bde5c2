// The Queue page: the unread items that are worth reading, with a key for everything.

import { externalLink } from "../components/external-link.js";
import { showKeys } from "../components/keys-dialog.js";
import { refreshState } from "../core/api.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { undoButton } from "../core/undo.js";
import { ago, counted, fill, h, key, number, toast } from "../dom.js";

const KEYS = [
  ["Move down, up", "J, K"], ["Open the link", "O or Enter"], ["Open the comments", "C"], ["Like", "L"],
  ["Dislike", "D"], ["Mark as read", "R"], ["Mute the host", "M"], ["Undo", "U"], ["Search", "/"],
];
const MARK_TITLES = { like: "Liked", dislike: "Disliked", read: "Read" };
const ITEMS_AHEAD = 30;
// More items are loaded when fewer than this are left below the current one.
const MIN_ITEMS_BELOW = 5;

export function queuePage(page) {
  const list = h("ol.queue", { "aria-label": "Queue" });
  const summary = h("p.soft", { role: "status" });
  const notices = h("");
  const footer = h("");
  const content = h("", notices, list, footer);
  const undoSteps = [];
  let items = [];
  let current = 0;
  let latest;
  let hasBegun = false;

  // Once the reader has begun, the items up to the next one stay put. Only those below are ranked again.
  const countFixed = () => (hasBegun ? current + 2 : 0);
  const clamp = (index) => Math.max(Math.min(index, items.length - 1), 0);

  function merge(answer) {
    const kept = items.filter((item, index) => index < countFixed() || item.mark);
    const keptIds = new Set(kept.map((item) => item.id));
    items = [...kept, ...answer.items.filter((item) => !keptIds.has(item.id))];
    latest = answer;
    current = clamp(current);
    draw();
  }

  function draw() {
    const hadFocus = list.contains(document.activeElement);
    items.forEach((item, index) => {
      item.row ??= createRow(item);
      updateRow(item, index === current);
      if (list.children[index] !== item.row) list.insertBefore(item.row, list.children[index] ?? null);
    });
    while (list.children.length > items.length) list.lastChild.remove();
    if (hadFocus && !list.contains(document.activeElement)) items[current]?.row.focus({ preventScroll: true });
    fill(summary, `${number(latest.queued)} of ${counted(latest.unread, "unread item")}`,
      latest.hidden > 0 && [" · ", h("a", { href: "#/rules" }, `${number(latest.hidden)} hidden by rules`)],
      latest.working && " · Fetching…");
    fill(notices, latest.unread > 0 && latest.notes.map((note) => h("p.notice", note)));
    fill(footer,
      items.length === 0 && h("section.card",
        h("h2", latest.working ? "Fetching your sources…" : "Nothing to read"),
        h("p", "New items come from your ", h("a", { href: "#/sources" }, "sources"), ".")),
      h(".row",
        latest.items.length < latest.queued && h("button", { onclick: () => moveTo(items.length) }, "Show more"),
        latest.unread > 0 && h("button", { onclick: markAllRead }, `Mark all ${number(latest.unread)} as read`)));
  }

  function createRow(item) {
    const onItem = (action) => () => {
      current = items.indexOf(item);
      action();
    };
    const markButton = (letter, title, mark) =>
      h("button", { onclick: onItem(() => markCurrent(mark)), "data-gives": mark }, key(letter), title);
    const link = externalLink(item.url, item.title || item.url || "(no title)");
    const onOpened = onItem(() => item.mark || markCurrent("read", 0));
    link.addEventListener("click", onOpened);
    link.addEventListener("auxclick", (event) => event.button === 1 && onOpened());
    const facts = [item.host, item.author, item.source !== item.host && item.source, item.published && ago(item.published)];
    return h("li", { tabindex: -1, "data-id": item.id, onfocusin: onItem(draw) },
      h("h2", { dir: "auto" }, link),
      h("p.soft", h("span.chip"), facts.filter(Boolean).join(" · "),
        item.comments && item.comments !== item.url && [" · ", externalLink(item.comments, "comments")]),
      item.text && item.text !== item.title && h("p.summary", { dir: "auto" }, item.text),
      h(".row", h("span.soft.why", item.why), markButton("L", "Like", "like"), markButton("D", "Dislike", "dislike"),
        item.host && h("button", { onclick: onItem(muteCurrent), "aria-label": `Mute ${item.host}` }, key("M"), "Mute")));
  }

  function moveTo(index) {
    if (!latest) return;
    hasBegun = true;
    current = clamp(index);
    draw();
    items[current]?.row.focus({ preventScroll: true });
    items[current]?.row.scrollIntoView({ block: "nearest" });
    if (items.length - current < MIN_ITEMS_BELOW && latest.items.length < latest.queued) view.refresh();
  }

  async function markCurrent(mark, step = 1) {
    const item = items[current];
    if (!item) return;
    const previousMark = item.mark;
    const isChange = previousMark !== mark && !(previousMark && mark === "read");
    if (isChange) item.mark = mark;
    moveTo(current + step);
    if (!isChange) return;
    undoSteps.push(async () => {
      await write("feed/undo", {}, { description: "an undo", isUndo: true });
      item.mark = previousMark;
      moveTo(items.indexOf(item));
    });
    try {
      await write("feed/mark", { document: item.id, mark, picked: item.random }, { description: `the mark “${mark}”` });
    } catch (error) {
      undoSteps.pop();
      item.mark = previousMark;
      draw();
      throw error;
    }
  }

  async function muteCurrent() {
    const host = items[current]?.host;
    if (!host) return;
    const rule = await write("feed/rules", { action: "block", kind: "host", value: host }, { description: `muting ${host}` });
    const restoreList = rememberList();
    undoSteps.push(async () => {
      await write("feed/rules/remove", { id: rule.id }, { description: "an undo" });
      restoreList();
    });
    const isKept = (item) => item.mark || !`.${item.host}`.endsWith(`.${host}`);
    const keptAbove = items.slice(0, current).filter(isKept).length;
    items = items.filter(isKept);
    moveTo(keptAbove);
    toast(`Muted ${host}. Press U to undo.`);
  }

  async function markAllRead() {
    await refreshState();
    const previousEnd = state.settings.read_before;
    await write("feed/clear", { id: latest.end }, { description: "marking all as read" });
    const restoreList = rememberList();
    undoSteps.push(async () => {
      await write("feed/clear", { id: previousEnd }, { description: "an undo" });
      restoreList();
    });
    items = [];
    moveTo(0);
    toast("Marked all as read. Press U to undo.");
  }

  // Returns a function that brings back the list as it is now.
  function rememberList() {
    const rememberedItems = items;
    const rememberedIndex = current;
    return () => {
      items = rememberedItems;
      moveTo(rememberedIndex);
    };
  }

  async function undoLast() {
    if (undoSteps.length > 0) {
      await undoSteps.pop()();
      return toast("Undone.");
    }
    const answer = await write("feed/undo", {}, { description: "an undo", isUndo: true });
    return toast(answer.document === null ? "There is nothing to undo." : "Undone.");
  }

  const clickInRow = (selector) => () => items[current]?.row.querySelector(selector)?.click();
  const down = () => moveTo(current + 1);
  const up = () => moveTo(current - 1);
  page.keys = {
    j: down, ArrowDown: down, k: up, ArrowUp: up,
    o: clickInRow("h2 a"), Enter: clickInRow("h2 a"), c: clickInRow("p a"),
    l: () => markCurrent("like"), d: () => markCurrent("dislike"), r: () => markCurrent("read"),
    m: muteCurrent, u: undoLast, "?": () => showKeys(KEYS),
  };
  const keysButton = h("button.keyboard", { onclick: page.keys["?"] }, key("?"), "Keys");
  fill(page, h(".narrow", h(".row.heading", h("h1", "Queue"), summary, undoButton(undoLast), keysButton), content));
  const countWanted = () => items.slice(0, countFixed()).filter((item) => !item.mark).length + ITEMS_AHEAD;
  const view = live(content, () => `feed/queue?count=${countWanted()}`, merge);
}

function updateRow(item, isCurrent) {
  item.row.toggleAttribute("data-current", isCurrent);
  item.row.dataset.mark = item.mark ?? "";
  fill(item.row.querySelector(".chip"), MARK_TITLES[item.mark] ?? (item.random && "Random pick"));
  for (const button of item.row.querySelectorAll("[data-gives]")) {
    button.ariaPressed = String(button.dataset.gives === item.mark);
  }
}
