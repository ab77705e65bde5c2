// The Queue page: the unread items that are worth reading, with a key for everything.
//
// A row that the reader may have seen stays where it is, whatever the server ranks or fetches. Only the
// reader's own mute, "Mark all as read" or undo takes such a row away.

import { showKeys } from "../components/keys-dialog.js";
import { createRow, updateRow } from "../components/queue-row.js";
import { describeAddedRule } from "../components/rule-effects.js";
import { guardInput } from "../core/key-guard.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { undo, undoButton } from "../core/undo.js";
import { counted, fill, h, key, number, toast } from "../dom.js";

const KEYS = [
  ["Move down, up", "J, K"], ["Open the link", "O or Enter"], ["Open the comments", "C"], ["Like", "L"],
  ["Dislike", "D"], ["Mark as read", "R"], ["Mute the host", "M"], ["Undo", "U"], ["Search", "/"],
];
const ITEMS_AHEAD = 30;
// More items are loaded when fewer than this are left below the current one.
const MIN_ITEMS_BELOW = 5;
// The server is asked for the status of this many rows, which must fit in an address.
const MAX_LISTED = 1000;

export function queuePage(page) {
  new QueuePage(page);
}

class QueuePage {
  #list = h("ol.queue", { "aria-label": "Queue" });
  #summary = h("p.soft", { role: "status" });
  #notices = h("");
  #newItems = h(".new-items", { role: "status" });
  #footer = h("");
  #top;
  #view;
  // Each item has its `row` and `status`. One that `isDropped` is kept for its place, in case of an undo.
  #items = [];
  #current;
  #latest;
  #listedIds = new Set();
  // Items from this id on have arrived since the list was last sorted.
  #sortedEnd;
  // What to do once the next answer, which reflects the reader's last change, has been merged.
  #followUps = [];

  constructor(page) {
    const onCurrent = (action) => () => this.#current && action(this.#current);
    const clickInRow = (selector) => onCurrent((item) => item.row.querySelector(selector)?.click());
    const mark = (name) => onCurrent((item) => this.#mark(item, name));
    const down = () => this.#step(1);
    const up = () => this.#step(-1);
    page.keys = {
      j: down, ArrowDown: down, k: up, ArrowUp: up,
      o: clickInRow("h2 a"), Enter: clickInRow("h2 a"), c: clickInRow("p a"),
      l: mark("like"), d: mark("dislike"), r: mark("read"), m: onCurrent((item) => this.#mute(item)),
      u: () => this.#undo(), "?": () => showKeys(KEYS),
    };
    const keysButton = h("button.keyboard", { onclick: page.keys["?"] }, key("?"), "Keys");
    const heading = h(".row.heading", h("h1", "Queue"), this.#summary, undoButton(page.keys.u), keysButton);
    this.#top = h(".queue-top", heading, this.#notices);
    const content = h(".narrow", this.#top, this.#newItems, this.#list, this.#footer);
    fill(page, content);
    this.#view = live(content, () => this.#buildPath(), (answer) => this.#merge(answer));
  }

  get #shown() {
    return this.#items.filter((item) => !item.isDropped);
  }

  // Returns the items that stay put: those down to the bottom of the screen, and to the one after the current.
  #listFixed() {
    const next = this.#shown[this.#shown.indexOf(this.#current) + 1];
    const last = this.#items.findLastIndex((item) =>
      item.isOrigin || item === this.#current || item === next || hasMark(item) || (!item.isDropped && isAboveFold(item)));
    return this.#items.slice(0, last + 1);
  }

  #buildPath() {
    const unreadFixed = this.#listFixed().filter((item) => !item.status);
    const query = new URLSearchParams({ count: unreadFixed.length + ITEMS_AHEAD });
    this.#listedIds = new Set(this.#items.slice(-MAX_LISTED).map((item) => item.id));
    for (const id of this.#listedIds) query.append("listed", id);
    return `feed/queue?${query}`;
  }

  #merge(answer) {
    this.#latest = answer;
    for (const item of this.#items.filter(({ id }) => this.#listedIds.has(id))) {
      const status = answer.statuses[item.id];
      if (!status) item.isDropped = false;
      item.status = status;
    }
    const fixed = this.#listFixed();
    const fixedIds = new Set(fixed.map((item) => item.id));
    if (fixed.every((item) => item.isDropped)) this.#sortedEnd = answer.end;
    const ranked = answer.items.filter((item) => !fixedIds.has(item.id));
    this.#items = [...fixed, ...ranked.map((item) => this.#withRow(item))];
    this.#draw();
    for (const followUp of this.#followUps.splice(0)) followUp();
  }

  #withRow(fields) {
    const item = { ...fields };
    item.row = createRow(item, {
      onFocus: () => this.#setCurrent(item),
      onOpen: () => this.#mark(item, "read", 0),
      onMark: (mark) => this.#mark(item, mark),
      onMute: () => this.#mute(item),
    });
    return item;
  }

  #draw() {
    const shown = this.#shown;
    const rows = new Set(shown.map((item) => item.row));
    for (const row of [...this.#list.children].filter((child) => !rows.has(child))) row.remove();
    shown.forEach((item, index) => {
      updateRow(item, item === this.#current);
      if (this.#list.children[index] !== item.row) this.#list.insertBefore(item.row, this.#list.children[index] ?? null);
    });
    if (!shown.includes(this.#current)) this.#setCurrent(shown[0]);
    this.#drawTop();
    this.#drawFooter();
  }

  // The part above the list never shrinks, and the page scrolls by as much as it grows.
  #drawTop() {
    const { queued, unread, hidden, working, notes } = this.#latest;
    const heightBefore = parseFloat(this.#top.style.minHeight);
    const listTop = this.#list.getBoundingClientRect().top;
    fill(this.#summary, `${number(queued)} of ${counted(unread, "unread item")}`,
      hidden > 0 && [" · ", h("a", { href: "#/rules" }, `${number(hidden)} hidden by rules`)],
      working && " · Fetching…");
    fill(this.#notices, unread > 0 && notes.map((note) => h("p.notice", note)));
    if (heightBefore) scrollBy(0, this.#list.getBoundingClientRect().top - listTop);
    this.#top.style.minHeight = this.#shown.length > 0 ? `${this.#top.getBoundingClientRect().height}px` : "";
  }

  #drawFooter() {
    const { items, queued, unread, working, end } = this.#latest;
    const hasNewItems = this.#shown.some((item) => item.id >= this.#sortedEnd && !item.status && !isAboveFold(item));
    fill(this.#newItems, hasNewItems && h("button.primary", { onclick: () => this.#sortAgain() }, "Show new items"));
    fill(this.#footer,
      this.#shown.length === 0 && h("section.card",
        h("h2", working ? "Fetching your sources…" : "Nothing to read"),
        h("p", "New items come from your ", h("a", { href: "#/sources" }, "sources"), ".")),
      h(".row",
        items.length < queued && h("button", { onclick: () => this.#moveTo(this.#shown.at(-1)) }, "Show more"),
        unread > 0 && h("button", { onclick: () => this.#markAllRead(end) }, `Mark all ${number(unread)} as read`)));
  }

  #setCurrent(item) {
    if (item === this.#current) return;
    const previous = this.#current;
    this.#current = item;
    if (previous) updateRow(previous, false);
    if (!item) return;
    updateRow(item, true);
    guardInput(item.row);
  }

  #moveTo(item) {
    if (!item) return;
    this.#setCurrent(item);
    item.row.focus({ preventScroll: true });
    item.row.scrollIntoView({ block: "nearest" });
    const itemsBelow = this.#shown.length - this.#shown.indexOf(item);
    if (itemsBelow < MIN_ITEMS_BELOW && this.#latest.items.length < this.#latest.queued) this.#view.refresh();
  }

  #step(offset) {
    this.#moveTo(this.#shown[this.#shown.indexOf(this.#current) + offset]);
  }

  // Replaces the list by the server's order, and goes to the item with this id, or else to the first.
  #sortAgain(id) {
    this.#items = this.#latest.items.map((item) => this.#withRow(item));
    this.#sortedEnd = this.#latest.end;
    this.#top.style.minHeight = "";
    this.#draw();
    this.#moveTo(this.#items.find((item) => item.id === id) ?? this.#items[0]);
  }

  #afterNextAnswer(followUp) {
    this.#followUps.push(followUp);
    this.#view.refresh();
  }

  async #mark(item, mark, offset = 1) {
    const isChange = item.status !== mark && !(hasMark(item) && mark === "read");
    if (isChange) item.status = mark;
    this.#setCurrent(item);
    updateRow(item, true);
    this.#step(offset);
    if (!isChange) return;
    const body = { document: item.id, mark, picked: item.random };
    const saving = write("feed/mark", body, { description: `the mark “${mark}”` });
    // This discards any answer that is on its way. The next one has the mark, unless that is refused.
    this.#view.refresh();
    await saving;
  }

  async #mute(item) {
    const { host } = item;
    if (!host) return;
    this.#setCurrent(item);
    const effects = await write("feed/mute", { host }, { description: `muting ${host}` });
    const opening = effects.overriding.length > 0 ? `Added a rule that blocks ${host}.` : `Muted ${host}.`;
    toast(`${describeAddedRule(opening, "block", effects)} Press U to undo.`);
    this.#afterNextAnswer(() => this.#dropGone());
  }

  async #markAllRead(end) {
    await write("feed/clear", { id: end }, { description: "marking all as read" });
    toast("Marked all as read. Press U to undo.");
    this.#afterNextAnswer(() => this.#dropGone((item) => item.id < end));
  }

  #dropGone(shouldDrop = isGone) {
    const origin = this.#current;
    for (const item of this.#items) item.isDropped ||= shouldDrop(item);
    if (origin?.isDropped) origin.isOrigin = true;
    const below = this.#items.slice(this.#items.indexOf(origin)).find((item) => !item.isDropped);
    this.#draw();
    this.#moveTo(below ?? this.#shown.at(-1));
  }

  async #undo() {
    const action = await undo();
    if (!action) return;
    this.#afterNextAnswer(() => {
      const target = this.#shown.find((item) => (action.document == null ? item.isOrigin : item.id === action.document));
      if (!target) return this.#sortAgain(action.document);
      target.isOrigin = false;
      return this.#moveTo(target);
    });
  }
}

// Whether the item has left the queue without a mark of its own.
function isGone(item) {
  return item.status === "hidden" || item.status === "cleared";
}

function hasMark(item) {
  return Boolean(item.status) && !isGone(item);
}

function isAboveFold(item) {
  return item.row.isConnected && item.row.getBoundingClientRect().top < innerHeight;
}
