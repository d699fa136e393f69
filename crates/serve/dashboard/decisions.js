// Deciding on a hypothesis, and the record of what was decided.

/** @import { Actor, Decision, Hypothesis, Session } from "./types.js" */

import { recordLink, refresh } from "./address.js";
import { post } from "./api.js";
import { change } from "./dialog.js";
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

/** @param {Session} session */
export const mayPromote = (session) => session.mode === "team" || session.is_attended;

/** @param {Hypothesis} hypothesis @param {(typeof RULINGS)[number]} choice */
async function decide({ id, status }, { ruling, verb, done, effect }) {
  const goesAhead = ruling === "start" || ruling === "promote";
  const reason = h("input", { autocomplete: "off" });
  const force = h("input", { type: "checkbox" });
  force.addEventListener("change", () => reason.toggleAttribute("required", force.checked));
  const body = [
    h("p", "", effect),
    field("Reason", reason, "It is kept with the decision."),
    goesAhead &&
      NOT_PASSED.includes(status) &&
      h("label", "check", force, "Overrule its replay and guardrails, which takes a reason"),
  ];
  const recap = () => force.checked && notice("warn", `You are overruling its gates: ${reason.value}`);
  const question = { title: `${verb} ${id}`, body, recap, yes: goesAhead ? "Continue" : verb, isGrave: !goesAhead };
  /** @type {{ decision: Decision } | null} */
  const answer = await change(question, (approve) =>
    post("api/v1/evolution/decisions", {
      hypothesis: id,
      ruling,
      reason: reason.value.trim() || undefined,
      force: force.checked,
      approve,
    }),
  );
  if (answer) refresh(`${done} ${id}. ${answer.decision.revision} is in force`);
}

/** @param {Hypothesis} hypothesis @param {Session} session */
export function rulingButtons(hypothesis, session) {
  const possible = RULINGS.filter(({ from }) => from.includes(hypothesis.status));
  return possible.map((choice) => {
    const promotes = choice.ruling === "promote";
    const isAdvised = promotes && ["passed", "won"].includes(hypothesis.status);
    const attributes = { id: choice.ruling, class: isAdvised && "primary", disabled: promotes && !mayPromote(session) };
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
