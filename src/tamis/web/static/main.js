// The entry point: starts the app's services, and draws the page that the address names.

import { sortDroppedFiles } from "./components/file-sorter.js";
import { showKeys } from "./components/keys-dialog.js";
import { refreshState, watchProject } from "./core/api.js";
import { ServerError } from "./core/http.js";
import { handleKeys } from "./core/keyboard.js";
import { hasLinkInAddress, openLink } from "./core/links.js";
import { reloadPage } from "./core/navigation.js";
import { sendPendingWrites } from "./core/outbox.js";
import { guardPointer } from "./core/pointer-guard.js";
import { applyTheme } from "./core/preferences.js";
import { isConnected, onChange, state } from "./core/state.js";
import { undo } from "./core/undo.js";
import { fill, h, toast } from "./dom.js";
import { startPage } from "./pages/start.js";
import { ROUTES, listNavigation } from "./routes.js";

const main = document.querySelector("main");
const navigation = document.querySelector("nav");
const searchForm = document.querySelector("header form");
const searchBox = searchForm.querySelector("input");
const undoButton = document.querySelector("#undo");

let currentPage;
// The id of the project that the current page shows. It is undefined until the page is drawn.
let shownProject;

async function route() {
  // Each visit gets a new element, so a late answer for the previous page changes nothing on screen.
  const page = h("", h("p.soft.loading", describeLoading()));
  currentPage = page;
  shownProject = undefined;
  fill(main, page).focus({ preventScroll: true });
  try {
    if (hasLinkInAddress()) await openLink();
    const [name, query] = location.hash.slice("#/".length).split("?");
    // The navigation answers at once, even while the server cannot be reached.
    drawHeader(name);
    await refreshState();
    if (page !== currentPage) return;
    shownProject = state.projectId;
    const { render } = drawHeader(name);
    await render(page, new URLSearchParams(query));
  } catch (error) {
    const isRefusal = error instanceof ServerError;
    const reason = isRefusal ? error.message : "This is a fault in tamis. Your changes so far are not affected.";
    fill(page, h(".narrow", h("section.card", h("h1", "This page cannot be shown"), h("p", reason))));
    // This reaches the console, but is not shown as a change that failed.
    if (!isRefusal) window.reportError(error);
  }
}

function describeLoading() {
  return isConnected() ? "Loading…" : "This page cannot load, since the server cannot be reached. It will appear once it can.";
}

function followConnection() {
  const message = currentPage?.querySelector(":scope > .loading");
  if (message) message.textContent = describeLoading();
}

// Draws the header for the page called `name`, and returns that page's route.
function drawHeader(name) {
  for (const element of [navigation, searchForm, undoButton]) element.hidden = !state.project;
  if (!state.project) {
    document.title = "tamis";
    return { render: startPage };
  }
  const names = listNavigation(state.settings);
  const currentName = ROUTES.has(name) ? name : names[0];
  main.dataset.page = currentName;
  // The links are kept if they can be, so that a click that has begun on one still counts.
  if (navigation.dataset.pages !== names.join()) {
    navigation.dataset.pages = names.join();
    fill(navigation, names.map((linked, index) =>
      h("a", { href: index === 0 ? "#/" : `#/${linked}` }, ROUTES.get(linked).title)));
  }
  names.forEach((linked, index) => {
    navigation.children[index].ariaCurrent = linked === currentName ? "page" : null;
  });
  const current = ROUTES.get(currentName);
  document.title = `${current.title} · ${state.project} · tamis`;
  return current;
}

function focusSearch() {
  searchBox.focus();
  searchBox.select();
}

function search(event) {
  event.preventDefault();
  if (searchBox.value.trim()) location.hash = `#/search?${new URLSearchParams({ q: searchBox.value })}`;
}

function reportError(event) {
  if (event.reason instanceof ServerError) {
    event.preventDefault();
    if (!event.reason.isReported) toast(event.reason.message, true);
  } else {
    toast("That did not work. Check that tamis is still running, and try again.", true);
  }
}

// The server may have been restarted with another project, or another tab may have opened one.
function followProject() {
  if (shownProject !== undefined && shownProject !== state.projectId) reloadPage();
}

searchForm.addEventListener("submit", search);
undoButton.addEventListener("click", () => undo());
addEventListener("unhandledrejection", reportError);
addEventListener("hashchange", route);
onChange(followProject);
onChange(followConnection);
handleKeys(() => currentPage, { "/": focusSearch, "?": showKeys, u: () => state.project && undo() });
guardPointer();
sortDroppedFiles();
applyTheme();
route();
watchProject();
sendPendingWrites();
