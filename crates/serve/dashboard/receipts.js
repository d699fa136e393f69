// A skill's receipts: what was written for each host, who approved it, and what has been proved.

/** @import { Receipt, SkillView } from "./types.js" */

import { h } from "./dom.js";
import { label, moment } from "./format.js";
import { receiptStage } from "./standing.js";
import { card, code, empty, facts, notice, sentence, verdict } from "./widgets.js";

/** @param {string[]} all */
const sentences = (all) => all.map((one) => h("p", "", sentence(one)));

/** @param {Receipt} receipt */
function receiptCard({ final_status, platform, plan, authorization, verification, warnings, next_actions }) {
  const checks = verification.checks.map(({ id, status, evidence }) =>
    h("li", "", h("div", "spread", label(id), verdict(status)), h("div", "small muted", sentences(evidence))),
  );
  return card(
    h("div", "spread", h("h2", "", platform.name), receiptStage(final_status, verification.highest_stage)),
    warnings.length > 0 && notice("warn", sentences(warnings)),
    facts([
      ["Status", label(final_status)],
      ["Place", code(plan.target)],
      ["Plan", [code(plan.id), ", for version ", code(plan.artifact.version)]],
      ["Approval", [authorization.granted_at && moment(authorization.granted_at), sentences(authorization.evidence)]],
      ["Next", sentences(next_actions)],
    ]),
    checks.length > 0 && h("ul", { class: "rows", "aria-label": "Checks" }, checks),
  );
}

/** @param {SkillView} view */
export function receipts({ skill, receipts: all }) {
  const text = "A plan on this machine gives one for each host, and starting the host adds what it proved.";
  if (all.length === 0) return empty("No receipts", text, "skillhold sync", `skillhold verify ${skill.name}`);
  return h("div", "pairs", all.map(receiptCard));
}
