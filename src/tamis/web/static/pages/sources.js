// The Sources page: the feeds that the project follows.

import { followForm } from "../components/follow-form.js";
import { send } from "../core/http.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { card, counted, fill, h, save, toast } from "../dom.js";

export function sourcesPage(page) {
  const sourceList = h("ul.sources", { "aria-label": "Sources" });
  const fetchStatus = h("span.soft", { role: "status" });
  const following = card("Following",
    h(".row",
      h("button", { onclick: fetchNow }, "Fetch now"),
      h("button", { onclick: exportOpml }, "Export as OPML"),
      fetchStatus),
    sourceList);
  fill(page, h(".narrow", h("h1", "Sources"), card("Follow", followForm(() => view.refresh())), following));
  const view = live(following, "feed/sources", ({ sources, working, outcome }) => {
    fill(sourceList, sources.map(sourceRow));
    fill(fetchStatus, working ? "Fetching…" : outcome);
  });

  async function fetchNow() {
    await write("feed/fetch", {}, { description: "a request to fetch" });
    view.refresh();
  }
}

function sourceRow(source) {
  async function remove() {
    await write("feed/sources/remove", { id: source.id }, { description: `the removal of ${source.title}` });
    toast(`Removed ${source.title}. Its items stay. Press U to undo.`);
  }
  return h("li",
    h("",
      h("b", { dir: "auto" }, source.title),
      h("p.soft", source.url),
      h("p.soft", `${counted(source.items, "item")} · ${describeLastFetch(source)}`),
      source.error && h("p.bad", source.status)),
    h("button", { "aria-label": `Remove ${source.title}`, onclick: remove }, "Remove"));
}

function describeLastFetch(source) {
  if (source.fetching) return "waiting for its answer";
  if (source.error) return "failed";
  return source.fetched === null ? "not fetched yet" : `fetched ${source.status}`;
}

async function exportOpml() {
  const response = await send("feed/opml");
  save(await response.blob(), "sources.opml");
}
