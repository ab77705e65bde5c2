// The Team page: who is labelling, how well they agree, and the conflicts to settle.

import { documentItem, enableListKeys } from "../components/document-list.js";
import { describeJudgement } from "../components/judgements.js";
import { refreshState } from "../core/api.js";
import { getIdentity, rememberIdentity, setIdentity } from "../core/identity.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { card, counted, field, figure, fill, form, h, number, table, toast } from "../dom.js";

export function teamPage(page) {
  const people = h("");
  const agreement = h("");
  const conflicts = h("");
  // The forms are drawn once, so that an update never clears what is being typed.
  const content = h("", h(".columns", card("People", people, identityForm()), card("Agreement", agreement)), conflicts);
  fill(page, h("h1", "Team"), content);
  enableListKeys(page);
  live(content, "team", (team) => {
    const rows = team.people.map(([name, count]) => [name, number(count)]);
    fill(people, rows.length > 0 && table(["name", "labels"], rows));
    fill(agreement, describeAgreement(team));
    fill(conflicts,
      h("h2", state.conflicts > 0 ? `${counted(state.conflicts, "conflict")} to settle` : "No conflicts to settle"),
      h("ul.list", team.conflicts.map(conflictItem)));
  });
}

function describeAgreement({ alpha, shared, agreed }) {
  if (shared === 0) {
    return h("p", "No document has been labelled by two people yet. Choose an overlap in ",
      h("a", { href: "#/settings" }, "Settings"), ".");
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

function identityForm() {
  if (state.local) return nameForm();
  return state.owner ? invitationForm() : h("p.soft", `You are ${state.person}.`);
}

function nameForm() {
  async function rename(data) {
    const previous = getIdentity();
    setIdentity({ person: data.get("name") });
    try {
      await refreshState();
    } catch (error) {
      setIdentity(previous);
      throw error;
    }
    rememberIdentity();
    toast(`You are labelling as ${state.person}.`);
  }
  return form(rename,
    field("Your name", h("input", { name: "name", value: state.person, maxlength: 60, required: true }),
      "For people on other machines, start tamis label with --host."),
    h("button", "Label under this name"));
}

function invitationForm() {
  const result = h("");
  async function invite(data) {
    const { name, token } = await write("invite", { name: data.get("name") }, { description: "an invitation" });
    if (name === state.person) {
      setIdentity({ token });
      rememberIdentity();
    }
    const link = h("input", { readonly: true, value: `${location.origin}${location.pathname}#token=${token}` });
    fill(result, field(`Link for ${name}`, link, "It is shown once, and ends any earlier link for that name."));
    link.select();
  }
  return [
    form(invite, field("Invite a person", h("input", { name: "name", maxlength: 60, required: true })), h("button", "Make a link")),
    result,
  ];
}
