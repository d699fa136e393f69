// How far a skill has come in a host, and whether its files are still those of the lock.

/** @import { Reached, Tone } from "./types.js" */

import { h } from "./dom.js";
import { label } from "./format.js";
import { badge, prose } from "./widgets.js";

/** The stages of a receipt from the one at which a host has the skill, in order. */
const STAGES = [
  { stage: "written_or_uploaded", word: "Written", meaning: "the files are in place" },
  { stage: "registered_or_enabled", word: "Listed", meaning: "the host names it" },
  { stage: "loaded", word: "Loaded", meaning: "`skillhold verify` saw it reach the model" },
  { stage: "behavior_verified", word: "Verified", meaning: "it passed `verify --live`" },
];

/** The final statuses that say more than the stage. @type {Record<string, [Tone, string] | undefined>} */
const HALTS = {
  failed: ["bad", "Failed"],
  blocked: ["bad", "Blocked"],
  cancelled: ["plain", "Cancelled"],
  guided_pending_user: ["warn", "Awaits you"],
};

/** What each kind of drift means, and its fix. @type {Record<string, string | undefined>} */
const DRIFTS = {
  edited: "Its files have been edited. `skillhold diff NAME` shows how, and `skillhold restore NAME` drops the edits.",
  stale: "Its files or links are not those of the lock. `skillhold sync` brings them up to date.",
  missing: "Its files are not there. `skillhold sync` brings them back.",
  obstructed: "Something that Skillhold did not install is in its place. Move that away, and run `skillhold sync`.",
  unlocked: "The manifest asks for something that the lock does not have. `skillhold sync` locks it.",
  orphaned: "The manifest no longer has it. `skillhold sync` removes it.",
  blocked: "The policy keeps it out. `skillhold status NAME` says why.",
};

/** @param {number} reached @param {string} kind @param {string} word */
function steps(reached, kind, word) {
  const pips = STAGES.map((_, at) => h("i", at < reached ? "on" : ""));
  return h("span", `stage ${kind}`, h("span", { class: "pips", "aria-hidden": "true" }, pips), word);
}

/** @param {Reached | null} receipt */
export function stage(receipt) {
  if (!receipt) return steps(0, "plain", "No receipt");
  const at = STAGES.findIndex((one) => one.stage === receipt.stage);
  const [kind, word] = HALTS[receipt.final_status] ?? ["", STAGES[at]?.word ?? label(receipt.stage)];
  return steps(at + 1, kind, word);
}

export function stageLegend() {
  const items = STAGES.map(({ word, meaning }, at) => h("li", "", steps(at + 1, "", `${word}:`), " ", prose(meaning)));
  return h("ul", { class: "legend", "aria-label": "Stages" }, items);
}

/** Nothing for a skill that is as installed, in its hosts' folders. @param {string} state @param {boolean} isRouted */
export function stateBadges(state, isRouted) {
  const own = state !== "ok" && badge(state === "disabled" ? "plain" : "warn", label(state));
  return [own && [" ", own], isRouted && [" ", badge("info", "Routed")]];
}

/** @param {string} state @param {string} name */
export function driftAdvice(state, name) {
  return DRIFTS[state]?.replaceAll("NAME", () => name);
}
