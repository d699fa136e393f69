// The permissions page: grants, the policy's rules over the defaults, and the log.

/** @import { Page, Permits, Visit } from "./types.js" */

import { get } from "./api.js";
import { h } from "./dom.js";
import { short } from "./format.js";
import { grantSection } from "./grants.js";
import { decisionLog } from "./log.js";
import { table } from "./table.js";
import { tabs } from "./tabs.js";
import { code, empty, heading, joined, muted, prose, section, verdict } from "./widgets.js";

const EXAMPLE_RULE = ["[[rule]]", 'capability = "network.connect"', 'decision = "deny"'];

/** @param {Permits["rules"][number]} rule */
function subject({ skill, source, digest }) {
  const parts = [skill, source && ["from ", code(source)], digest && ["at ", code(short(digest))]];
  return parts.some(Boolean) ? joined(parts, " ") : "Every skill";
}

/** @param {Permits} permits */
function policy({ rules, permissions, policy: path }) {
  const own = table("Rules", rules, [
    ["Permission", (rule) => code(rule.permission)],
    [
      "Decision",
      (rule) => [verdict(rule.decision), rule.ignored && muted(" ignored, since a project can only tighten")],
    ],
    ["For", subject],
    ["Written in", (rule) => code(rule.place)],
  ]);
  const defaults = table("Defaults", permissions, [
    ["Permission", (one) => code(one.capability)],
    ["Default", (one) => verdict(one.default_decision)],
    ["Lets", (one) => prose(one.description)],
  ]);
  return [
    section(
      "Rules",
      null,
      rules.length ? own : empty("No rules", `Write yours in \`${path}\`, like this one.`, ...EXAMPLE_RULE),
    ),
    section("Defaults", h("p", "small muted", "Where no rule and no grant applies"), defaults),
  ];
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function permissionsPage(visit) {
  /** @type {Permits} */
  const permits = await get("view/permissions", {}, visit.signal);
  const known = permits.permissions.map(({ capability }) => capability);
  const { content, update } = await tabs(
    ["permissions"],
    [
      {
        id: "grants",
        label: "Grants",
        count: permits.grants.length,
        show: () => grantSection(permits.grants, visit.session, known),
      },
      { id: "rules", label: "Rules", count: permits.rules.length, show: () => policy(permits) },
      { id: "log", label: "Log", show: decisionLog },
    ],
    visit,
  );
  const lead = "What skills' scripts may do outside their sandbox, and what has been decided.";
  return { title: "Permissions", content: [heading("Permissions", lead), content], update };
}
