// The skills whose sources have moved on, each with what it would change.

/** @import { Updates, Visit } from "./types.js" */

import { actionButton } from "./actions.js";
import { idIn, skillLink } from "./address.js";
import { hintFor } from "./advice.js";
import { h } from "./dom.js";
import { findingItem } from "./findings.js";
import { count, moment, short } from "./format.js";
import { listOf } from "./lists.js";
import { foldedDiff } from "./patches.js";
import { scopeBadge } from "./standing.js";
import { badge, code, joined, muted, notice, prose, sentence } from "./widgets.js";

/** @param {Updates["skills"]["first"][number]} update @param {Visit} visit */
function updateItem(update, { session }) {
  const { name, scope, files, successors, new_findings = [], patch_conflicts = [] } = update;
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
    foldedDiff(files ? `Changes to ${count(files.length, "file")}` : "Changes", "updates", update),
  );
}

/** @param {Updates} found @param {Visit} visit */
export function updates({ as_of, skills, problems }, visit) {
  const unasked = Array.from(
    Map.groupBy(problems.first, ({ message }) => message),
    ([message, own]) => {
      const names = Array.from(new Set(own.map(({ name }) => name)), (name) => name && code(name));
      const hint = hintFor(own[0]?.hint ?? "");
      return notice("warn", joined(names), " cannot be updated. ", sentence(message), hint && [" ", sentence(hint)]);
    },
  );
  const none = problems.all > 0 ? "The other sources have nothing new." : "No source has anything new.";
  return [
    unasked,
    listOf(skills, (one) => updateItem(one, visit), none, prose("`skillhold outdated` lists all.")),
    h("p", "small muted footnote", `The sources were asked at ${moment(as_of)}.`),
  ];
}
