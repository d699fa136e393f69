// The plan of a teaching: its examples, and what they would do to other requests.

/** @import { Misrouted, TeachingPlan } from "./changes.js" */

import { diffList } from "./diff.js";
import { h } from "./dom.js";
import { guardrailTable } from "./experiment.js";
import { count } from "./format.js";
import { inBatches, notice } from "./widgets.js";

const FIRST_REQUESTS = 5;

/** @param {Misrouted[]} requests @param {string} fate */
function misrouted(requests, fate) {
  const line = (/** @type {Misrouted} */ { request, expected, first }) =>
    h("li", "", `“${request}” finds ${first ?? "no skill"}, and is for ${expected ?? "no skill"}`);
  const list = h("ul");
  const more = inBatches(list, requests, line, FIRST_REQUESTS);
  return (
    requests.length > 0 && notice("warn", h("p", "title", `${count(requests.length, "request")} ${fate}`), list, more)
  );
}

/** @param {TeachingPlan} plan */
export function teachingCase(plan) {
  const guardrails = plan.guardrails.filter(({ verdict }) => verdict !== "passed");
  return [
    diffList(plan),
    h("p", "muted", `Checked against ${count(plan.checked, "other request")}.`),
    guardrails.length > 0 && guardrailTable({ guardrails }),
    misrouted(plan.lost, "would lose the right answer"),
    misrouted(plan.lost_if_untaught, "would go astray if their own skill were not taught"),
    misrouted(plan.missed, "would not get the right answer"),
    misrouted(plan.unmet, "would not get the taught answer"),
  ];
}
