// A plan, with all that the terminal shows of it. Only steps with nothing to weigh are ever folded away.

/** @import { Controls, Mutation, Plan, PluginPart, Remedy, SkillProblem, Step } from "./changes.js" */
/** @import { Child, Finding, Tone } from "./types.js" */

import { flagsIn, messageFor } from "./advice.js";
import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { findingItem } from "./findings.js";
import { capital, count, label, size } from "./format.js";
import { badge, button, code, facts, failure, inBatches, joined, muted, notice, prose, sentence } from "./widgets.js";

const FIRST_STEPS = 8;
const FIRST_MUTATIONS = 6;
const MOST_NAMES = 3;

/** What the server is to do for each flag that settles something in a plan's way. @type {[string, string, Remedy][]} */
const REMEDIES = [
  ["--keep-mine", "Keep mine", { winner: "mine" }],
  ["--take-theirs", "Take theirs", { winner: "theirs" }],
  ["--replace", "Replace", { replace: true }],
];
/** @type {Controls} */
export const REMEDY_CONTROLS = Object.fromEntries(REMEDIES.map(([flag, name]) => [flag, name]));

const EDITS = {
  kept: "Kept",
  merged: "Merged into the new version",
  parked: "Put away until it has a folder again",
  displaced: "Discarded. An undo brings them back",
};
/** @type {Record<string, string | undefined>} */
const VERBS = { place: "Put in place", record: "Record", revert: "Revert" };
/** @type {Record<string, string | undefined>} */
const NOUNS = { mcp_server: "MCP server", other: "other part" };

/** @param {string} action */
const verbOf = (action) => VERBS[action] ?? label(action);

/** @param {string} kind */
const nounOf = (kind) => NOUNS[kind] ?? kind;

/** @param {Tone} tone @param {string[]} texts @param {Controls} controls */
export const remarks = (tone, texts, controls) =>
  texts.map((text) => notice(tone, sentence(messageFor(text, controls))));

/** @param {string} summary @param {Child} body */
export const folded = (summary, body) => h("details", "", h("summary", "", summary), body);

/** @param {Finding[]} findings */
export const findingRows = (findings) =>
  findings.length > 0 &&
  h(
    "ul",
    "rows",
    findings.map((finding) => findingItem(finding)),
  );

/** @param {Mutation[]} all */
function mutations(all) {
  const line = (/** @type {Mutation} */ { verb, path, target, purpose }) =>
    h("p", "", muted(verb), " ", code(path), target && [muted(" to "), code(target)], purpose && muted(`: ${purpose}`));
  const list = h("div");
  return all.length > 0 && [list, inBatches(list, all, line, FIRST_MUTATIONS)];
}

/** No hook and no server is left out or cut, nor anything that a host will not get. @param {Step} step @returns {[string, Child][]} */
function pluginFacts({ parts = [], action }) {
  const still = Map.groupBy(
    parts.filter(({ runs }) => runs === null),
    ({ kind }) => kind,
  );
  const has = Array.from(still, ([kind, own]) =>
    h("p", "", muted(`${count(own.length, nounOf(kind))}: `), own.map(({ name }) => name).join(", ")),
  );
  const running = (/** @type {PluginPart} */ part) => {
    const mark = part.new && action === "update" && [" ", badge("warn", "New or changed")];
    const title = h("strong", "", `${capital(nounOf(part.kind))} ${part.name}`);
    return h("div", "", title, mark, h("pre", "commands", part.runs || "No command or URL yet"));
  };
  const withheld = parts.flatMap(({ kind, name, withheld }) =>
    Object.entries(withheld).map(([host, why]) => ({ name, start: `${host} will not get the ${nounOf(kind)}`, why })),
  );
  const lacks = Array.from(Map.groupBy(withheld, ({ start, why }) => start + why).values(), (own) =>
    h("p", "", prose(`${own[0]?.start} ${own.map(({ name }) => name).join(", ")}: ${messageFor(own[0]?.why ?? "")}`)),
  );
  return [
    ["Has", has],
    ["Runs", parts.filter(({ runs }) => runs !== null).map(running)],
    ["Left out", lacks],
  ];
}

/** What its scripts seem to need, and it does not ask for. @param {Step} step */
const unasked = (step) => [
  ...new Set(step.inferred_permissions.filter((one) => one.new && !one.asked).map(({ permission }) => permission)),
];

/** Whether a person should read it before they agree. @param {Step} step */
function isWeighty(step) {
  const lists = [step.parts, step.needed_by, step.displaces, step.new_permissions, unasked(step)];
  return step.edits !== null || lists.some((list) => list?.length) || step.findings.some((finding) => finding.new);
}

/** @param {Step} step */
function planStep(step) {
  const { action, source, from, commit, version, file_count: files, edits } = step;
  const isNew = (/** @type {string} */ one) => action === "update" && step.new_permissions.includes(one);
  const asks = step.permissions.map((one) => [code(one), isNew(one) && [" ", badge("warn", "New")]]);
  const marks = [step.plugin && "Plugin", step.routed && "Routed", step.live && "Live", step.patched && "Patched"];
  const pin = [version, commit && code(commit.slice(0, 7))].filter(Boolean);
  const amount =
    action === "install" ? `${count(files, "file")}, ${size(step.bytes)}` : `${count(files, "file")} changed`;
  const known = step.findings.filter((finding) => !finding.new);
  return h(
    "li",
    "step",
    h(
      "h3",
      "",
      `${verbOf(action)} ${step.name}`,
      marks.map((mark) => mark && [" ", badge("info", mark)]),
    ),
    facts([
      [
        "From",
        source && [code(source), from && [", which leads to ", code(from)], pin.length > 0 && [" at ", joined(pin)]],
      ],
      ["For", joined(step.hosts)],
      ["Needed by", joined(step.needed_by ?? [])],
      ["Content", files > 0 && !["enable", "disable"].includes(action) && amount],
      ["Changes", mutations(step.mutations)],
      ["Your edits", edits && (edits === "displaced" ? h("p", "warn", EDITS[edits]) : EDITS[edits])],
      ["Displaces", step.displaces.map((path) => h("p", "warn", code(path), ", which Skillhold did not install"))],
      ...pluginFacts(step),
      ["Asks for", joined(asks)],
      ["May need", joined(unasked(step).map(code))],
    ]),
    findingRows(step.findings.filter((finding) => finding.new)),
    known.length > 0 && folded(`${count(known.length, "finding")} as before`, findingRows(known)),
    step.silenced.length > 0 &&
      folded(`${count(step.silenced.length, "finding")} accepted in a baseline`, findingRows(step.silenced)),
  );
}

/** Each text once, with the skills that it is about. @param {Step[]} steps @param {(step: Step) => string[]} textsOf @param {Tone} tone @param {Controls} controls */
function shared(steps, textsOf, tone, controls) {
  const all = steps.flatMap((step) => textsOf(step).map((text) => ({ text, name: step.name })));
  return Array.from(
    Map.groupBy(all, ({ text }) => text),
    ([text, own]) => {
      const names = [...new Set(own.map(({ name }) => name))];
      const isFew = names.length <= MOST_NAMES;
      const said = prose(messageFor(text, controls));
      if (isFew) return notice(tone, h("strong", "", names.join(", ")), ": ", said);
      return notice(tone, folded(`${count(names.length, "skill")}`, names.join(", ")), said);
    },
  );
}

/** What stands in a plan's way, and a button for each way past it. @param {SkillProblem[]} problems @param {Controls} controls */
export function problemList(problems, controls) {
  const flags = problems.flatMap(({ hint }) => flagsIn(hint ?? ""));
  const buttons = REMEDIES.filter(([flag]) => controls[flag] && flags.includes(flag)).map(([, name, detail]) =>
    button(name, ({ target }) => target?.dispatchEvent(new CustomEvent("remedy", { detail, bubbles: true }))),
  );
  const draw = (/** @type {SkillProblem} */ { name, message, ...rest }) =>
    failure(new Refusal({ ...rest, message: name ? `\`${name}\`: ${message}` : message }), controls);
  const list = h("div");
  return [
    problems.length > 0 && [list, inBatches(list, problems, draw, FIRST_STEPS)],
    buttons.length > 0 && h("div", "remedies", buttons, muted("You see the new plan first.")),
  ];
}

/** As in "Install 2 skills and 1 plugin". @param {Plan} plan */
function summary({ steps, reverses, scope }) {
  const groups = Array.from(
    Map.groupBy(steps, ({ action }) => action),
    ([action, own]) => {
      const kinds = Map.groupBy(own, ({ plugin }) => (plugin ? "plugin" : "skill"));
      return `${verbOf(action)} ${Array.from(kinds, ([noun, some]) => count(some.length, noun)).join(" and ")}`;
    },
  );
  const what = reverses ? [`Take back operation ${reverses.id} (${reverses.command})`] : groups;
  const where = scope === "user" ? "Among your own skills, for every project" : "In this project";
  return h("div", "", h("p", "title", what.join(". ")), h("p", "small muted", where));
}

/** @param {Plan} plan @param {Controls} controls */
export function planCase(plan, controls) {
  const [weighty, plain] = [plan.steps.filter(isWeighty), plan.steps.filter((step) => !isWeighty(step))];
  const list = h("ul", { class: "rows", "aria-label": "Steps" });
  const copies = plan.copies.map(({ path, of, identical }) =>
    h("p", "small", code(path), identical ? " is the same as " : " gives way to ", code(of)),
  );
  return [
    summary(plan),
    problemList(plan.problems, controls),
    remarks(
      "warn",
      plan.warnings.map(({ message }) => message),
      controls,
    ),
    shared(plan.steps, (step) => step.warnings.map(({ message }) => message), "warn", controls),
    shared(plan.steps, (step) => step.repairs.map((repair) => `repaired: ${repair}`), "info", controls),
    list,
    inBatches(list, [...weighty, ...plain], planStep, weighty.length + FIRST_STEPS),
    plan.mutations.length > 0 && facts([["Also", mutations(plan.mutations)]]),
    copies.length > 0 && folded(`${count(copies.length, "copy", "copies")} passed over`, copies),
  ];
}
