// What the server wants a person to see before they agree: a grant, a hypothesis or a plan.

/** @import { Approval, Child, HypothesisReport, Mutation, Plan, Question } from "./types.js" */

import { Refusal } from "./api.js";
import { diffList } from "./diff.js";
import { h } from "./dom.js";
import { guardrailTable } from "./experiment.js";
import { findingItem } from "./findings.js";
import { label, short } from "./format.js";
import { badge, code, facts, failure, joined, muted, notice, prose, sentence, verdict } from "./widgets.js";

/** @param {NonNullable<Approval["grant"]>} grant */
function grantCase({ heading, permissions }) {
  const rows = permissions.map(({ permission, meaning }) =>
    h("li", "", code(permission), h("p", "muted", sentence(meaning))),
  );
  return [h("p", "", prose(heading)), h("ul", "rows", rows)];
}

/** @param {HypothesisReport} report */
function hypothesisCase({ hypothesis, diff, experiments }) {
  const last = experiments.at(-1);
  return [
    h("p", "", verdict(hypothesis.status), " ", prose(hypothesis.statement)),
    diff && diffList(diff),
    last && [
      h("p", "", h("strong", "", `${label(last.stage)} ${last.id}. `), sentence(last.reason)),
      guardrailTable(last),
    ],
  ];
}

/** @param {Mutation[]} all */
const mutations = (all) => all.map(({ verb, path }) => h("p", "", muted(verb), " ", code(path)));

/** @param {{ message: string }[]} all */
const warnings = (all) => all.map(({ message }) => notice("warn", sentence(message)));

/** @param {Plan["steps"][number]} step */
function planStep(step) {
  const asks = step.permissions.map((one) => [
    code(one),
    step.new_permissions.includes(one) && [" ", badge("warn", "New")],
  ]);
  return h(
    "li",
    "",
    h("h3", "", `${label(step.action)} ${step.name}`),
    facts([
      ["From", step.source && code(step.source)],
      ["For", joined(step.hosts)],
      ["Changes", mutations(step.mutations)],
      ["Your edits", step.edits && label(step.edits)],
      ["Displaces", joined(step.displaces.map(code))],
      ["Asks for", joined(asks)],
    ]),
    warnings(step.warnings),
    step.findings.length > 0 &&
      h(
        "ul",
        "rows",
        step.findings.map((finding) => findingItem(finding)),
      ),
  );
}

/** @param {Plan} plan */
function planCase(plan) {
  const also = plan.mutations.length > 0 && h("li", "", facts([["Also", mutations(plan.mutations)]]));
  return [
    h("ul", "rows", plan.steps.map(planStep), also),
    warnings(plan.warnings),
    plan.problems.map((problem) => failure(new Refusal(problem))),
  ];
}

/** @param {Approval} approval @param {Child} recap @param {boolean} hasChanged @returns {Question} */
export function approvalQuestion({ question, digest, grant, hypothesis, plan }, recap, hasChanged) {
  const body = [
    hasChanged && notice("warn", "This has changed since you saw it. Read it again."),
    grant && grantCase(grant),
    hypothesis && hypothesisCase(hypothesis),
    plan && planCase(plan),
    recap,
    h("p", "small muted", "A yes holds only for what is shown here, whose digest is ", code(short(digest)), "."),
  ];
  return { title: question, body, yes: "Approve" };
}
