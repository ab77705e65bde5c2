// The cluster map: a scatter plot of documents, beside a list of their clusters.
// Reports embed this script, and the web app imports it.

const COLOURS = ["2b83c6", "e08a00", "00a37a", "cc6fa7", "d5502e", "56b4e9", "8f8f1f", "8d7be0", "a5683a", "5aa52f", "c23b7a", "607d8b"];
// The same colours as pixels of an ImageData, whose bytes read as little-endian ABGR.
const PIXEL_COLOURS = COLOURS.map((hex) => {
  const [red, green, blue] = [0, 2, 4].map((start) => parseInt(hex.slice(start, start + 2), 16));
  return red | (green << 8) | (blue << 16);
});
const HIGHLIGHTED_ALPHA = 0xe0000000;
const DIMMED_ALPHA = 0x30000000;

const MAX_CLUSTER_LABELS = 30;
const MAX_SEARCH_RESULTS = 20;
const MAX_CAPTION_CHARACTERS = 300;
const MAX_ZOOM = 200;
// The share of the canvas that the points fill when zoomed out.
const PLOT_SHARE = 0.94;
// Distances in CSS pixels.
const MAX_DOT_SIZE = 5;
const HOVER_RADIUS = 10;
const TOOLTIP_OFFSET = 12;
const LABEL_HEIGHT = 16;

const formatCount = (count) => count.toLocaleString("en");
const formatPercent = (share) => `${(100 * share).toFixed(1)}%`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sumAt = (counts, indices) => [...indices].reduce((total, index) => total + counts[index], 0);
const medianAt = (values, indices) => Float32Array.from(indices, (index) => values[index]).sort()[indices.length >> 1];

// Create an element. Strings become text nodes, so users' text is never parsed as markup.
function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.flat().filter(Boolean));
  return element;
}

// Draws the documents on a canvas, and keeps track of zoom and pan.
class ScatterPlot {
  zoom = 1;
  // The pan, in pixels of the canvas.
  left = 0;
  top = 0;
  // The cluster under the pointer in the list, or -1.
  hoveredCluster = -1;
  // During a search, whether each document matches.
  matches;
  #pendingFrame = 0;

  constructor({ x, y, cluster, clusters }, selected) {
    Object.assign(this, { x, y, cluster, clusters, selected });
    const members = clusters.map(() => []);
    cluster.forEach((number, index) => members[number].push(index));
    this.centres = members.map((indices) => [medianAt(x, indices), medianAt(y, indices)]);
    this.maxX = x.reduce((a, b) => Math.max(a, b), 1);
    this.maxY = y.reduce((a, b) => Math.max(a, b), 1);
    this.canvas = Object.assign(createElement("canvas", ""), {
      role: "img",
      ariaLabel: `A map of ${formatCount(x.length)} documents, coloured by cluster`,
    });
  }

  // Paint at the next animation frame, once however often this is called.
  redraw() {
    this.#pendingFrame ||= requestAnimationFrame(() => this.#paint());
  }

  // Zoom by a factor, keeping one pixel of the canvas where it is.
  zoomBy(factor, fixedX = this.canvas.width / 2, fixedY = this.canvas.height / 2) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    if (zoom > 1.001) {
      this.left = fixedX - ((fixedX - this.left) * zoom) / this.zoom;
      this.top = fixedY - ((fixedY - this.top) * zoom) / this.zoom;
      this.zoom = zoom;
    } else {
      Object.assign(this, { zoom: 1, left: 0, top: 0 });
    }
    this.redraw();
  }

  // Return the document nearest to the pointer, or -1. During a search, only matches count.
  findDocument(event) {
    const { x, y, matches } = this;
    const { scale, originX, originY } = this.#getTransform();
    const pointerX = (event.offsetX * devicePixelRatio - originX) / scale;
    const pointerY = (event.offsetY * devicePixelRatio - originY) / scale;
    let nearest = -1;
    let nearestSquared = ((HOVER_RADIUS * devicePixelRatio) / scale) ** 2;
    for (let index = 0; index < x.length; index++) {
      const squared = (x[index] - pointerX) ** 2 + (y[index] - pointerY) ** 2;
      if (squared < nearestSquared && (!matches || matches[index])) {
        nearest = index;
        nearestSquared = squared;
      }
    }
    return nearest;
  }

  // The mapping from map coordinates to pixels of the canvas.
  #getTransform() {
    const { width, height } = this.canvas;
    const fit = PLOT_SHARE * Math.min(width / this.maxX, height / this.maxY);
    return {
      scale: fit * this.zoom,
      originX: ((width - fit * this.maxX) / 2) * this.zoom + this.left,
      originY: ((height - fit * this.maxY) / 2) * this.zoom + this.top,
    };
  }

  #isHighlighted(index) {
    if (this.matches) return this.matches[index];
    if (this.hoveredCluster >= 0) return this.cluster[index] === this.hoveredCluster;
    return !this.selected.size || this.selected.has(this.cluster[index]);
  }

  #paint() {
    this.#pendingFrame = 0;
    const width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    const height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    if (!width) return;
    Object.assign(this.canvas, { width, height });
    const context = this.canvas.getContext("2d");
    this.#paintDots(context);
    this.#paintLabels(context);
  }

  // Writing pixels is far faster than drawing a shape for each of 100,000 dots.
  #paintDots(context) {
    const { x, y, cluster } = this;
    const { width, height } = this.canvas;
    const { scale, originX, originY } = this.#getTransform();
    const image = context.createImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    // Dots grow as fewer of them are in view.
    const dotSize = Math.round(devicePixelRatio * clamp((300 * this.zoom) / Math.sqrt(x.length), 1, MAX_DOT_SIZE));
    // Highlighted dots are painted last, over the others.
    for (const highlighted of [false, true]) {
      const size = highlighted && this.matches ? dotSize + 2 : dotSize;
      const alpha = highlighted ? HIGHLIGHTED_ALPHA : DIMMED_ALPHA;
      for (let index = 0; index < x.length; index++) {
        if (this.#isHighlighted(index) !== highlighted) continue;
        const left = (x[index] * scale + originX - size / 2) | 0;
        const top = (y[index] * scale + originY - size / 2) | 0;
        if (left < 0 || top < 0 || left + size > width || top + size > height) continue;
        const colour = PIXEL_COLOURS[cluster[index] % PIXEL_COLOURS.length] | alpha;
        for (let row = top; row < top + size; row++) {
          for (let column = left; column < left + size; column++) pixels[row * width + column] = colour;
        }
      }
    }
    context.putImageData(image, 0, 0);
  }

  // Name each cluster at its centre, unless that would overlap an earlier name.
  #paintLabels(context) {
    const { width, height } = this.canvas;
    const { scale, originX, originY } = this.#getTransform();
    const style = getComputedStyle(this.canvas);
    Object.assign(context, {
      font: `600 ${12 * devicePixelRatio}px system-ui`,
      textAlign: "center",
      lineJoin: "round",
      fillStyle: style.color,
      strokeStyle: style.backgroundColor,
      lineWidth: 3 * devicePixelRatio,
    });
    const placed = [];
    const named = this.hoveredCluster >= 0 ? [this.clusters[this.hoveredCluster]] : this.clusters;
    for (const { cluster, words } of named) {
      if (placed.length >= MAX_CLUSTER_LABELS) break;
      const x = this.centres[cluster][0] * scale + originX;
      const y = this.centres[cluster][1] * scale + originY;
      const text = `${cluster} ${words.slice(0, 2).join(" ")}`;
      const halfWidth = context.measureText(text).width / 2;
      const isInView = x > 0 && x < width && y > 0 && y < height;
      const overlaps = placed.some((other) =>
        Math.abs(x - other.x) < halfWidth + other.halfWidth + 4 && Math.abs(y - other.y) < LABEL_HEIGHT * devicePixelRatio);
      if (overlaps || !isInView) continue;
      placed.push({ x, y, halfWidth });
      const insideX = clamp(x, halfWidth, width - halfWidth);
      context.strokeText(text, insideX, y);
      context.fillText(text, insideX, y);
    }
  }
}

// The elements that describe one document, in a tooltip or a search result.
function createCaption({ rows, cluster, texts, clusters }, index) {
  const number = cluster[index];
  return [
    createElement("b", "", `${number}: ${clusters[number].name} · row ${formatCount(rows[index])}`),
    createElement("div", "", texts[index].slice(0, MAX_CAPTION_CHARACTERS)),
  ];
}

// Wrap the canvas with a tooltip, and make it respond to hovering, dragging and the wheel.
function createPlotArea(plot, data) {
  const { canvas } = plot;
  const tooltip = Object.assign(createElement("div", "tip"), { hidden: true });
  let isDragging = false;

  function updateTooltip(event) {
    const index = plot.findDocument(event);
    tooltip.hidden = index < 0;
    if (index < 0) return;
    tooltip.replaceChildren(...createCaption(data, index));
    const left = Math.min(event.offsetX + TOOLTIP_OFFSET, canvas.clientWidth - tooltip.offsetWidth);
    const goesAbove = event.offsetY > canvas.clientHeight / 2;
    const offset = goesAbove ? -tooltip.offsetHeight - TOOLTIP_OFFSET : TOOLTIP_OFFSET;
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${event.offsetY + offset}px`;
  }

  canvas.onpointerdown = (event) => {
    isDragging = true;
    canvas.setPointerCapture(event.pointerId);
    updateTooltip(event);
  };
  canvas.onpointerup = canvas.onpointercancel = () => { isDragging = false; };
  // A finger leaves as soon as it is lifted, so its tooltip stays.
  canvas.onpointerleave = (event) => { tooltip.hidden ||= event.pointerType === "mouse"; };
  canvas.onpointermove = (event) => {
    if (!isDragging || plot.zoom === 1) return updateTooltip(event);
    plot.left += event.movementX * devicePixelRatio;
    plot.top += event.movementY * devicePixelRatio;
    tooltip.hidden = true;
    plot.redraw();
  };
  canvas.addEventListener("wheel", (event) => {
    // Fully zoomed out, scrolling down still scrolls the page.
    if (plot.zoom > 1 || event.deltaY < 0) event.preventDefault();
    plot.zoomBy(Math.exp(-event.deltaY / 400), event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio);
  }, { passive: false });
  return createElement("div", "plot", canvas, tooltip);
}

// A search box that highlights the documents with all its words, and the list of the first of them.
function createSearch(plot, data) {
  const input = Object.assign(createElement("input", ""), { type: "search", placeholder: "Search the map", ariaLabel: "Search the map" });
  const results = createElement("div", "search-results");
  let lowercaseTexts;
  input.oninput = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) {
      lowercaseTexts ??= data.texts.map((text) => text.toLowerCase());
      plot.matches = lowercaseTexts.map((text) => words.every((word) => text.includes(word)));
      const indices = [...plot.matches.keys()].filter((index) => plot.matches[index]);
      const captions = indices.slice(0, MAX_SEARCH_RESULTS).map((index) => createElement("div", "", createCaption(data, index)));
      results.replaceChildren(createElement("p", "", `${formatCount(indices.length)} found`), ...captions);
    } else {
      plot.matches = undefined;
      results.replaceChildren();
    }
    plot.redraw();
  };
  return { input, results };
}

// Say how many documents the selected clusters hold and, with known positives, their recall.
function describeSelection({ clusters, gold }, selected) {
  if (!selected.size) return "Tick clusters to see what share of the documents they hold.";
  const sizes = clusters.map((cluster) => cluster.size);
  const documents = sumAt(sizes, selected);
  const total = sumAt(sizes, clusters.keys());
  let text = `Ticked: ${formatCount(documents)} of ${formatCount(total)} documents (${formatPercent(documents / total)}).`;
  if (!gold) return text;
  const numbers = [...selected].sort((a, b) => a - b).join(",");
  const hits = sumAt(gold.positives, selected);
  if (numbers === gold.suggested.join(",")) {
    text += ` Recall ${formatPercent(gold.recall)}, cross-validated.`;
  } else {
    const recall = hits / sumAt(gold.positives, clusters.keys());
    text += ` They hold ${formatPercent(recall)} of the known positives, which overstates recall if you chose by those.`;
  }
  if (gold.negatives && hits) {
    text += ` Precision among labelled rows: ${formatPercent(hits / (hits + sumAt(gold.negatives, selected)))}.`;
  }
  return `${text} --keep ${numbers}`;
}

// One entry of the cluster list: a checkbox, and a summary that opens to topics and typical documents.
function createClusterItem({ clusters, gold }, number, plot, onChange) {
  const { name, size, topics, typical } = clusters[number];
  const colour = `#${COLOURS[number % COLOURS.length]}`;
  const checkbox = Object.assign(createElement("input", ""), {
    type: "checkbox",
    checked: plot.selected.has(number),
    ariaLabel: `${number}: ${name}`,
  });
  checkbox.style.accentColor = colour;
  checkbox.onchange = () => {
    if (checkbox.checked) plot.selected.add(number);
    else plot.selected.delete(number);
    onChange();
  };
  const createList = (heading, tag, texts) =>
    texts.length > 0 && [createElement("p", "", heading), createElement(tag, "", texts.map((text) => createElement("li", "", text)))];
  const counts = `${formatCount(size)}${gold ? ` · ${formatCount(gold.positives[number])} known` : ""}`;
  const details = createElement("details", "",
    createElement("summary", "", createElement("b", "", `${number} ${name}`), " ", createElement("span", "", counts)),
    createList("Topics", "ol", topics.map((words) => words.join(", "))),
    createList("Typical documents", "ul", typical));
  const item = createElement("li", "", checkbox, details);
  item.style.borderLeftColor = colour;
  const hover = (cluster) => () => {
    plot.hoveredCluster = cluster;
    plot.redraw();
  };
  item.onpointerenter = hover(number);
  item.onpointerleave = hover(-1);
  return item;
}

// Fill `root` with the map. `onSelect` gets the set of ticked clusters, at the start and after each change.
//
// In `data`, the arrays `x`, `y`, `rows`, `cluster` and `texts` have an entry for each document, and `clusters` one
// for each cluster. `gold` counts the known positives, if there are any, and `keep` lists the clusters ticked at first.
export function drawMap(root, data, onSelect = () => {}) {
  const selected = new Set(data.keep);
  const plot = new ScatterPlot(data, selected);
  const search = createSearch(plot, data);
  const summary = Object.assign(createElement("p", "selection"), { role: "status" });

  function updateSelection() {
    summary.textContent = describeSelection(data, selected);
    onSelect(selected);
    plot.redraw();
  }

  const createZoomButton = (text, ariaLabel, factor) =>
    Object.assign(createElement("button", "", text), { ariaLabel, onclick: () => plot.zoomBy(factor) });
  const toolbar = createElement("div", "bar", search.input, createZoomButton("+", "Zoom in", 2), createZoomButton("−", "Zoom out", 0.5));
  const items = data.clusters.map((_, number) => createClusterItem(data, number, plot, updateSelection));
  root.replaceChildren(createElement("div", "cluster-map",
    createElement("div", "", toolbar, createPlotArea(plot, data), search.results),
    createElement("div", "", summary, createElement("ul", "clusters", items))));
  new ResizeObserver(() => plot.redraw()).observe(plot.canvas);
  updateSelection();
}
