// What an update or a user's edits change in a skill's files.

/** @import { Scope, SkillDiffs } from "./types.js" */

import { get, Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { code, failure, muted } from "./widgets.js";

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

/**
 * It is fetched when it is first opened.
 * @param {string} summary @param {"updates" | "edits"} kind @param {{ name: string, scope: Scope }} skill
 */
export function foldedDiff(summary, kind, { name, scope }) {
  const body = h("div", "", h("p", "small muted", "Comparing…"));
  let isAsked = false;
  const toggle = async () => {
    if (isAsked) return;
    isAsked = true;
    /** @type {Promise<SkillDiffs>} */
    const asked = get(`view/${kind}/${encodeURIComponent(name)}`, { scope });
    const draw = (/** @type {SkillDiffs} */ { skills, problems }) => [
      skills.flatMap((skill) => skill.files).map(patchOf),
      problems.map((problem) => failure(new Refusal(problem))),
    ];
    fill(body, await asked.then(draw, failure));
  };
  return h("details", { toggle }, h("summary", "", summary), body);
}
