// Type a text, and see what the served model makes of it.

import { card, field, fill, form, h, meter, percent, table } from "./dom.js";

const main = document.querySelector("main");
let token = location.hash.startsWith("#token=") ? location.hash.slice("#token=".length) : "";
history.replaceState(null, "", location.pathname);

async function ask(path, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

function trying({ fields, calibrated }) {
  const result = h("", { role: "status" });
  const boxes = Object.entries(fields).map(([name, kind]) => [name, h(kind === "text" ? "textarea" : "input", { rows: 3, dir: "auto", oninput })]);
  let asked = 0;

  async function oninput() {
    const [mine, row] = [++asked, Object.fromEntries(boxes.map(([name, box]) => [name, box.value]))];
    if (!Object.values(row).join("").trim()) return fill(result);
    try {
      const [{ predictions: [answer] }, { explanations: [why] }] = await Promise.all([["predict", 5], ["explain", 8]].map(([path, top]) => ask(path, { texts: [row], top })));
      const named = (term) => (boxes.length > 1 ? `${term.field}: ${term.term}` : term.term);
      if (mine === asked) fill(result, h(".columns",
        card(`${[answer.prediction].flat().join(", ") || "No class"} (${percent(answer.confidence)})`,
          answer.top.map(({ label, probability }) => h("", `${label} `, h("span.soft", percent(probability)), meter(probability)))),
        why.classes.map(({ label, terms }) => card(`For and against ${label}`,
          terms.length ? table(["term", "weight"], terms.map((term) => [h(term.weight > 0 ? "mark.for" : "mark.against", named(term)), term.weight.toFixed(2)])) : "No term is known."))));
    } catch (error) {
      if (mine === asked) fill(result, h("p.notice", error.message));
    }
  }

  fill(main, h("h1", "Try a text"), calibrated ? [] : h("p.notice", "This model had too few labels to calibrate on. Its percentages only rank the answers."),
    h("section.card", boxes.map(([name, box]) => field(name, box))), result);
  boxes[0][1].focus();
}

async function start() {
  try {
    trying(await ask("model"));
  } catch (error) {
    const again = (data) => start((token = data.get("token").trim()));
    fill(main, h(".narrow", error.status !== 401 ? h("p.notice", error.message)
      : card("This model needs a token", form(again, field("Token", h("input", { name: "token", type: "password", required: true })), h("button.primary", "Go on")))));
  }
}
start();
