// Which page shows, and which key does what.

import { fill, h, toast } from "./dom.js";
import { explorePage } from "./explore.js";
import { documentPage, labelPage } from "./label.js";
import { historyPage, searchPage, similarPage } from "./lists.js";
import { progressPage } from "./progress.js";
import { queuePage } from "./queue.js";
import { showKeys } from "./reader.js";
import { reviewPage } from "./review.js";
import { Refusal, refresh, saved, state } from "./server.js";
import { applyTheme, settingsPage } from "./settings.js";
import { rulesPage, sourcesPage } from "./sources.js";
import { tastePage } from "./taste.js";
import { teamPage } from "./team.js";
import { startPage } from "./upload.js";

const PAGES = new Map(Object.entries({
  label: ["Label", labelPage], history: ["History", historyPage], progress: ["Progress", progressPage],
  review: ["Review", reviewPage], team: ["Team", teamPage], settings: ["Settings", settingsPage],
  search: ["Search", searchPage], document: ["Document", documentPage], queue: ["Queue", queuePage],
  sources: ["Sources", sourcesPage], rules: ["Rules", rulesPage], quality: ["Quality", tastePage],
  explore: ["Explore", explorePage], similar: ["More like this", similarPage],
}));
const [main, nav, search, query] = ["main", "nav", "header form", "header input"].map((one) => document.querySelector(one));
let page;

// The first is the home page.
function listed({ goal, feed_import: feeds }) {
  if (goal === "follow") return ["queue", "sources", "rules", "quality", "history", "settings"];
  return ["label", "explore", ...(feeds ? ["queue", "sources"] : []), "history", "progress", "review", "team", "settings"];
}

async function route() {
  // The token is in the part of the address that no request carries, and is then taken out of it.
  if (location.hash.startsWith("#token=")) {
    saved.set("token", location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  const [name, parameters] = location.hash.slice(2).split("?");
  // Each page has an element of its own, so a late answer for the last one shows nowhere.
  const mine = (page = h(""));
  fill(main, mine).focus({ preventScroll: true });
  try {
    await refresh();
    nav.hidden = search.hidden = !state.project;
    const paths = listed(state.settings ?? {});
    const [title, show] = PAGES.get(name) ?? PAGES.get(paths[0]);
    fill(nav, paths.map((path, at) => h("a", { href: at ? `#/${path}` : "#/", "aria-current": PAGES.get(path)[0] === title && "page" }, PAGES.get(path)[0])));
    document.title = state.project ? `${title} · ${state.project} · tamis` : "tamis";
    await (state.project ? show : startPage)(mine, new URLSearchParams(parameters));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    fill(mine, h(".narrow", h("section.card", h("h1", "This page cannot be shown"), h("p", error.message))));
  }
}

function onkeydown(event) {
  const { target } = event;
  if (document.querySelector("dialog") || event.isComposing) return;
  // A digit counts on every layout, with or without Shift.
  const digit = /^Digit\d$/.test(event.code) && !/[/?]/.test(event.key) && event.code.at(-1);
  let name = digit || (event.key?.length === 1 ? event.key.toLowerCase() : event.key);
  const typing = target.matches("input, textarea, select");
  if (typing && name === "Escape") return main.focus({ preventScroll: true });
  // An empty type-ahead box keeps only letters for itself.
  if (typing && !(target === page.typeAhead && !target.value && !/^\p{L}$/u.test(event.key))) return;
  if ((event.ctrlKey || event.metaKey) && name === "z") name = "u";
  else if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (name === "Enter" && target.matches("button, a, summary")) return;
  const action = { "/": () => { query.focus(); query.select(); }, "?": showKeys, ...page.keys }[name];
  if (typeof action !== "function") return;
  event.preventDefault();
  // A key that is held down must not label what nobody has read.
  if (!event.repeat || /Down$|Up$/.test(name) || (/^[jk]$/.test(name) && page.keys.j)) action();
}

search.addEventListener("submit", (event) => {
  event.preventDefault();
  if (query.value.trim()) location.hash = `#/search?${new URLSearchParams({ q: query.value })}`;
});
addEventListener("unhandledrejection", (event) => {
  const { reason } = event;
  if (reason instanceof Refusal) event.preventDefault();
  toast(reason instanceof Refusal ? reason.message : "That did not work. Check that tamis is still running, and try again.", true);
});
addEventListener("keydown", onkeydown);
addEventListener("hashchange", route);
applyTheme();
route();
