// One experiment: its effect, its guardrails, and the fitness of both cohorts side by side.

/** @import { Cohort, Experiment, Guardrail, Reading } from "./types.js" */

import { bounded, courseFigure } from "./course.js";
import { h } from "./dom.js";
import { decimal, label, moment, percent, points, size, whole } from "./format.js";
import { table } from "./table.js";
import { bar, card, figure, muted, section, sentence, verdict } from "./widgets.js";

/** @type {Record<string, string | undefined>} */
const SIGNS = { ">=": "≥", "<=": "≤", "==": "=", "!=": "≠" };
const SHARES = ["client_utility", "correctness", "reliability", "discoverability", "simplicity", "compatibility"];

/** In the metric's own unit. @param {string} metric @param {Reading} value */
export function reading(metric, value) {
  if (typeof value === "object") return `${bounded(value)} points`;
  if (typeof value !== "number") return String(value);
  if (metric.endsWith("_rate")) return percent(value);
  if (metric === "context_bytes_change") return `${decimal(value)} B`;
  return metric.endsWith("_change") ? `${points(value)} points` : decimal(value);
}

/** @param {Guardrail} guardrail */
function limit({ metric, operator, threshold }) {
  return [
    label(metric),
    " ",
    h("span", "muted together", `${SIGNS[operator] ?? operator} ${reading(metric, threshold)}`),
  ];
}

/** @param {Pick<Experiment, "guardrails">} experiment */
export function guardrailTable({ guardrails }) {
  return table("Guardrails", guardrails, [
    ["Guardrail", ({ guardrail }) => limit(guardrail)],
    ["Measured", ({ guardrail, value }) => (value === null ? muted("Not measured") : reading(guardrail.metric, value))],
    ["Verdict", (checked) => verdict(checked.verdict), "end"],
  ]);
}

/** @param {string} merit @param {Cohort} cohort @param {string} kind */
function fitness(merit, { fitness: all }, kind) {
  const value = all[merit];
  if (value === undefined) return muted("Not measured");
  if (merit === "performance") return `${decimal(value)} ms`;
  if (merit === "resource_consumption") return size(value);
  return SHARES.includes(merit) ? h("span", "gauge", value.toFixed(2), bar(value, kind)) : decimal(value);
}

/** @param {Experiment} experiment */
function fitnessTable({ cohorts: [control, treatment] }) {
  const merits = Object.keys({ ...control.fitness, ...treatment.fitness });
  return table(
    "Scores",
    merits,
    [
      ["Score", label],
      ["Control", (merit) => fitness(merit, control, "before")],
      ["Treatment", (merit) => fitness(merit, treatment, "")],
    ],
    "grid",
  );
}

/** @param {string} title @param {Cohort} cohort */
function successOf(title, { successes, judged, revision }) {
  return figure(title, judged ? percent(successes / judged) : "–", [
    `${whole(successes)} of ${whole(judged)} worked, `,
    h("span", "together", `on ${revision}`),
  ]);
}

/** @param {Reading | undefined} change */
function effect(change) {
  if (typeof change === "number") return figure("Effect", `${points(change)} points`, "On recorded requests");
  if (typeof change !== "object") return figure("Effect", "–", "Not measured yet");
  return figure(
    "Effect",
    `${points(change.estimate)} points`,
    `Between ${points(change.lower)} and ${points(change.upper)}`,
  );
}

/** The tables of an earlier one are folded away. @param {Experiment} experiment @param {boolean} isLatest */
export function experimentSection(experiment, isLatest) {
  const { id, stage, status, reason, window, cohorts, metrics, guardrails, course } = experiment;
  const floors = guardrails.flatMap(({ guardrail: { metric, operator, threshold } }) =>
    metric === "success_change" && operator.startsWith(">") && typeof threshold === "number" ? [threshold] : [],
  );
  const tables = h("div", "pairs", guardrailTable(experiment), fitnessTable(experiment));
  const body = section(
    [stage === "live" ? `Live experiment ${id} ` : `Replay ${id} `, verdict(status)],
    h(
      "p",
      "small muted",
      stage === "live" ? `Started ${moment(window.start)}` : "Recorded requests, put to both revisions",
    ),
    card(
      h("p", "", sentence(reason)),
      h(
        "div",
        "figures",
        effect(metrics.success_change),
        successOf("Control", cohorts[0]),
        successOf("Treatment", cohorts[1]),
      ),
      stage === "live" && courseFigure(course, floors.length ? Math.max(...floors) : undefined),
      !isLatest && h("details", "", h("summary", "", "Its guardrails and scores"), tables),
    ),
    isLatest && tables,
  );
  body.className = "experiment";
  return body;
}
