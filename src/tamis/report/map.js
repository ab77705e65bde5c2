// A pile as a map of dots beside its clusters. Reports hold this script, and the app imports it.

const COLOURS = ["2b83c6", "e08a00", "00a37a", "cc6fa7", "d5502e", "56b4e9", "8f8f1f", "8d7be0", "a5683a", "5aa52f", "c23b7a", "607d8b"];
const MOST_NAMED = 30;
const MOST_FOUND = 20;

function node(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.flat().filter(Boolean));
  return element;
}

// `ticked` is told the set of ticked clusters whenever it changes.
export function drawMap(root, { x, y, rows, cluster, texts, clusters, gold, keep }, ticked = () => {}) {
  const number = (count) => count.toLocaleString("en");
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const sum = (counts, among) => [...among].reduce((total, at) => total + counts[at], 0);
  const [chosen, sizes, everything] = [new Set(keep), clusters.map((one) => one.size), [...clusters.keys()]];
  const [canvas, tip, standing, results] = [node("canvas", ""), node("div", "tip"), node("p", "standing"), node("div", "found")];
  const search = Object.assign(node("input", ""), { type: "search", placeholder: "Search the map", ariaLabel: "Search the map" });
  const colours = COLOURS.map((hex) => [0, 2, 4].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  const members = clusters.map(() => []);
  cluster.forEach((own, at) => members[own].push(at));
  const middle = (values, some) => Float32Array.from(some, (at) => values[at]).sort()[some.length >> 1];
  const centres = members.map((some) => [middle(x, some), middle(y, some)]);
  const [wide, high] = [x, y].map((values) => values.reduce((a, b) => Math.max(a, b), 1));
  let [zoom, left, top, pointed, matches, lowered, frame, dragged] = [1, 0, 0, -1];
  Object.assign(canvas, { role: "img", ariaLabel: `A map of ${number(x.length)} documents, coloured by cluster` });
  Object.assign(standing, { role: "status" });
  tip.hidden = true;

  // The scale, and the place of the origin, in pixels of the canvas.
  function view() {
    const scale = 0.94 * Math.min(canvas.width / wide, canvas.height / high);
    return [scale * zoom, ((canvas.width - scale * wide) / 2) * zoom + left, ((canvas.height - scale * high) / 2) * zoom + top];
  }

  // Writing pixels is far faster than drawing a shape for each of 100,000 dots.
  function paint() {
    frame = 0;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (!width) return;
    Object.assign(canvas, { width, height });
    const [context, [scale, x0, y0]] = [canvas.getContext("2d"), view()];
    const image = context.createImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    const size = Math.round(devicePixelRatio * Math.min(Math.max(1, (300 * zoom) / Math.sqrt(x.length)), 5));
    const lit = (at) => (matches ? matches[at] : pointed >= 0 ? cluster[at] === pointed : !chosen.size || chosen.has(cluster[at]));
    const inks = colours.map(([r, g, b]) => r | (g << 8) | (b << 16));
    for (const bright of [false, true]) {
      const side = size + (bright && matches ? 2 : 0);
      for (let at = 0; at < x.length; at++) {
        if (Boolean(lit(at)) !== bright) continue;
        const [a, b] = [(x[at] * scale + x0 - side / 2) | 0, (y[at] * scale + y0 - side / 2) | 0];
        if (a < 0 || b < 0 || a + side > width || b + side > height) continue;
        const ink = inks[cluster[at] % inks.length] | (bright ? 0xe0000000 : 0x30000000);
        for (let line = b; line < b + side; line++) for (let column = a; column < a + side; column++) pixels[line * width + column] = ink;
      }
    }
    context.putImageData(image, 0, 0);
    const style = getComputedStyle(canvas);
    Object.assign(context, { font: `600 ${12 * devicePixelRatio}px system-ui`, textAlign: "center", lineJoin: "round",
      fillStyle: style.color, strokeStyle: style.backgroundColor, lineWidth: 3 * devicePixelRatio });
    const taken = [];
    for (const one of pointed >= 0 ? [clusters[pointed]] : clusters) {
      const [a, b] = [centres[one.cluster][0] * scale + x0, centres[one.cluster][1] * scale + y0];
      const text = `${one.cluster} ${one.words.slice(0, 2).join(" ")}`;
      const reach = context.measureText(text).width / 2;
      const clash = taken.some(([c, d, other]) => Math.abs(a - c) < reach + other + 4 && Math.abs(b - d) < 16 * devicePixelRatio);
      if (clash || taken.length >= MOST_NAMED || !(a > 0 && a < width && b > 0 && b < height)) continue;
      taken.push([a, b, reach]);
      for (const how of ["strokeText", "fillText"]) context[how](text, Math.min(Math.max(a, reach), width - reach), b);
    }
  }
  const draw = () => { frame ||= requestAnimationFrame(paint); };

  function under(event) {
    const [scale, x0, y0] = view();
    const [a, b] = [(event.offsetX * devicePixelRatio - x0) / scale, (event.offsetY * devicePixelRatio - y0) / scale];
    let [best, least] = [-1, ((10 * devicePixelRatio) / scale) ** 2];
    for (let at = 0; at < x.length; at++) {
      const square = (x[at] - a) ** 2 + (y[at] - b) ** 2;
      if (square < least && (!matches || matches[at])) [best, least] = [at, square];
    }
    return best;
  }
  const caption = (at) => [node("b", "", `${cluster[at]}: ${clusters[cluster[at]].name} · row ${number(rows[at])}`), node("div", "", texts[at].slice(0, 300))];

  function hover(event) {
    const at = under(event);
    tip.hidden = at < 0;
    if (at < 0) return;
    tip.replaceChildren(...caption(at));
    tip.style.left = `${Math.max(Math.min(event.offsetX + 12, canvas.clientWidth - tip.offsetWidth), 0)}px`;
    tip.style.top = `${event.offsetY + (event.offsetY > canvas.clientHeight / 2 ? -tip.offsetHeight - 12 : 12)}px`;
  }

  function magnify(factor, a = canvas.width / 2, b = canvas.height / 2) {
    const by = Math.min(Math.max(zoom * factor, 1), 200) / zoom;
    [zoom, left, top] = zoom * by > 1.001 ? [zoom * by, a - (a - left) * by, b - (b - top) * by] : [1, 0, 0];
    draw();
  }

  canvas.onpointerdown = (event) => { dragged = true; canvas.setPointerCapture(event.pointerId); hover(event); };
  canvas.onpointerup = canvas.onpointercancel = () => { dragged = false; };
  canvas.onpointerleave = (event) => { tip.hidden ||= event.pointerType === "mouse"; };
  canvas.onpointermove = (event) => {
    if (!dragged || zoom === 1) return hover(event);
    [left, top, tip.hidden] = [left + event.movementX * devicePixelRatio, top + event.movementY * devicePixelRatio, true];
    draw();
  };
  canvas.addEventListener("wheel", (event) => {
    if (zoom > 1 || event.deltaY < 0) event.preventDefault();
    magnify(Math.exp(-event.deltaY / 400), event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio);
  }, { passive: false });

  search.oninput = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    lowered ??= texts.map((text) => text.toLowerCase());
    matches = words.length ? lowered.map((text) => words.every((word) => text.includes(word))) : undefined;
    const found = matches ? [...matches.keys()].filter((at) => matches[at]) : [];
    const lines = found.slice(0, MOST_FOUND).map((at) => node("div", "", caption(at)));
    results.replaceChildren(...(matches ? [node("p", "", `${number(found.length)} found`), ...lines] : []));
    draw();
  };

  function describe() {
    const documents = sum(sizes, chosen);
    let text = `Ticked: ${number(documents)} documents, ${percent(documents / sum(sizes, everything))} of the pile.`;
    if (gold) {
      const [hits, order] = [sum(gold.positives, chosen), [...chosen].sort((a, b) => a - b)];
      text += `${order}` === `${gold.suggested}` ? ` Recall ${percent(gold.recall)}, cross-validated.`
        : ` They hold ${percent(hits / sum(gold.positives, everything))} of the known positives, which overstates recall if you chose by those.`;
      if (gold.negatives && hits) text += ` Precision among labelled rows: ${percent(hits / (hits + sum(gold.negatives, chosen)))}.`;
      text += ` --keep ${order}`;
    }
    standing.textContent = chosen.size ? text : "Tick clusters to see how much of the pile they are.";
    ticked(chosen);
    draw();
  }

  const listed = clusters.map((one, at) => {
    const box = Object.assign(node("input", ""), { type: "checkbox", checked: chosen.has(at), ariaLabel: `${at}: ${one.name}` });
    box.onchange = () => describe(box.checked ? chosen.add(at) : chosen.delete(at));
    box.style.accentColor = `#${COLOURS[at % COLOURS.length]}`;
    const counts = `${number(one.size)}${gold ? ` · ${number(gold.positives[at])} known` : ""}`;
    const item = node("li", "", box, node("details", "",
      node("summary", "", node("b", "", `${at} ${one.name}`), " ", node("span", "", counts)),
      one.topics.length > 0 && [node("p", "", "Topics"), node("ol", "", one.topics.map((words) => node("li", "", words.join(", "))))],
      one.typical.length > 0 && [node("p", "", "Typical documents"), node("ul", "", one.typical.map((text) => node("li", "", text)))]));
    item.style.borderLeftColor = box.style.accentColor;
    item.onpointerenter = () => draw((pointed = at));
    item.onpointerleave = () => draw((pointed = -1));
    return item;
  });
  const button = (text, ariaLabel, factor) => Object.assign(node("button", "", text), { ariaLabel, onclick: () => magnify(factor) });
  root.replaceChildren(node("div", "atlas",
    node("div", "", node("div", "bar", search, button("+", "Zoom in", 2), button("−", "Zoom out", 0.5)), node("div", "ground", canvas, tip), results),
    node("div", "", standing, node("ul", "clusters", listed))));
  new ResizeObserver(draw).observe(canvas);
  describe();
}
