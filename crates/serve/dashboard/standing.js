// How far a skill has come in a host, and whether its files are still those of the lock.

/** @import { Presence, Scope, Session, Standing, Tone } from "./types.js" */

import { actionButton } from "./actions.js";
import { h } from "./dom.js";
import { capital, label, moment } from "./format.js";
import { foldedDiff } from "./patches.js";
import { badge, prose } from "./widgets.js";

/** The stages from the one at which a host has the skill, in order, each with its name in a receipt. */
const STAGES = [
  { stage: "written", inReceipt: "written_or_uploaded", meaning: "the files are in place" },
  { stage: "listed", inReceipt: "registered_or_enabled", meaning: "the host names it" },
  { stage: "loaded", inReceipt: "loaded", meaning: "`skillhold verify` saw these files reach the model" },
  { stage: "verified", inReceipt: "behavior_verified", meaning: "it passed `verify --live`" },
];

/** The stages, and the final statuses of a receipt, that are off that path. @type {Record<string, [Tone, string] | undefined>} */
const HALTS = {
  absent: ["plain", "Absent"],
  dropped: ["bad", "Dropped"],
  failed: ["bad", "Failed"],
  blocked: ["bad", "Blocked"],
  cancelled: ["plain", "Cancelled"],
  routed: ["info", "Routed"],
  pending: ["warn", "Awaits you"],
  guided_pending_user: ["warn", "Awaits you"],
};

/** What each kind of drift means, and its fix. @type {Record<string, string | undefined>} */
const DRIFTS = {
  edited: "Its files have been edited. `skillhold diff NAME` shows how, and `skillhold restore NAME` drops the edits.",
  stale: "Its files or links are not those of the lock. `skillhold sync` brings them up to date.",
  missing: "It is gone from one of its folders, or from all. `skillhold sync` brings it back.",
  obstructed: "Something that Skillhold did not install is in its place. Move that away, and run `skillhold sync`.",
  unlocked: "The manifest asks for something that the lock does not have. `skillhold sync` locks it.",
  orphaned: "The manifest no longer has it. `skillhold sync` removes it.",
  blocked: "The policy keeps it out. Remove it, or disable it.",
};

/** @param {number} reached @param {string} kind @param {string} word @param {string} [title] */
function steps(reached, kind, word, title) {
  const pips = STAGES.map((_, at) => h("i", at < reached ? "on" : ""));
  return h("span", { class: `stage ${kind}`, title }, h("span", { class: "pips", "aria-hidden": "true" }, pips), word);
}

/** In the words that `skillhold verify` has used, where it has. @param {Presence} presence */
export function presence({ stage, verdict, cause, at }) {
  const reached = STAGES.findIndex((one) => one.stage === stage) + 1;
  // A receipt of 0.1.0 has a cause, and no words for it.
  const remarked = cause && !verdict && reached > 0 ? `${stage}, with a warning` : stage;
  const words = verdict && verdict !== "unverified" ? verdict : remarked;
  const [kind, word] = HALTS[stage] ?? [words === stage ? "" : "warn", ""];
  const title = [cause && capital(cause), at && `Seen at ${moment(at)}`].filter(Boolean).join(". ");
  return steps(reached, kind, words === stage && word ? word : capital(words), title || undefined);
}

/** @param {string} status A receipt's final status. @param {string} highest Its highest stage. */
export function receiptStage(status, highest) {
  const at = STAGES.findIndex((one) => one.inReceipt === highest);
  const [kind, word] = HALTS[status] ?? ["", label(STAGES[at]?.stage ?? highest)];
  return steps(at + 1, kind, word);
}

export function stageLegend() {
  const items = STAGES.map(({ stage, meaning }, at) =>
    h("li", "", steps(at + 1, "", `${label(stage)}:`), " ", prose(meaning)),
  );
  return h("ul", { class: "legend", "aria-label": "Stages" }, items);
}

/** Nothing for the project's. @param {Scope} scope */
export const scopeBadge = (scope) => scope === "user" && [" ", badge("plain", "User")];

/** Nothing for a project's skill that is as installed, in its hosts' folders. @param {Standing} skill */
export function stateBadges({ state, scope, routed, plugin, live, patched }) {
  const tone = state === "blocked" ? "bad" : "warn";
  const own = state !== "ok" && badge(!state || state === "disabled" ? "plain" : tone, label(state ?? "unmanaged"));
  const others = [
    routed && badge("info", "Routed"),
    plugin && badge("info", "Plugin"),
    live && badge("plain", "Live"),
    patched && badge("plain", "Patched"),
  ];
  return [[own, ...others].map((one) => one && [" ", one]), scopeBadge(scope)];
}

/** @param {string | null} state @param {string} name @param {Scope} scope */
export function driftAdvice(state, name, scope) {
  const advice = DRIFTS[state ?? ""]?.replaceAll("NAME", () => name);
  return scope === "user" ? advice?.replace(/`(skillhold [^`]+)`/g, "`$1 -g`") : advice;
}

/** Nothing on a team's server, which shows no local files. @param {{ state: string | null, name: string, scope: Scope }} skill @param {Session} session */
export const editsOf = (skill, session) =>
  skill.state === "edited" && session.mode === "local" && foldedDiff("Your edits", "edits", skill);

/** The button that settles a skill's drift, where one can. @param {Standing & { name: string }} skill @param {Session} session */
export function driftFix({ state, name, scope }, session) {
  if (state === "edited") return actionButton(session, "restore", { names: [name], scope });
  if (state === "blocked") return actionButton(session, "disable", { names: [name], scope });
  return state !== "obstructed" && actionButton(session, "sync", { scope });
}
