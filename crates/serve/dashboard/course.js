// A live experiment's effect, and its bounds, as outcomes came in.

/** @import { Effect } from "./types.js" */

import { h, svg } from "./dom.js";
import { count, points, whole } from "./format.js";
import { table } from "./table.js";

const MOST_TICKS = 5;

/** The least of 1, 2 or 5 times a power of ten that covers `span` in few ticks. @param {number} span */
function tickStep(span) {
  const power = 10 ** Math.floor(Math.log10(span / MOST_TICKS));
  return power * ([1, 2, 5].find((factor) => span / (power * factor) <= MOST_TICKS) ?? 10);
}

/** @param {number} from @param {number} to @param {number} step */
function ticks(from, to, step) {
  return Array.from({ length: Math.floor((to - from) / step + 1e-9) + 1 }, (_, at) => from + at * step);
}

/** @param {Effect} effect */
export const bounded = ({ estimate, lower, upper }) => `${points(estimate)} (${points(lower)} to ${points(upper)})`;

/**
 * Everything is placed in percent, so the plot takes any width while its text keeps its size.
 * @param {[number, Effect][]} course @param {number | undefined} floor @param {string} description
 */
function plot(course, floor, description) {
  const values = [0, floor ?? 0, ...course.flatMap(([, { lower, upper }]) => [lower, upper])];
  const step = tickStep(Math.max(0.05, Math.max(...values) - Math.min(...values)));
  const bottom = Math.floor(Math.min(...values) / step) * step;
  const top = Math.max(bottom + step, Math.ceil(Math.max(...values) / step) * step);
  const [last = 1, latest] = course.at(-1) ?? [];
  const x = (/** @type {number} */ outcomes) => (outcomes / last) * 100;
  const y = (/** @type {number} */ change) => ((top - change) / (top - bottom)) * 100;
  const trace = (/** @type {keyof Effect} */ key) =>
    course.map(([outcomes, effect]) => `${x(outcomes)},${y(effect[key])}`);
  const level = (/** @type {string} */ kind, /** @type {number} */ at) =>
    svg("line", { class: kind, x1: 0, x2: "100%", y1: `${y(at)}%`, y2: `${y(at)}%` });
  return svg(
    "svg",
    { class: "course", role: "img", "aria-label": description },
    ticks(bottom, top, step).map((at) => [
      level("grid", at),
      svg("text", { class: "left", x: -8, y: `${y(at)}%` }, points(at)),
    ]),
    ticks(0, last, Math.max(1, tickStep(last))).map((at) =>
      svg("text", { x: `${x(at)}%`, y: "100%", dy: 18 }, whole(at)),
    ),
    level("zero", 0),
    floor !== undefined && level("floor", floor),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("polygon", { class: "bounds", points: [...trace("upper"), ...trace("lower").reverse()].join(" ") }),
      svg("polyline", { class: "estimate", points: trace("estimate").join(" ") }),
    ),
    latest && svg("circle", { cx: "100%", cy: `${y(latest.estimate)}%`, r: 4 }),
  );
}

/** @param {[number, Effect][]} course @param {number} [floor] The least change that a guardrail allows. */
export function courseFigure(course, floor) {
  const [outcomes, latest] = course.at(-1) ?? [];
  if (!outcomes || !latest) return h("p", "muted", "The effect is drawn here once both cohorts have an outcome.");
  const description = `After ${count(outcomes, "outcome")}, success has changed by ${bounded(latest)} points.`;
  const key = (/** @type {string} */ kind, /** @type {string} */ text) => h("li", "", h("i", `key ${kind}`), text);
  const legend = [
    key("estimate", "Estimate"),
    key("bounds", "Bounds, each at 95%"),
    floor !== undefined && key("floor", "Guardrail"),
  ];
  const figures = table(
    "The effect over time",
    course,
    [
      ["Outcomes", ([after]) => whole(after)],
      ["Lower", ([, effect]) => points(effect.lower), "number"],
      ["Estimate", ([, effect]) => points(effect.estimate), "number"],
      ["Upper", ([, effect]) => points(effect.upper), "number"],
    ],
    "grid",
  );
  return [
    h(
      "figure",
      "",
      h("figcaption", "spread", h("h3", "", "Change in success, in points"), h("ul", "legend", legend)),
      h("div", "plot", plot(course, floor, description)),
      h("p", "axis small muted", "Outcomes reported"),
    ),
    h("details", "", h("summary", "", "The same as a table"), figures),
  ];
}
