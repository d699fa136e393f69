// The decision log, newest first.

/** @import { Log, Logged, Query, Visit } from "./types.js" */

import { address, skillLink } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { capital, moment, whole } from "./format.js";
import { table } from "./table.js";
import { badge, button, code, empty, form, notice, prose, section, select, verdict } from "./widgets.js";

/** @param {Query} query */
function go(query) {
  location.hash = address(["permissions"], { tab: "log", ...query });
}

/** @param {string | null} skill @param {string | null} outcome */
function filterBar(skill, outcome) {
  const apply = () => go({ skill: name.value.trim(), outcome: kind.value });
  const name = h("input", {
    id: "search",
    type: "search",
    "aria-label": "Skill",
    placeholder: "A skill's name",
    value: skill,
  });
  const kind = select(
    [
      ["", "Allowed and denied"],
      ["allow", "Allowed"],
      ["deny", "Denied"],
    ],
    { id: "outcome", "aria-label": "Outcome", change: apply },
  );
  kind.value = outcome ?? "";
  return form(
    { class: "toolbar", role: "search" },
    apply,
    h("div", "search", name),
    kind,
    h("button", { id: "filter" }, "Filter"),
  );
}

/** @param {Logged[]} decisions */
function entries(decisions) {
  return table("Decision log", decisions, [
    ["Permission", ({ entry }) => [code(entry.capability), h("p", "small muted", entry.scope)]],
    ["Decision", ({ entry }) => verdict(entry.decision)],
    [
      "Skill",
      ({ entry }) => entry.skill && [skillLink(entry.skill), entry.script && h("p", "small muted", entry.script)],
    ],
    ["Because", ({ entry }) => prose(capital(entry.reason ?? ""))],
    ["When", ({ entry }) => moment(entry.at), "when"],
    ["Entry", ({ seq }) => whole(seq), "number"],
  ]);
}

/** @param {Visit} visit */
export async function decisionLog({ query, signal }) {
  const [skill, outcome, before] = [query.get("skill"), query.get("outcome"), query.get("before")];
  /** @type {Log} */
  const { decisions, earlier, intact } = await get("view/log", { skill, outcome, before }, signal);
  const broken = "An entry of this log has been changed or removed. `skillhold permit log --check` says which.";
  const isFiltered = Boolean(skill || outcome || before);
  const none = isFiltered
    ? empty("No decision matches", "The filter takes a skill's whole name.")
    : empty(
        "Nothing has been decided yet",
        "What a script is allowed and denied is logged here.",
        "skillhold run NAME SCRIPT",
      );
  const pager = h(
    "div",
    "pager",
    button("Newest", () => go({ skill, outcome }), { id: "newest", disabled: !before }),
    button(`Earlier (${whole(earlier)})`, () => go({ skill, outcome, before: decisions.at(-1)?.seq }), {
      id: "earlier",
      disabled: !earlier,
    }),
  );
  return section(
    "Decision log",
    intact && decisions.length > 0 && badge("good", "Its chain of hashes is intact"),
    !intact && notice("bad", prose(broken)),
    (isFiltered || decisions.length > 0) &&
      h("div", "spread above", filterBar(skill, outcome), (before || earlier > 0) && pager),
    decisions.length ? entries(decisions) : none,
  );
}
