// Grants: listing, giving and revoking them, and what one skill would be told.

/** @import { Grant, Ruling, Session, SkillView } from "./types.js" */

import { refresh, skillLink } from "./address.js";
import { post } from "./api.js";
import { change, withNotices } from "./dialog.js";
import { h } from "./dom.js";
import { capital, count, moment } from "./format.js";
import { table } from "./table.js";
import { badge, button, code, empty, field, muted, notice, prose, section, select, verdict } from "./widgets.js";

/** @param {Session} session */
const mayGrant = (session) => session.mode === "local" && session.is_attended;

/** @param {string} skill @param {string} permission @param {string[]} known */
async function give(skill, permission, known) {
  const typed = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const name = h("input", { ...typed, value: skill, required: true });
  const wanted = h("input", { ...typed, value: permission, list: "known-permissions" });
  const term = select([
    ["once", "One run"],
    ["hour", "An hour"],
    ["always", "Until it is revoked"],
  ]);
  const body = [
    !skill && field("Skill", name),
    field(
      "Permission",
      wanted,
      prose("As in `network.connect:api.example.com`. Leave it empty for all that the skill asks for."),
    ),
    h(
      "datalist",
      { id: "known-permissions" },
      known.map((value) => h("option", { value })),
    ),
    field("For", term, "It ends sooner if the skill is updated or edited."),
  ];
  const recap = () => notice("info", `For how long: ${term.selectedOptions[0]?.text.toLowerCase()}.`);
  /** @type {{ grants: Grant[], notices?: string[] } | null} */
  const given = await change(
    { title: skill ? `Give ${skill} a grant` : "Give a grant", body, recap, yes: "Continue" },
    (approve) =>
      post("view/grants", {
        skill: name.value.trim(),
        permissions: [wanted.value.trim()].filter(Boolean),
        term: term.value,
        approve,
      }),
  );
  if (given) refresh(withNotices(`Gave ${count(given.grants.length, "grant")}`, given));
}

/** @param {Grant} grant */
async function revoke({ id, at, skill, permission, current }) {
  const body = h(
    "p",
    "",
    current ? `${skill} loses this grant of ` : `An earlier version of ${skill} loses its grant of `,
    code(permission),
    ". Other grants stay, and a script that is running keeps it.",
  );
  /** @type {{ revoked: Grant[], notices?: string[] } | null} */
  const taken = await change({ title: "Revoke this grant?", body, yes: "Revoke", isGrave: true }, () =>
    post("view/revocations", { id, at }),
  );
  if (taken) refresh(withNotices(`Revoked ${count(taken.revoked.length, "grant")} of ${skill}`, taken));
}

/** @param {Grant} grant */
function termOf({ once, expires, current, project }) {
  if (!current) return [badge("warn", "Lapsed"), muted(" the skill has changed")];
  return [once ? "One run" : expires ? `Until ${moment(expires)}` : "Until revoked", !project && ", in every project"];
}

/** @param {Grant[]} grants @param {Session} session @param {string[]} known @param {string} skill Empty for all. */
export function grantSection(grants, session, known, skill = "") {
  const revokeButton = (/** @type {Grant} */ grant) =>
    session.mode === "local" &&
    button("Revoke", () => revoke(grant), {
      "aria-label": `Revoke ${grant.permission} of ${grant.skill}${grant.current ? "" : ", lapsed"}`,
    });
  const list = table("Grants", grants, [
    ["Permission", (grant) => code(grant.permission)],
    ["Skill", (grant) => skillLink(grant.skill)],
    ["Holds", termOf],
    ["Given", (grant) => moment(grant.at)],
    ["Action", revokeButton, "action"],
  ]);
  const why =
    session.mode === "team"
      ? "A team's server runs no scripts, so grants are not changed here."
      : "Only a person can give a grant. Start `skillhold ui` yourself, at a terminal, to give one here.";
  const none = "With none, a script reads the project but for its secrets, and has no network and no keys.";
  return section(
    "Grants",
    mayGrant(session) && button("Give a grant", () => give(skill, "", known), { id: "give", class: "primary" }),
    !mayGrant(session) && notice("info", prose(why)),
    grants.length
      ? list
      : empty("No grants", none, `skillhold permit grant ${skill || "NAME"} filesystem.project.write`),
  );
}

/** @param {SkillView} view @param {Session} session */
export function skillPermissions({ skill, permissions, grants }, session) {
  const rulings = permissions?.decisions ?? [];
  const known = rulings.map(({ permission }) => permission);
  const grantButton = (/** @type {Ruling} */ { permission, grant }) =>
    grant &&
    mayGrant(session) &&
    button("Grant", () => give(skill.name, permission, known), { "aria-label": `Grant ${permission}` });
  const told = table("What its scripts would be told", rulings, [
    ["Permission", ({ permission, asked }) => [code(permission), asked && [" ", badge("plain", "Asked for")]]],
    ["Answer", ({ decision }) => verdict(decision)],
    ["Because", ({ reasons }) => prose(capital(reasons.join("; ")))],
    ["Action", grantButton, "action"],
  ]);
  return [
    grantSection(grants, session, known, skill.name),
    rulings.length > 0 && section("What its scripts would be told", null, told),
  ];
}
