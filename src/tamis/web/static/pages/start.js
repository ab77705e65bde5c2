// The page that shows while no project is open: import a file, follow feeds, or open a project.

import { followForm } from "../components/follow-form.js";
import { uploader } from "../components/uploader.js";
import { refreshState } from "../core/api.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { card, fill, h, toast } from "../dom.js";

// The app draws the project's home page as soon as the state names a project.
export function startPage(page) {
  function onImported(notes) {
    toast(notes.join(" "));
    refreshState();
  }
  async function openProject(name) {
    await write("open", { name }, { description: `opening ${name}`, isLong: true });
    await refreshState();
  }
  const projectButtons = state.projects.map((name) => h("button", { onclick: () => openProject(name) }, name));
  fill(page, h(".narrow",
    h("h1", "Sort your documents"),
    h("p", "Label a few documents. A model learns as you go, chooses what to show you next, and sorts the rest."),
    h("section.card", uploader(onImported)),
    card("Or filter Hacker News and your feeds", followForm(refreshState)),
    projectButtons.length > 0 && card("Or go on with", h(".row", projectButtons)),
    h("p.soft", `Your texts and labels stay on this computer. Projects are kept in ${state.folder}.`)));
}
