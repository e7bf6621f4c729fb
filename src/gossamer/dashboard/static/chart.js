// A bar chart of the crawl's timeline.
import { make } from "./dom.js";
import { clock } from "./format.js";

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function chart(figure, { start, step }, series, format) {
  const sums = Object.values(series)[0].map((_, at) => Object.values(series).reduce((sum, own) => sum + own[at], 0));
  const peak = Math.max(...sums, 1), width = Math.max(sums.length, 30), bars = [];
  sums.forEach((sum, at) => {
    let top = 100;
    for (const [name, own] of Object.entries(series).filter(([, own]) => own[at])) {
      const height = Math.max((100 * own[at]) / peak, 1);
      const label = shape("title", {}, `${clock(start + at * step)}, ${name}: ${format(own[at] / step)}`);
      bars.push(shape("rect", { class: `s${name}`, x: at, y: (top -= height), width: 0.85, height }, label));
    }
  });
  const times = sums.length ? [start, start + width * step].map((time) => make("span", {}, clock(time))) : ["\u00a0"];
  figure.replaceChildren(
    sums.length ? format(peak / step) : "Nothing fetched yet",
    shape("svg", { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none" }, ...bars),
    make("figcaption", {}, ...times));
}
