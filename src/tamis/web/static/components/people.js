// The people of a project, and what its owner can do about them: links, removal and return.

import { refreshState } from "../core/api.js";
import { getIdentity, rememberIdentity, setIdentity } from "../core/identity.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { card, choice, counted, dialog, field, fill, form, h, toast } from "../dom.js";
import { purgePerson } from "../pages/removal.js";

export function peopleCard() {
  const list = h("");
  const newLink = h("");
  let people = [];

  async function makeLink(name) {
    const hasLinks = people.some((person) => person.name === name && person.links > 0);
    const warning = h("p", `Every earlier link for ${name} will stop working. Their labels stay.`);
    if (hasLinks && !await dialog(`New link for ${name}`, warning, "Make a new link")) return;
    const answer = await write("invite", { name }, { description: `a link for ${name}` });
    if (answer.name === state.person) {
      setIdentity({ token: answer.token });
      rememberIdentity();
    }
    const link = h("input", { readonly: true, value: `${location.origin}${location.pathname}#token=${answer.token}` });
    fill(newLink, field(`Link for ${answer.name}`, link, "Copy it now: it is shown once. It works until you revoke it."));
    link.select();
  }

  live(list, "people", (answer) => {
    people = answer.people;
    fill(list, h("ul.entries", people.map((person) => personItem(person, makeLink))));
  });
  // The forms are drawn once, so that an update never clears what is being typed.
  if (state.local) return card("People", list, nameForm());
  if (!state.owner) return card("People", list, h("p.soft", `You are ${state.person}.`));
  const invitation = form((data) => makeLink(data.get("name").trim().split(/\s+/).join(" ")),
    field("Invite a person", h("input", { name: "name", maxlength: 60, required: true })),
    h("button", "Make a link"));
  return card("People", list, invitation, newLink);
}

function personItem(person, makeLink) {
  const { name } = person;
  const isSelf = name === state.person;
  const button = (title, label, onclick) => h("button", { onclick, "aria-label": label }, title);
  const buttons = person.is_removed ? [
    button("Bring back", `Bring back ${name}`, () => restore(name)),
    button("Erase name", `Erase the name of ${name}`, () => purgePerson(name)),
  ] : [
    !state.local && button("New link", `New link: ${name}`, () => makeLink(name)),
    !state.local && !isSelf && person.links > 0 && button("Revoke link", `Revoke link: ${name}`, () => revoke(name)),
    !isSelf && button("Remove", `Remove ${name}`, () => remove(person)),
  ];
  return h("li",
    h("", h("strong", { dir: "auto" }, name), isSelf && " (you)", h("p.soft", describePerson(person))),
    state.owner && h(".row", buttons));
}

function describePerson(person) {
  const labels = counted(person.labels, "label");
  if (person.is_removed) return `removed · ${labels} ${person.is_withdrawn ? "set aside" : "kept"}`;
  if (state.local) return labels;
  if (person.is_owner) return `${labels} · owner`;
  return person.links > 0 ? labels : `${labels} · no link`;
}

async function revoke(name) {
  const warning = h("p", `${name} will be shut out until you make a new link. Their labels stay.`);
  if (!await dialog(`Revoke the link of ${name}`, warning, "Revoke")) return;
  await write("people/revoke", { name }, { description: `revoking the link of ${name}` });
  toast(`${name} has no link now.`);
}

async function remove({ name, labels }) {
  const option = (value, title, hint) => choice({ type: "radio", name: "labels", value, checked: value === "keep" }, title, hint);
  const question = h("",
    h("p", `${name} will no longer be able to label. You can bring them back, with everything they did.`),
    labels > 0 && [
      option("keep", `Keep their ${counted(labels, "label")}`, "These go on counting, under their name."),
      option("withdraw", "Set their labels and notes aside", "The model, the agreement and downloads leave them out. Documents that only they labelled are handed out again."),
    ]);
  if (!await dialog(`Remove ${name}`, question, "Remove")) return;
  const withdraws = question.querySelector(":checked")?.value === "withdraw";
  await write("people/remove", { name, withdraw_labels: withdraws }, { description: `removing ${name}` });
  toast(`Removed ${name}.`);
}

async function restore(name) {
  await write("people/restore", { name }, { description: `bringing ${name} back` });
  toast(`${name} is back.`);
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
      "This app can be reached only from this computer. The guide to labelling says how to open it to a team."),
    h("button", "Label under this name"));
}
