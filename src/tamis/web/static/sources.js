// What is followed, and the rules that come before the model.

import { card, choice, counted, field, fill, form, h, number, save, select, table, toast } from "./dom.js";
import { outside } from "./queue.js";
import { ask, follow, send, state } from "./server.js";

// `done` is called once a source has been added.
export function follower(done) {
  async function add(body, button) {
    button.disabled = true;
    try {
      const { added, notes } = await (await send("feed/sources", await body)).json();
      toast([`Added ${added.length > 3 ? counted(added.length, "source") : added.join(", ")}.`, ...notes].join(" "));
      done();
    } finally {
      button.disabled = false;
    }
  }
  const onchange = ({ target }) => {
    const [file] = target.files;
    add(send(`upload?${new URLSearchParams({ name: file.name })}`, file).then((sent) => sent.json()), target);
  };
  const address = h("input", { name: "address", required: true, maxlength: 4000, "aria-label": "A feed, a site or hn", placeholder: "A feed, a site, hn or hn:front" });
  return [
    form((data, button) => add({ address: data.get("address") }, button), h(".row", address, h("button.primary", "Follow"))),
    field("Or import your reader's list (OPML)", h("input", { type: "file", accept: ".opml,.xml", onchange })),
  ];
}

export async function sourcesPage(page) {
  const [listing, outcome] = [h(".scrolling"), h("span.soft", { role: "status" })];
  const watch = () => follow("feed/sources", page, ({ sources, working, outcome: said }) => {
    const remove = (one) => h("button", { "aria-label": `Remove ${one.title}`, onclick: async () => watch(await ask("feed/sources/remove", { id: one.id })) }, "Remove");
    const about = (one) => [h("b", one.title), h("p.soft", one.url), one.error && h("p.bad", one.status)];
    fill(listing, sources.length > 0 && table(["source", "items", "fetched", h("span.unseen", "Remove")],
      sources.map((one) => [about(one), number(one.items), one.error ? "failed" : one.status, remove(one)])));
    fill(outcome, working ? "Fetching…" : said);
  });
  const exported = async () => save(await (await send("feed/opml")).blob(), "sources.opml");
  fill(page, h(".narrow", h("h1", "Sources"), card("Follow", follower(watch)),
    card("Following", h(".row", h("button", { onclick: async () => watch(await ask("feed/fetch", {})) }, "Fetch now"),
      h("button", { onclick: exported }, "Export as OPML"), outcome), listing)));
  await watch();
}

export async function rulesPage(page) {
  const { rules, hidden, total } = await ask("feed/rules");
  const change = async (path, body) => rulesPage(page, await ask(path, body));
  const remove = (rule) => h("button", { "aria-label": `Remove ${rule.text}`, onclick: () => change("feed/rules/remove", { id: rule.id }) }, "Remove");
  const names = new Map(rules.map((rule) => [rule.id, rule.text]));
  fill(page, h(".narrow", h("h1", "Rules"),
    card("Rules come before the model",
      form((data) => change("feed/rules", Object.fromEntries(data)), h(".row",
        select({ name: "action", "aria-label": "What to do" }, [["block", "Block"], ["show", "Always show"]]),
        select({ name: "kind", "aria-label": "By what" }, [["host", "the host"], ["author", "the author"], ["pattern", "titles with"]]),
        h("input", { name: "value", required: true, maxlength: 500, "aria-label": "Which" }), h("button.primary", "Add"))),
      rules.length > 0 && table(["rule", "unread items", h("span.unseen", "Remove")], rules.map((rule) => [rule.text, number(rule.items), remove(rule)]))),
    total > 0 && card(`${counted(total, "unread item")} hidden`, total > hidden.length && h("p.soft", `These are the newest ${hidden.length}.`),
      hidden.map((one) => h("p", { dir: "auto" }, outside(one.url, one.title), " ", h("span.soft", names.get(one.rule)))))));
}

export function queueSettings(again) {
  const { settings } = state;
  async function store(data) {
    const changes = { ...Object.fromEntries(data), pages: data.has("pages"), random_share: `${data.get("random_share")}%` };
    changes.preset = data.has("preset") ? "semantic" : settings.preset === "semantic" ? "balanced" : settings.preset;
    await ask("settings", { settings: changes });
    again("Saved the settings.");
  }
  const numeric = (name, value, max) => h("input", { name, type: "number", min: 0, max, step: "any", required: true, value });
  return form(store,
    field("Your interests", h("textarea", { name: "description", rows: 2, maxlength: 10000 }, settings.description), "They order the queue until your marks take over."),
    h(".pairs",
      field("How much to show", h("input", { name: "top", required: true, value: settings.top }), "A share of the unread items, like 25%, or a count."),
      field("Random picks, %", numeric("random_share", Number((100 * settings.random_share).toFixed(4)), 100), "Only these show what the queue misses."),
      field("Fetch every, minutes", numeric("fetch_every", settings.fetch_every, 10080), "While this app runs. 0 is never.")),
    choice({ type: "checkbox", name: "pages", checked: settings.pages }, "Fetch the linked pages", "The model then reads each article, and each site sees a visit."),
    choice({ type: "checkbox", name: "preset", checked: settings.preset === "semantic" }, "Read for meaning, not only for words", "It learns from fewer marks, and downloads 23 MB."),
    h(".row", h("button.primary", "Save settings")));
}
