// The reader's page: the unread items that are worth reading, with a key for everything.

import { ago, counted, dialog, fill, h, key, number, table, toast } from "./dom.js";
import { ask, follow, refresh, state, write } from "./server.js";

const KEYS = [
  ["Move down, up", "J, K"], ["Open the link", "O or Enter"], ["Open the comments", "C"], ["Like", "L"],
  ["Dislike", "D"], ["Mark as read", "R"], ["Mute the host", "M"], ["Undo", "U"], ["Search", "/"],
];
const SAID = { like: "Liked", dislike: "Disliked", read: "Read" };
const AHEAD = 30;

export const outside = (href, ...children) =>
  (/^https?:\/\//i.test(href) ? h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children) : h("span", children));

export async function queuePage(page) {
  const [list, summary, notices] = [h("ol.queue", { "aria-label": "Queue" }), h("p.soft", { role: "status" }), h("")];
  const ending = h("");
  // What has been shown stays where it is. Only what lies below the next item is ranked again.
  let items = [];
  let at = 0;
  let latest;
  let asked = 0;
  let work = Promise.resolve();
  const undoers = [];
  const inTurn = (task) => {
    const result = work.then(task);
    work = result.catch(() => {});
    return result;
  };

  function show(answer, keep) {
    const kept = items.filter((item, place) => place < keep || item.mark);
    const known = new Set(kept.map((item) => item.id));
    [items, latest] = [[...kept, ...answer.items.filter((item) => !known.has(item.id))], answer];
    at = Math.max(Math.min(at, items.length - 1), 0);
    draw();
  }

  async function load(keep = () => at + 2) {
    const mine = ++asked;
    const answer = await ask(`feed/queue?count=${items.slice(0, at + 2).filter((item) => !item.mark).length + AHEAD}`);
    if (mine === asked) show(answer, keep());
  }

  function draw() {
    const focused = list.contains(document.activeElement);
    for (const item of items) item.row ??= row(item);
    items.forEach((item, place) => {
      item.row.toggleAttribute("data-current", place === at);
      item.row.dataset.mark = item.mark ?? "";
      fill(item.row.querySelector(".chip"), SAID[item.mark] ?? (item.random && "Random pick"));
      for (const button of item.row.querySelectorAll("[data-gives]")) button.setAttribute("aria-pressed", button.dataset.gives === item.mark);
      if (list.children[place] !== item.row) list.insertBefore(item.row, list.children[place] ?? null);
    });
    while (list.children.length > items.length) list.lastChild.remove();
    if (focused && !list.contains(document.activeElement)) items[at]?.row.focus({ preventScroll: true });
    fill(summary, `${number(latest.queued)} of ${counted(latest.unread, "unread item")}`,
      latest.hidden > 0 && [" · ", h("a", { href: "#/rules" }, `${number(latest.hidden)} hidden by rules`)],
      latest.working && " · Fetching…");
    fill(notices, latest.unread > 0 && latest.notes.map((note) => h("p.notice", note)));
    const more = latest.items.length < latest.queued;
    fill(ending, !items.length && h("section.card", h("h2", latest.working ? "Fetching your sources…" : "Nothing to read"),
      h("p", "New items come from your ", h("a", { href: "#/sources" }, "sources"), ".")),
    h(".row", more && h("button", { onclick: () => move(items.length) }, "Show more"),
      latest.unread > 0 && h("button", { onclick: clear }, `Mark all ${number(latest.unread)} as read`)));
  }

  function row(item) {
    const act = (action) => () => {
      at = items.indexOf(item);
      action();
    };
    const button = (letter, text, mark) => h("button", { onclick: act(() => give(mark)), "data-gives": mark }, key(letter), text);
    const link = outside(item.url, item.title || item.url || "(no title)");
    const opened = act(() => item.mark || give("read", 0));
    link.addEventListener("click", opened);
    link.addEventListener("auxclick", (event) => event.button === 1 && opened());
    const about = [item.host, item.author, item.source !== item.host && item.source, item.published && ago(item.published)];
    return h("li", { tabindex: -1, "data-id": item.id, onfocusin: act(draw) },
      h("h2", { dir: "auto" }, link),
      h("p.soft", h("span.chip"), about.filter(Boolean).join(" · "),
        item.comments && item.comments !== item.url && [" · ", outside(item.comments, "comments")]),
      item.text && item.text !== item.title && h("p.summary", { dir: "auto" }, item.text),
      h(".row", h("span.soft.why", item.why), button("L", "Like", "like"), button("D", "Dislike", "dislike"),
        item.host && h("button", { onclick: act(mute), "aria-label": `Mute ${item.host}` }, key("M"), "Mute")));
  }

  function move(to) {
    at = Math.max(Math.min(to, items.length - 1), 0);
    draw();
    items[at]?.row.focus({ preventScroll: true });
    items[at]?.row.scrollIntoView({ block: "nearest" });
    if (items.length - at < 5 && latest.items.length < latest.queued) inTurn(() => load(() => items.length));
  }

  function give(mark, step = 1) {
    const item = items[at];
    if (!item) return;
    const before = item.mark;
    if (before === mark || (before && mark === "read")) return move(at + step);
    item.mark = mark;
    move(at + step);
    inTurn(async () => {
      try {
        await write("feed/mark", { document: item.id, mark, picked: item.random });
      } catch (error) {
        item.mark = before;
        draw();
        throw error;
      }
      undoers.push(async () => {
        await write("feed/undo");
        item.mark = before;
        move(items.indexOf(item));
      });
      load();
    });
  }

  function mute() {
    const host = items[at]?.host;
    if (!host) return;
    inTurn(async () => {
      const { id } = await ask("feed/rules", { action: "block", kind: "host", value: host });
      const kept = (item) => item.mark || !`.${item.host}`.endsWith(`.${host}`);
      const before = [items, at];
      [at, items] = [items.slice(0, at).filter(kept).length, items.filter(kept)];
      undoers.push(async () => {
        await ask("feed/rules/remove", { id });
        [items, at] = before;
      });
      toast(`Muted ${host}. Press U to undo.`);
      await load();
      move(at);
    });
  }

  const clear = () => inTurn(async () => {
    await refresh();
    const before = [state.settings.read_before, items, at];
    await ask("feed/clear", { id: latest.end });
    [items, at] = [[], 0];
    undoers.push(async () => {
      await ask("feed/clear", { id: before[0] });
      [, items, at] = before;
    });
    toast("Marked all as read. Press U to undo.");
    await load();
  });

  const undo = () => inTurn(async () => {
    if (undoers.length) await undoers.pop()();
    else if ((await write("feed/undo")).document === null) return toast("There is nothing to undo.");
    toast("Undone.");
    await load();
  });

  const open = (place) => () => items[at]?.row.querySelector(place)?.click();
  const keys = () => dialog("Keys", table(["to", "press"], KEYS));
  fill(page, h(".narrow", h(".row.heading", h("h1", "Queue"), summary,
    h("button", { onclick: undo }, key("U"), "Undo"), h("button.keyboard", { onclick: keys }, key("?"), "Keys")), notices, list, ending));
  const [down, up] = [() => move(at + 1), () => move(at - 1)];
  page.keys = {
    j: down, ArrowDown: down, k: up, ArrowUp: up, o: open("h2 a"), Enter: open("h2 a"), c: open("p a"),
    l: () => give("like"), d: () => give("dislike"), r: () => give("read"), m: mute, u: undo, "?": keys,
  };
  // While a fetch runs, its items come in, unless the reader has begun.
  await follow(`feed/queue?count=${AHEAD}`, page, (answer) => !asked && !at && (show(answer, 0), true));
}
