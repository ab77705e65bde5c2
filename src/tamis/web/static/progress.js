// How far the work is, whether it can stop, how good the model is, and the results to take away.

import { chart } from "./chart.js";
import { card, counted, figure, fill, h, meter, number, percent, save, table, toast } from "./dom.js";
import { ask, className, follow, send, state } from "./server.js";

const DOWNLOADS = [
  ["xlsx", "Sorted spreadsheet"], ["csv", "CSV"], ["ris", "RIS"],
  ["judgements.csv", "Every judgement"], ["tamis", "Model"], ["tamis.db", "Backup"],
];
const SMALLEST_SAMPLE = 30;
const range = ([low, high]) => `${percent(low)} to ${percent(high)}`;

export async function progressPage(page) {
  const { pool: pile, sample, shares, stopping, curve } = await ask("progress");
  const quality = h("", h("p.soft", "Working it out…"));
  const share = ([mean, ...ends]) => (sample < SMALLEST_SAMPLE ? "unknown" : `${percent(mean)} (${range(ends)})`);
  fill(page, h("h1", "Progress"),
    h("section.card", h(".figures",
      figure(number(state.labelled), `labelled, of ${number(state.documents)}`),
      stopping && figure(number(curve.at(-1)[1]), `${className(state.settings.positive)} found`),
      figure(number(sample), "in the random sample"),
      figure(number(state.skipped), "skipped"),
      state.provisional > 0 && figure(number(state.provisional), "provisional labels, in no score"),
      state.conflicts > 0 && figure(number(state.conflicts), "in conflict"))),
    h(".columns",
      stopping && [
        h(stopping.reached ? "section.card.good" : "section.card", h("h2", stopping.verdict),
          h(".figures", figure(percent(Math.floor(1000 * stopping.claimed) / 1000), `recall can be claimed now; the target is ${percent(state.settings.recall)}`)),
          meter(stopping.claimed), stopping.sentences.map((sentence) => h("p", sentence))),
        card("Recall curve", h("p.soft", `How many you found as you read, in a pile of ${number(pile)}. It flattens as they run out.`),
          chart(curve, "documents read", "found", true)),
      ],
      card("How good the model is", quality),
      card("Classes", table(["class", "labels", "share of the pile"],
        state.classes.map((one) => [one.name, number(state.counts[one.id] ?? 0), share(shares[one.id] ?? [0, 0, 1])])),
        h("p.soft", "Shares and scores come from the random sample alone, since the model chose the other documents."))),
    downloads());
  let answers = 0;
  await follow("quality", quality, (answer) => {
    if (!answer.scores && !answer.reason) return true;
    fill(quality, describe(answer));
    // While a team labels, there is always a newer answer on its way.
    return ++answers < 2;
  });
}

export function downloads() {
  return card("Download", h("p.soft", "Every row with its own columns, your label, and the model's prediction."),
    h(".row", DOWNLOADS.map(([kind, text], at) => h(at ? "button" : "button.primary", { onclick: (event) => download(kind, event.target) }, text))));
}

function describe({ scores, metric, curve, reason }) {
  if (!scores) {
    const hint = h("p.soft", "To know sooner, draw more documents at random in ", h("a", { href: "#/settings" }, "Settings"), ".");
    return reason.startsWith("Quality") ? [h("p", reason), hint] : h("p", `Quality is unknown. ${reason}`);
  }
  const scored = (name, value, ends) => figure(percent(value), `${name} (${range(ends)})`);
  const { positive } = scores;
  return [
    h(".figures", positive
      ? [scored("precision", positive.precision, positive.precision_interval), scored("recall", positive.recall, positive.recall_interval)]
      : [scored("accuracy", scores.accuracy, scores.accuracy_interval), scored("macro F1", scores.macro_f1, scores.macro_f1_interval)]),
    h("p.soft", `On ${counted(scores.rows, "random document")}, each judged by a model that had not seen it. `,
      `It is right on ${percent(scores.accuracy)}; always giving one answer is right on ${percent(scores.baseline)}.`),
    curve?.length > 1 && [h("h2", `Learning curve: ${metric}`), chart(curve, "labels", metric, false)],
  ];
}

async function download(kind, button) {
  button.disabled = true;
  toast("Preparing the file…");
  try {
    const stem = state.project.replace(/(\.tamis)?\.\w+$/, "");
    const name = { tamis: stem, "tamis.db": `${stem}-backup`, "judgements.csv": stem }[kind] ?? `${stem}-sorted`;
    save(await (await send(`export?kind=${kind}`)).blob(), `${name}.${kind}`);
  } finally {
    button.disabled = false;
  }
}
