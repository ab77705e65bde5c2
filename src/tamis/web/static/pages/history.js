// The History page: each document's latest judgement, newest first.

import { documentItem, enableListKeys } from "../components/document-list.js";
import { describeJudgement, formatTime } from "../components/judgements.js";
import { read } from "../core/api.js";
import { live } from "../core/live.js";
import { goTo } from "../core/navigation.js";
import { state } from "../core/state.js";
import { fill, h, select } from "../dom.js";

const FILTERS = [["mine", "Mine"], ["all", "Everyone's"], ["skipped", "Skipped"], ["notes", "With a note"]];

// How a document came to be judged, by the server's name for it.
const ORIGINS = {
  random: "drawn at random",
  find: "ranked by the model",
  teach: "chosen to teach",
  overlap: "second opinion",
  search: "found by search",
  history: "changed later",
  review: "reviewed",
  conflict: "conflict settled",
  imported: "imported",
  given: "known in advance",
  earlier: "from before an import",
  queue: "in the queue",
  picked: "a random pick",
  cluster: "from a ticked cluster",
  revised: "changed in ASReview",
};

export function historyPage(page, query) {
  const content = h("");
  const list = h("ul.list");
  const moreButton = h("button", { onclick: showMore }, "Show more");

  async function showMore() {
    const answer = await read(`history?${query}&start=${list.children.length}`);
    list.append(...answer.results.map(historyItem));
    moreButton.hidden = !answer.more;
  }

  function setFilter(name, value) {
    if (value) query.set(name, value);
    else query.delete(name);
    goTo(`#/history?${query}`);
  }

  const classes = [["", "Any class"], ...state.classes.map(({ id, name }) => [String(id), name])];
  const filter = (title, name, options) =>
    select({ "aria-label": title, onchange: (event) => setFilter(name, event.target.value) }, options, query.get(name));
  fill(page, h(".narrow", h("h1", "History"), h(".row", filter("Whose", "show", FILTERS), filter("Class", "label", classes)), content));
  enableListKeys(page);
  live(content, `history?${query}`, ({ results, more }) => {
    fill(list, results.map(historyItem));
    moreButton.hidden = !more;
    fill(content, results.length > 0 ? list : h("p.soft", "Nothing here yet."), moreButton);
  });
}

function historyItem(preview) {
  const { person, time, chosen, note } = preview.judgement;
  return documentItem(preview, "history", [
    h("span.chip", describeJudgement(preview.judgement)),
    `${person}, ${formatTime(time)} · ${ORIGINS[chosen]}`,
    note && ` · “${note}”`,
  ]);
}
