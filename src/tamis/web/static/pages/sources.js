// The Sources page: the feeds that the project follows.

import { followForm } from "../components/follow-form.js";
import { send } from "../core/http.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { card, fill, h, number, save, table } from "../dom.js";

export function sourcesPage(page) {
  const sourceList = h(".scrolling");
  const fetchStatus = h("span.soft", { role: "status" });
  const following = card("Following",
    h(".row",
      h("button", { onclick: fetchNow }, "Fetch now"),
      h("button", { onclick: exportOpml }, "Export as OPML"),
      fetchStatus),
    sourceList);
  fill(page, h(".narrow", h("h1", "Sources"), card("Follow", followForm()), following));
  const view = live(following, "feed/sources", ({ sources, working, outcome }) => {
    const header = ["source", "items", "fetched", h("span.unseen", "Remove")];
    fill(sourceList, sources.length > 0 && table(header, sources.map(sourceRow)));
    fill(fetchStatus, working ? "Fetching…" : outcome);
  });

  async function fetchNow() {
    await write("feed/fetch", {}, { description: "a request to fetch" });
    view.refresh();
  }
}

function sourceRow(source) {
  const remove = () => write("feed/sources/remove", { id: source.id }, { description: `the removal of ${source.title}` });
  return [
    [h("b", source.title), h("p.soft", source.url), source.error && h("p.bad", source.status)],
    number(source.items),
    source.error ? "failed" : source.status,
    h("button", { "aria-label": `Remove ${source.title}`, onclick: remove }, "Remove"),
  ];
}

async function exportOpml() {
  const response = await send("feed/opml");
  save(await response.blob(), "sources.opml");
}
