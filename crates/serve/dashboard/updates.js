// The skills whose sources have moved on, each with what it would change.

/** @import { SkillDiffs, Updates, Visit } from "./types.js" */

import { actionButton } from "./actions.js";
import { idIn, skillLink } from "./address.js";
import { get, Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { findingItem } from "./findings.js";
import { count, moment, short } from "./format.js";
import { listOf } from "./lists.js";
import { scopeBadge } from "./standing.js";
import { badge, code, failure, joined, muted, notice, prose, sentence } from "./widgets.js";

/** Past this, a diff is shown with no colours, which take an element a line. */
const MOST_MARKED_LINES = 3000;

/** @param {SkillDiffs["skills"][number]["files"][number]} file */
function patchOf({ path, change, patch }) {
  const lines = patch.split(/(?<=\n)/).filter((line, at) => at > 1 || !/^(---|\+\+\+) /.test(line));
  const kinds = new Map([
    ["+", "added"],
    ["-", "removed"],
    ["@", "muted"],
  ]);
  const marked = (/** @type {string} */ line) => h("span", kinds.get(line.charAt(0)) ?? "", line);
  const text = lines.length > MOST_MARKED_LINES ? lines.join("") : lines.map(marked);
  return [
    h("p", "small", code(path), muted(` ${change}`)),
    h("pre", { class: "patch", role: "region", "aria-label": path }, text),
  ];
}

/** It is fetched when it is first opened. @param {Updates["skills"]["first"][number]} update */
function diff({ name, scope, files }) {
  const body = h("div", "", h("p", "small muted", "Comparing…"));
  let isAsked = false;
  const toggle = async () => {
    if (isAsked) return;
    isAsked = true;
    /** @type {Promise<SkillDiffs>} */
    const asked = get(`view/updates/${encodeURIComponent(name)}`, { scope });
    const draw = (/** @type {SkillDiffs} */ { skills, problems }) => [
      skills.flatMap((skill) => skill.files).map(patchOf),
      problems.map((problem) => failure(new Refusal(problem))),
    ];
    fill(body, await asked.then(draw, failure));
  };
  return h(
    "details",
    { toggle },
    h("summary", "", files ? `Changes to ${count(files.length, "file")}` : "Changes"),
    body,
  );
}

/** @param {Updates["skills"]["first"][number]} update @param {Visit} visit */
function updateItem(update, { session }) {
  const { name, scope, successors, new_findings = [], patch_conflicts = [] } = update;
  const versions = [
    update.locked_version ?? short(update.locked_commit ?? update.locked_digest),
    update.latest_version ?? short(update.latest_commit ?? update.latest_digest ?? ""),
  ];
  const asks = [...(update.new_permissions ?? []), ...(update.new_inferred_permissions ?? [])];
  const title = [skillLink(idIn(name, scope)), scopeBadge(scope), " ", muted(joined(versions, " → "))];
  return h(
    "li",
    "finding",
    h("div", "spread", h("p", "", title), actionButton(session, "update", { names: [name], scope })),
    successors &&
      h(
        "p",
        "",
        successors.length
          ? ["Its source replaces it with ", joined(successors.map(code)), "."]
          : "Its source has retired it.",
      ),
    asks.length > 0 && h("p", "", badge("warn", "New permissions"), " ", joined([...new Set(asks)].map(code))),
    patch_conflicts.length > 0 &&
      h("p", "", badge("warn", "Conflicts with your patch"), " ", joined(patch_conflicts.map(code))),
    new_findings.length > 0 &&
      h(
        "ul",
        "rows",
        new_findings.map((finding) => findingItem(finding)),
      ),
    diff(update),
  );
}

/** @param {Updates} found @param {Visit} visit */
export function updates({ as_of, skills, problems }, visit) {
  const unasked = [...Map.groupBy(problems.first, ({ message }) => message)].map(([message, own]) =>
    notice("warn", joined(own.map(({ name }) => name && code(name))), " could not be checked. ", sentence(message)),
  );
  const none = problems.all > 0 ? "The other sources have nothing new." : "No source has anything new.";
  return [
    unasked,
    listOf(skills, (one) => updateItem(one, visit), none, prose("`skillhold outdated` lists all.")),
    h("p", "small muted footnote", `The sources were asked at ${moment(as_of)}.`),
  ];
}
