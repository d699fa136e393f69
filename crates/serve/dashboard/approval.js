// What the server wants a person to see before they agree: a grant, a hypothesis, a teaching or a plan.

/** @import { Approval, Controls, Question } from "./changes.js" */
/** @import { Child, HypothesisReport } from "./types.js" */

import { diffList } from "./diff.js";
import { h } from "./dom.js";
import { guardrailTable } from "./experiment.js";
import { label, short } from "./format.js";
import { planCase, remarks } from "./plan.js";
import { teachingCase } from "./teaching.js";
import { code, notice, prose, sentence, verdict } from "./widgets.js";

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

/**
 * @param {Approval} approval @param {{ recap?: Child, controls?: Controls }} setting @param {boolean} hasChanged
 * @returns {Question}
 */
export function approvalQuestion(approval, { recap, controls = {} }, hasChanged) {
  const { question, digest, notices, grant, hypothesis, teaching, rewound, plan } = approval;
  const body = [
    hasChanged && notice("warn", "This has changed since you saw it. Read it again."),
    remarks("info", notices, controls),
    grant && grantCase(grant),
    hypothesis && hypothesisCase(hypothesis),
    teaching && teachingCase(teaching),
    plan && planCase(plan, controls),
    rewound && diffList(rewound),
    recap,
    h("p", "small muted", "A yes holds only for what is shown here, whose digest is ", code(short(digest)), "."),
  ];
  return { title: question, body, yes: "Approve" };
}
