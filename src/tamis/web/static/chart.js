// A line chart that takes the page's colours.

import { number, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN] = [460, 250, 46, 42, 16];

// Round numbers that span from `low` to `high`, no finer than `least`.
function ticks(low, high, least) {
  const rough = Math.max((high - low) / 5, least);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((size) => size * unit >= rough * 0.999);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, at) => Number(((first + at) * step).toPrecision(10)));
}

// `counts` says that heights are whole numbers from zero. Other charts get a dot on each point.
export function chart(points, across, up, counts) {
  const heights = points.map(([, y]) => y);
  const xs = ticks(0, points.at(-1)[0], 1);
  const ys = ticks(counts ? 0 : Math.min(...heights), Math.max(...heights), counts ? 1 : 0.01);
  const x = (value) => LEFT + (value / xs.at(-1)) * (WIDTH - LEFT - MARGIN);
  const y = (value) => HEIGHT - BOTTOM - ((value - ys[0]) / (ys.at(-1) - ys[0])) * (HEIGHT - BOTTOM - MARGIN);
  const [lastX, lastY] = points.at(-1).map(number);
  return svg("svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${up} against ${across}, ending at ${lastY} after ${lastX}` },
    ys.map((value) => [
      svg("line", { x1: LEFT, x2: WIDTH - MARGIN, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, number(value)),
    ]),
    xs.map((value) => svg("text", { x: x(value), y: HEIGHT - BOTTOM + 18, "text-anchor": "middle" }, number(value))),
    svg("text", { x: (LEFT + WIDTH) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, across),
    svg("polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    !counts && points.map(([a, b]) => svg("circle", { cx: x(a), cy: y(b), r: 3.5 })));
}
