// Buttons that change installed skills, through the plan and the approval that the terminal has.

/** @import { Controls, PlanReport, Question } from "./changes.js" */
/** @import { Child, Scope, Session } from "./types.js" */

import { address, refresh } from "./address.js";
import { post, Refusal } from "./api.js";
import { Dialog, withNotices } from "./dialog.js";
import { h } from "./dom.js";
import { count, label } from "./format.js";
import { problemList, REMEDY_CONTROLS, remarks } from "./plan.js";
import { button } from "./widgets.js";

const MOST_NAMED = 3;

/** What is said once each is done. */
const DONE = {
  add: "Added",
  update: "Updated",
  enable: "Enabled",
  disable: "Disabled",
  route: "Routed",
  unroute: "Unrouted",
  sync: "Synced",
  restore: "Restored",
  remove: "Removed",
  adopt: "Adopted",
  undo: "Undid the last change to",
};

/** @param {keyof typeof DONE} action @param {PlanReport} report */
function whatWasDone(action, { plan }) {
  const names = [...new Set(plan.steps.map(({ name }) => name))];
  const what = names.length > MOST_NAMED ? count(names.length, "skill") : names.join(", ");
  return `${DONE[action]} ${what || plan.mutations.map(({ path }) => path).join(", ")}`;
}

/** Nothing if all went well and there is no more to say. @param {keyof typeof DONE} action @param {PlanReport} report @param {Controls} controls @returns {Question | null} */
function outcomeOf(action, report, controls) {
  const { plan, outcome, error, next_steps, notices = [] } = report;
  // The command's error may be its gravest problem.
  const isKnown = plan.problems.some(({ message }) => message === error?.message);
  const problems = error && !isKnown ? [error, ...plan.problems] : plan.problems;
  const body = [problemList(problems, controls), remarks("info", [...notices, ...next_steps], controls)];
  if (outcome === "applied") {
    const rest = problems.length > 0 ? `, but for ${count(problems.length, "problem")}` : "";
    const hasNews = problems.length + notices.length + next_steps.length > 0;
    return hasNews ? { title: whatWasDone(action, report) + rest, body } : null;
  }
  const warnings = remarks(
    "warn",
    plan.warnings.map(({ message }) => message),
    controls,
  );
  if (outcome === "not_applied") return { title: "Nothing was changed", body: [body, warnings] };
  const { length } = plan.unchanged;
  const asWanted = `${count(length, "skill is as it", "skills are as they")} should be.`;
  const why = action === "undo" ? "There is no change to take back." : length > 0 && asWanted;
  return { title: "Nothing to do", body: [why && h("p", "", why), body, warnings] };
}

/**
 * Plans a change, has it approved, and says how it has ended.
 * @param {Dialog} dialog @param {keyof typeof DONE} action @param {object} request
 * @param {Controls} [earlier] Those of the question before, which the reader can then go back to.
 * @returns {Promise<"applied" | "back" | "left">}
 */
export async function carryOut(dialog, action, request, earlier) {
  const controls = { ...REMEDY_CONTROLS, ...earlier };
  const send = (/** @type {string[]} */ approve) =>
    /** @type {Promise<PlanReport>} */ (post("view/actions", { action, ...request, ...dialog.remedy, approve }));
  dialog.remedy = {};
  for (let isApplied = false; ; ) {
    dialog.wait("Planning…");
    /** @type {Question | null} */
    let outcome = null;
    try {
      const report = await dialog.approved(send, { controls });
      if (report?.outcome === "applied") {
        isApplied = true;
        const done = whatWasDone(action, report);
        // Its own page has gone with it.
        if (action === "remove") history.replaceState(null, "", address(["skills"]));
        refresh(dialog.isOver ? withNotices(done, report) : done);
      }
      outcome = report && outcomeOf(action, report, controls);
      // Closing the dialog does not stop a plan that has been approved, so its failure must still be said.
      if (report?.error && !isApplied && dialog.isOver) refresh(`Nothing was changed: ${report.error.message}`);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // The request may have gone through, and only its answer been lost.
      const title = ["network", "api"].includes(error.code) ? "This may not have been done" : "Nothing was changed";
      outcome = {
        title,
        body: problemList([{ code: error.code, message: error.message, hint: error.hint }], controls),
      };
    }
    const answer = outcome && (await dialog.tell({ ...outcome, yes: earlier && !isApplied ? "Back" : undefined }));
    if (answer !== "remedy") return isApplied ? "applied" : answer === "yes" ? "back" : "left";
  }
}

/**
 * Nothing for a viewer who may not change installed skills. An undo takes back the latest change of either scope.
 * @param {Session} session @param {Exclude<keyof typeof DONE, "add">} action @param {{ scope?: Scope, names?: string[] }} subject
 * @returns {Child}
 */
export function actionButton(session, action, { scope, names = [] }) {
  const request = action === "undo" ? {} : { scope, names };
  const attributes = {
    id: names.length > 0 ? [action, scope, ...names].join("-") : action === "undo" && action,
    "aria-description": names.join(", ") || null,
  };
  const act = () => Dialog.during((dialog) => carryOut(dialog, action, request));
  return session.mode === "local" && button(label(action), act, attributes);
}
