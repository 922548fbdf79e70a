// A stacked area chart over time, drawn as SVG.

import { svg } from "./dom.js";
import { duration } from "./format.js";

const margin = { top: 12, right: 4, bottom: 20, left: 52 };
// Samples further apart than this are not joined: nothing is known of the time between.
const maxGapMs = 5000;

// ceiling rounds up to a number whose half is round too.
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value) * power;
}

// stretches splits points wherever one is missing.
function stretches(points) {
  const all = [];
  points.forEach((point, i) => {
    if (!point.values) return;
    if (!points[i - 1]?.values || point.at - points[i - 1].at > maxGapMs) all.push([]);
    all.at(-1).push(point);
  });
  return all;
}

const sum = (values) => values.reduce((a, b) => a + b, 0);

// timeAt returns the moment that lies under a pointer.
export function timeAt(element, clientX, { end, span }) {
  const box = element.getBoundingClientRect();
  return end - (span * (box.right - margin.right - clientX)) / (box.width - margin.left - margin.right);
}

// draw plots points, each {at, values} with one value for each name in series, or
// with no values if none are known. The axis reaches at least to floor.
export function draw(element, { points, series, floor, label, end, span, pointedAt }) {
  const { width, height } = element.getBoundingClientRect();
  if (!width) return;
  const top = ceiling(Math.max(floor, ...points.map((point) => sum(point.values ?? []))));
  const [left, right, base] = [margin.left, width - margin.right, height - margin.bottom];
  const x = (at) => right - ((end - at) / span) * (right - left);
  const y = (value) => base - (value / top) * (base - margin.top);
  const shapes = [];

  for (const value of [0, top / 2, top]) {
    shapes.push(
      svg("line", { class: "rule", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value ? label(value) : "0"));
  }
  for (const [ago, anchor] of [[span, "start"], [span / 2, "middle"], [0, "end"]]) {
    shapes.push(svg("text", { x: x(end - ago), y: height - 3, "text-anchor": anchor }, ago ? `${duration(ago)} ago` : "now"));
  }

  for (const stretch of stretches(points)) {
    const outline = (layers) => stretch.map((point) => `${x(point.at).toFixed(1)},${y(sum(point.values.slice(0, layers))).toFixed(1)}`);
    series.forEach((name, layer) => {
      const [lower, upper] = [outline(layer), outline(layer + 1)];
      // An upper layer's edge lifts where the layer is empty, or it would hide the one below.
      const drawn = (i) => layer === 0 || stretch[i].values[layer] > 0 || stretch[i - 1]?.values[layer] > 0;
      const edge = upper.map((xy, i) => `${i > 0 && drawn(i) ? "L" : "M"}${xy}`).join("");
      shapes.push(svg("g", { "data-series": name },
        svg("polygon", { class: "area", points: [...upper, ...lower.reverse()].join(" ") }),
        svg("path", { class: "edge", d: edge })));
    });
  }
  if (pointedAt) shapes.push(svg("line", { class: "pointer", x1: x(pointedAt), x2: x(pointedAt), y1: margin.top, y2: base }));
  element.replaceChildren(...shapes);
}
