// Teaches the router which skill a request should have found.

/** @import { TeachReport } from "./changes.js" */
/** @import { Session, SkillMatrix } from "./types.js" */

import { refresh } from "./address.js";
import { get, post, Refusal } from "./api.js";
import { isPerson } from "./decisions.js";
import { Dialog, withNotices } from "./dialog.js";
import { fill, h } from "./dom.js";
import { teachingCase } from "./teaching.js";
import { button, field, notice } from "./widgets.js";

/** An input that offers the names of skills, at first those of `ranked`. @param {string[]} ranked */
function skillInput(ranked) {
  const names = h("datalist", { id: "known-skills" });
  const offer = (/** @type {string[]} */ all) =>
    fill(
      names,
      [...new Set(all)].map((value) => h("option", { value })),
    );
  const complete = async () => {
    const q = input.value.trim();
    // A name can be typed without this help.
    const found = /** @type {SkillMatrix | null} */ (await get("view/skills", { q }).catch(() => null));
    if (found && q === input.value.trim()) offer(found.skills.filter(({ state }) => state).map(({ name }) => name));
  };
  const typed = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const input = h("input", { ...typed, list: names.id, required: true, input: complete });
  offer(ranked);
  return { input, names };
}

/** Null after a no. @param {Dialog} dialog @param {Session} session @param {object} example */
async function taught(dialog, session, example) {
  const send = (/** @type {boolean} */ force) => (/** @type {string[]} */ approve) =>
    /** @type {Promise<TeachReport>} */ (post("view/teachings", { ...example, force, approve }));
  const report = await dialog.approved(send(false));
  if (!report?.error) return report;
  const refusal = new Refusal(report.error);
  if (!report.plan || refusal.code !== "not_passed") throw refusal;
  const body = teachingCase(report.plan);
  const overruling = isPerson(session) ? { yes: "Overrule", isGrave: true, controls: { "--force": "Overrule" } } : {};
  if (!(await dialog.ask({ title: "This breaks a guardrail", body, ...overruling }, refusal))) return null;
  const forced = await dialog.approved(send(true), { recap: notice("warn", "You are overruling a guardrail.") });
  if (forced?.error) throw new Refusal(forced.error);
  return forced;
}

/** @param {Session} session @param {string} tried @param {string[]} ranked */
async function teach(session, tried, ranked) {
  const { input, names } = skillInput(ranked);
  const request = h("input", { required: true, autocomplete: "off" });
  request.value = tried;
  const kept = session.mode === "team" ? "It is kept for the whole team" : "It is kept";
  const body = [
    field("Skill", input),
    names,
    field("Example", request, `${kept}, and the router then finds the skill for requests like it.`),
  ];
  const report = await Dialog.during((dialog) =>
    dialog.submit({ title: "Which skill should it have found?", body, yes: "Continue" }, () =>
      taught(dialog, session, { skill: input.value.trim(), request: request.value }),
    ),
  );
  if (!report) return;
  const skill = input.value.trim();
  const done = report.decision
    ? `Taught ${skill}, as ${report.decision.hypothesis}`
    : `Nothing to do: ${skill} has that example`;
  refresh(withNotices(done, report));
}

/** Nothing for a viewer who may not decide. @param {Session} session @param {() => string} request @param {string[]} ranked */
export function teachButton(session, request, ranked) {
  const click = () => teach(session, request(), ranked);
  return session.role === "reviewer" && button("This should have found…", click, { id: "teach" });
}
