// The Team page: who is labelling, how well they agree, and the conflicts to settle.

import { documentItem, enableListKeys } from "../components/document-list.js";
import { describeJudgement } from "../components/judgements.js";
import { peopleCard } from "../components/people.js";
import { live } from "../core/live.js";
import { state } from "../core/state.js";
import { card, counted, figure, fill, h, number } from "../dom.js";

export function teamPage(page) {
  const agreement = h("");
  const conflicts = h("");
  fill(page, h("h1", "Team"), h(".columns", peopleCard(), card("Agreement", agreement)), conflicts);
  enableListKeys(page);
  live(agreement, "team", (team) => {
    fill(agreement, describeAgreement(team));
    fill(conflicts,
      h("h2", state.conflicts > 0 ? `${counted(state.conflicts, "conflict")} to settle` : "No conflicts to settle"),
      h("ul.list", team.conflicts.map(conflictItem)));
  });
}

function describeAgreement({ alpha, shared, agreed }) {
  if (shared === 0) {
    const advice = state.settings.overlap > 0
      ? "An overlap is set, so this will show once a second person has labelled one of its documents."
      : ["Choose an overlap in ", h("a", { href: "#/settings" }, "Settings"), "."];
    return h("p", "No document has been labelled by two people who had not seen each other's label. ", advice);
  }
  const scale = alpha === null
    ? "All have one class, so alpha is not defined."
    : "1 is full agreement and 0 is chance; 0.8 is usually called reliable.";
  return [
    h(".figures",
      figure(alpha === null ? "–" : alpha.toFixed(2), "Krippendorff's alpha"),
      figure(`${number(agreed)} of ${number(shared)}`, "got the same label")),
    h("p.soft", `From ${counted(shared, "document")} that several people labelled without seeing each other. `, scale),
  ];
}

function conflictItem(conflict) {
  const votes = conflict.votes.map((vote) => h("span.chip", `${vote.person}: ${describeJudgement(vote)}`));
  return documentItem(conflict, "conflict", votes);
}
