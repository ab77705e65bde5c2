// The Documents page: a table of all documents. Its filters, order and page are in the address.

import { FILTER_NAMES, TableFilters } from "../components/table-filters.js";
import { documentTable, showSelection } from "../components/table-rows.js";
import { TableSelection } from "../components/table-selection.js";
import { live } from "../core/live.js";
import { state } from "../core/state.js";
import { counted, fill, h, number } from "../dom.js";

// Where the person was when they last opened a row: `{ address, project, id, index, scrollY, selection }`.
let lastPlace = null;

export function documentsPage(page, query) {
  const isReturning = lastPlace?.address === location.hash && lastPlace.project === state.projectId;
  let placeToRestore = isReturning ? lastPlace : null;
  lastPlace = null;
  const selection = placeToRestore?.selection ?? new TableSelection();
  const filters = new TableFilters(query, change);
  const rows = h(".table-rows", { onclick: rememberPlace }, h("p.soft.loading", "Loading…"));
  const notes = h("");
  const pager = h(".row.pager");
  const content = h("", selection.element, notes, rows, pager);
  selection.attach(() => showSelection(rows, selection.ids));
  fill(page, h("h1", "Documents"), filters.element, content);
  page.keys = { j: () => moveFocus(rows, 1), k: () => moveFocus(rows, -1), x: () => tickFocusedRow() };
  const view = live(content, () => `table?${query}`, draw);

  // Changes the address. A value is a string or a list of them, and an empty one is removed.
  function change(values) {
    const before = describeFilters(query);
    for (const [name, value] of Object.entries(values)) {
      query.delete(name);
      for (const item of [value].flat()) if (item) query.append(name, item);
    }
    if (describeFilters(query) !== before) {
      query.delete("start");
      // A selection must not keep rows that the new filters hide.
      selection.setTable(null);
      selection.clear();
      rows.inert = true;
    }
    history.replaceState(null, "", query.size > 0 ? `#/documents?${query}` : "#/documents");
    view.refresh();
  }

  // The first press sorts upwards, the second downwards, and the third restores the imported order.
  function sortBy(name) {
    if (query.get("sort") !== name) change({ sort: name, order: "", start: "" });
    else if (query.has("order")) change({ sort: "", order: "", start: "" });
    else change({ order: "desc", start: "" });
  }

  function turnTo(start) {
    change({ start: start > 0 ? String(start) : "" });
    scrollTo(0, 0);
  }

  function draw(answer) {
    if (answer.columns) filters.setColumns(answer.columns);
    selection.setTable(answer.rows ? answer : null);
    rows.inert = false;
    fill(notes, describeLimits(answer).map((note) => h("p.soft", note)));
    fill(pager, answer.rows && pageButtons(answer, turnTo));
    if (!answer.rows) return fill(rows, h("p.soft", "Reading the documents…"));
    fill(rows, answer.total === 0 ? h("p", "No document matches.") : documentTable(answer, query, selection, sortBy));
    showSelection(rows, selection.ids);
    if (placeToRestore) restorePlace(rows, placeToRestore);
    placeToRestore = null;
  }

  function rememberPlace({ target }) {
    const link = target.closest("td.document a");
    if (!link) return;
    const index = link.closest("tr").sectionRowIndex;
    lastPlace = { address: location.hash, project: state.projectId, id: link.closest("tr").dataset.id, index, scrollY, selection };
  }

  function tickFocusedRow() {
    const id = document.activeElement.closest("tbody tr")?.dataset.id;
    if (id) selection.setRow(Number(id), !selection.ids.has(Number(id)), false);
  }
}

function describeFilters(query) {
  return JSON.stringify(FILTER_NAMES.map((name) => query.getAll(name)));
}

function describeLimits({ no_model: whyNoModel, unindexed }) {
  return [whyNoModel, unindexed > 0 && `The text of ${counted(unindexed, "new document")} cannot be searched yet.`].filter(Boolean);
}

function pageButtons({ start, page_size: pageSize, total }, turnTo) {
  if (total <= pageSize) return null;
  const end = Math.min(start + pageSize, total);
  return [
    h("button", { disabled: start === 0, onclick: () => turnTo(start - pageSize) }, "Previous"),
    h("span.soft", `${number(start + 1)} to ${number(end)} of ${number(total)}`),
    h("button", { disabled: end === total, onclick: () => turnTo(end) }, "Next"),
  ];
}

// If the row that was opened no longer matches, the one that has taken its place gets the focus.
function restorePlace(rows, { id, index, scrollY }) {
  const all = [...rows.querySelectorAll("tbody tr")];
  const row = all.find((candidate) => candidate.dataset.id === id) ?? all[index] ?? all.at(-1);
  row?.querySelector("td.document a").focus({ preventScroll: true });
  scrollTo(0, scrollY);
}

function moveFocus(rows, step) {
  const all = [...rows.querySelectorAll("tbody tr")];
  const index = all.indexOf(document.activeElement.closest("tr"));
  all[Math.max(index + step, 0)]?.querySelector("td.document a").focus();
}
