// Deciding on a hypothesis, and the record of what was decided.

/** @import { Actor, Decision, Hypothesis, HypothesisReport, Session } from "./types.js" */

import { recordLink, refresh } from "./address.js";
import { post, Refusal } from "./api.js";
import { change, withNotices } from "./dialog.js";
import { h } from "./dom.js";
import { capital, label, moment } from "./format.js";
import { table } from "./table.js";
import { button, field, muted, notice, prose, verdict } from "./widgets.js";

const OPEN = ["proposed", "passed", "failed", "live", "won"];
const NOT_PASSED = ["proposed", "failed"];

/** In the order of their buttons. `from` has the statuses that admit each. */
const RULINGS = [
  {
    ruling: "reject",
    verb: "Reject",
    done: "Rejected",
    from: OPEN,
    effect: "It is closed, and any live experiment of it stops.",
  },
  {
    ruling: "start",
    verb: "Start",
    done: "Started a live experiment of",
    from: ["passed", ...NOT_PASSED],
    effect: "Half of the requests get its revision, until it wins or breaches a guardrail.",
  },
  {
    ruling: "promote",
    verb: "Promote",
    done: "Promoted",
    from: OPEN,
    effect: "Every request gets its revision. You can undo that.",
  },
  {
    ruling: "undo",
    verb: "Undo",
    done: "Undid",
    from: ["promoted"],
    effect: "Its changes leave the revision in force. Later promotions stay.",
  },
];

/** @param {Hypothesis} hypothesis */
export const isOpen = ({ status }) => OPEN.includes(status);

/** Whether the server takes the viewer's yes for a person's. @param {Session} session */
export const isPerson = (session) => session.mode === "team" || session.is_attended;

/** Whether it changes what is installed, which a team's server never does. @param {HypothesisReport} report @param {Session} session */
export function needsCheckout({ diff }, session) {
  const entries = diff ? [...diff.added, ...diff.removed] : [];
  return session.mode === "team" && entries.some(({ kind }) => kind === "place" || kind === "version");
}

/** @param {Hypothesis} hypothesis @param {(typeof RULINGS)[number]} choice */
async function decide({ id, status }, { ruling, verb, done, effect }) {
  const goesAhead = ruling === "start" || ruling === "promote";
  const reason = h("input", { autocomplete: "off" });
  const force = h("input", { type: "checkbox" });
  force.addEventListener("change", () => reason.toggleAttribute("required", force.checked));
  const overrule = h("label", "check", force, "Overrule its replay and guardrails, which takes a reason");
  const gates = h("div", "", goesAhead && NOT_PASSED.includes(status) && overrule);
  const body = [h("p", "", effect), field("Reason", reason, "It is kept with the decision."), gates];
  // One that had passed is replayed again if the revision in force has changed, and may then fail.
  const offerToOverrule = (/** @type {unknown} */ error) => {
    if (error instanceof Refusal && error.code === "not_passed") gates.append(overrule);
    throw error;
  };
  const controls = { "--force": "Overrule", "--reason": "Reason" };
  const recap = () => force.checked && notice("warn", `You are overruling its gates: ${reason.value}`);
  const question = {
    title: `${verb} ${id}`,
    body,
    recap,
    controls,
    yes: goesAhead ? "Continue" : verb,
    isGrave: !goesAhead,
  };
  /** @type {{ decision: Decision, notices?: string[] } | null} */
  const answer = await change(question, (approve) =>
    post("api/v1/evolution/decisions", {
      hypothesis: id,
      ruling,
      reason: reason.value.trim() || undefined,
      force: force.checked,
      approve,
    }).catch(offerToOverrule),
  );
  if (answer) refresh(withNotices(`${done} ${id}. ${answer.decision.revision} is in force`, answer));
}

/** @param {HypothesisReport} report @param {Session} session */
export function rulingButtons(report, session) {
  const { hypothesis, can_be_tried } = report;
  const isAdmitted = (/** @type {string} */ ruling) =>
    ruling === "start" ? can_be_tried : ruling === "reject" || !needsCheckout(report, session);
  const possible = RULINGS.filter(({ from, ruling }) => from.includes(hypothesis.status) && isAdmitted(ruling));
  return possible.map((choice) => {
    const promotes = choice.ruling === "promote";
    const isAdvised = promotes && ["passed", "won"].includes(hypothesis.status);
    const attributes = { id: choice.ruling, class: isAdvised && "primary", disabled: promotes && !isPerson(session) };
    return button(
      choice.ruling === "start" ? "Start a live experiment" : choice.verb,
      () => decide(hypothesis, choice),
      attributes,
    );
  });
}

/** @param {Actor} actor */
export function actorName({ type, id, model_or_agent }) {
  const name = model_or_agent ?? id;
  return [label(type), name !== type && muted(` ${name}`)];
}

/** Newest first. @param {Decision[]} decisions */
export function decisionTable(decisions) {
  return table("Decisions", decisions.toReversed(), [
    [
      "Decision",
      ({ id, ruling, hypothesis }) => [muted(id), " ", verdict(ruling), " ", recordLink(hypothesis)],
      "together",
    ],
    ["Reason", ({ reason }) => prose(capital(reason))],
    ["By", ({ actor }) => actorName(actor)],
    ["Then in force", ({ revision }) => recordLink(revision), "together"],
    ["When", ({ at }) => moment(at), "when"],
  ]);
}
