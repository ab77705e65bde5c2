// Who is labelling, how well they agree, and what they must settle.

import { card, counted, field, figure, fill, form, h, number, table, toast } from "./dom.js";
import { entry, walking } from "./lists.js";
import { saying } from "./reader.js";
import { ask, saved, state } from "./server.js";

export async function teamPage(page) {
  const { people, conflicts, alpha, shared, agreed } = await ask("team");
  const votes = (one) => one.votes.map((vote) => h("span.chip", `${vote.person}: ${saying(vote)}`));
  fill(page, h("h1", "Team"),
    h(".columns",
      card("People", people.length > 0 && table(["name", "labels"], people.map(([name, count]) => [name, number(count)])),
        state.local ? naming() : state.owner ? inviting() : h("p.soft", `You are ${state.person}.`)),
      card("Agreement", shared ? [
        h(".figures", figure(alpha === null ? "–" : alpha.toFixed(2), "Krippendorff's alpha"), figure(`${number(agreed)} of ${number(shared)}`, "got the same label")),
        h("p.soft", `From ${counted(shared, "document")} that several people labelled without seeing each other. `,
          alpha === null ? "All have one class, so alpha is not defined." : "1 is full agreement and 0 is chance; 0.8 is usually called reliable."),
      ] : h("p", "No document has been labelled by two people yet. Choose an overlap in ", h("a", { href: "#/settings" }, "Settings"), "."))),
    h("h2", state.conflicts ? `${counted(state.conflicts, "conflict")} to settle` : "No conflicts to settle"),
    h("ul.list", conflicts.map((one) => entry(one, "conflict", votes(one)))));
  walking(page);
}

function naming() {
  async function rename(data) {
    const before = saved.get("person");
    saved.set("person", data.get("name"));
    try {
      Object.assign(state, await ask("state"));
    } catch (error) {
      saved.set("person", before);
      throw error;
    }
    toast(`You are labelling as ${state.person}.`);
  }
  return form(rename,
    field("Your name", h("input", { name: "name", value: state.person, maxlength: 60, required: true }),
      "For people on other machines, start tamis label with --host."),
    h("button", "Label under this name"));
}

function inviting() {
  const result = h("");
  async function invite(data) {
    const { name, token } = await ask("invite", { name: data.get("name") });
    if (name === state.person) saved.set("token", token);
    const link = h("input", { readonly: true, value: `${location.origin}${location.pathname}#token=${token}` });
    fill(result, field(`Link for ${name}`, link, "It is shown once, and ends any earlier link for that name."));
    link.select();
  }
  return [form(invite, field("Invite a person", h("input", { name: "name", maxlength: 60, required: true })), h("button", "Make a link")), result];
}
