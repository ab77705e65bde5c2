// The Progress page: how far the work is, whether it can stop, and how good the model is.

import { lineChart } from "../components/chart.js";
import { downloadsCard } from "../components/downloads.js";
import { live } from "../core/live.js";
import { className, state } from "../core/state.js";
import { card, counted, figure, fill, h, meter, number, percent, table } from "../dom.js";

// With fewer random documents than this, the classes' shares are not shown.
const MIN_SAMPLE_SIZE = 30;

export function progressPage(page) {
  const overview = h("");
  const quality = h("", h("p.soft", "Working it out…"));
  fill(page, h("h1", "Progress"), overview, card("How good the model is", quality), downloadsCard());
  live(overview, "progress", (progress) => fill(overview,
    countsCard(progress),
    progress.stopping && h(".columns", stoppingCard(progress.stopping), recallCurveCard(progress)),
    classesCard(progress)));
  live(quality, "quality", (answer) => {
    if (answer.scores) fill(quality, describeScores(answer));
    else if (answer.reason) fill(quality, describeUnknownQuality(answer.reason));
  });
}

function formatInterval([low, high]) {
  return `${percent(low)} to ${percent(high)}`;
}

function countsCard({ sample, stopping, curve }) {
  return h("section.card", h(".figures",
    figure(number(state.labelled), `labelled, of ${number(state.documents)}`),
    stopping && figure(number(curve.at(-1)[1]), `${className(state.settings.positive)} found`),
    figure(number(sample), "in the random sample"),
    figure(number(state.skipped), "skipped"),
    state.provisional > 0 && figure(number(state.provisional), "provisional labels, in no score"),
    state.conflicts > 0 && figure(number(state.conflicts), "in conflict")));
}

function stoppingCard({ reached, verdict, claimed, sentences }) {
  // A claim is rounded down, never up.
  const shownRecall = percent(Math.floor(1000 * claimed) / 1000);
  return h(reached ? "section.card.good" : "section.card",
    h("h2", verdict),
    h(".figures", figure(shownRecall, `recall can be claimed now; the target is ${percent(state.settings.recall)}`)),
    meter(claimed),
    sentences.map((sentence) => h("p", sentence)));
}

function recallCurveCard({ pool, curve }) {
  return card("Recall curve",
    h("p.soft", `How many you found as you read, among ${number(pool)} documents. It flattens as they run out.`),
    lineChart(curve, { xTitle: "documents read", yTitle: "found", isCount: true }));
}

function classesCard({ sample, shares }) {
  function describeShare(id) {
    const [share, ...interval] = shares[id] ?? [0, 0, 1];
    return sample < MIN_SAMPLE_SIZE ? "unknown" : `${percent(share)} (${formatInterval(interval)})`;
  }
  const rows = state.classes.map(({ id, name }) => [name, number(state.counts[id] ?? 0), describeShare(id)]);
  return card("Classes",
    table(["class", "labels", "share of all documents"], rows),
    h("p.soft", "Shares and scores come from the random sample alone, since the model chose the other documents."));
}

function describeUnknownQuality(reason) {
  if (!reason.startsWith("Quality")) return h("p", `Quality is unknown. ${reason}`);
  return [
    h("p", reason),
    h("p.soft", "To know sooner, draw more documents at random in ", h("a", { href: "#/settings" }, "Settings"), "."),
  ];
}

function describeScores({ scores, metric, curve }) {
  const scoreFigure = (title, source, name) =>
    figure(percent(source[name]), `${title} (${formatInterval(source[`${name}_interval`])})`);
  const figures = scores.positive
    ? [scoreFigure("precision", scores.positive, "precision"), scoreFigure("recall", scores.positive, "recall")]
    : [scoreFigure("accuracy", scores, "accuracy"), scoreFigure("macro F1", scores, "macro_f1")];
  return [
    h(".figures", figures),
    h("p.soft",
      `On ${counted(scores.rows, "random document")}, each judged by a model that had not seen it. `,
      `It is right on ${percent(scores.accuracy)}; always giving one answer is right on ${percent(scores.baseline)}.`),
    curve?.length > 1 && [h("h2", `Learning curve: ${metric}`), lineChart(curve, { xTitle: "labels", yTitle: metric })],
  ];
}
