// One skill: its text and source, with its files, receipts, risks and permissions in tabs.

/** @import { Page, Session, SkillView, Tab, Visit } from "./types.js" */

import { actionButton } from "./actions.js";
import { idIn, skillLink } from "./address.js";
import { get, Refusal } from "./api.js";
import { h } from "./dom.js";
import { browser, viewer } from "./files.js";
import { risks } from "./findings.js";
import { count, label, short, size } from "./format.js";
import { skillPermissions } from "./grants.js";
import { listLink } from "./place.js";
import { receipts } from "./receipts.js";
import { driftAdvice, driftFix, editsOf, stateBadges } from "./standing.js";
import { tabs } from "./tabs.js";
import { card, code, empty, facts, failure, heading, joined, notice, prose, sentence } from "./widgets.js";

const MOST_CHANGES = 20;

/** @param {SkillView} view */
function overview({ skill, scope, text, files }) {
  const parts = Object.entries(skill.parts ?? {}).map(([kind, names]) =>
    h("p", "", `${label(kind)}: `, joined(names.map(code))),
  );
  const about = facts([
    ["Source", skill.source && code(skill.source)],
    ["Version", skill.version],
    ["Commit", skill.commit && code(short(skill.commit))],
    ["Digest", skill.digest && h("code", { title: skill.digest }, short(skill.digest))],
    ["Scope", scope === "user" ? "Yours, in every project" : "This project"],
    ["Found in", joined((skill.paths ?? []).map(code))],
    ["Hosts", joined(skill.hosts ?? [])],
    ["Reaches them", skill.enabled && (skill.routed ? "Through the router" : "In their own folders")],
    ["Needs", joined((skill.needs ?? []).map((name) => skillLink(idIn(name, scope))))],
    ["Parts", parts],
    ["Patch", skill.patched && prose(`\`skillhold diff ${skill.name}\` shows it.`)],
    ["Size", `${count(files.length, "file")}, ${size(files.reduce((sum, file) => sum + file.size, 0))}`],
  ]);
  const fix = skill.enabled === false ? `skillhold enable ${skill.name}` : "skillhold sync";
  const absent =
    files.length > 0 || skill.paths?.length
      ? empty("It has no SKILL.md of its own", "A plugin's skills are among its files.")
      : empty("Its text is not here", "This puts its files in place.", scope === "user" ? `${fix} -g` : fix);
  const own = files.find(({ path }) => path === "SKILL.md");
  return h("div", "columns text", own ? viewer({ ...own, text }) : absent, card(about));
}

/** @param {SkillView} view @param {Session} session */
function drift({ skill, scope, status }, session) {
  const advice = status && driftAdvice(status.state, skill.name, scope);
  if (!advice) return null;
  const edits = status.files.map(({ path, change }) => [code(path), ` ${change}`]);
  const changes = edits.length ? edits : status.paths.map(code);
  const rest = changes.length > MOST_CHANGES && `and ${changes.length - MOST_CHANGES} more`;
  const cause = status.cause && h("p", "small", sentence(status.cause));
  return notice(
    "warn",
    h("p", "", prose(advice)),
    cause,
    h("p", "small", joined([...changes.slice(0, MOST_CHANGES), rest])),
    editsOf({ state: status.state, name: skill.name, scope }, session),
  );
}

/** @param {SkillView} view @param {Session} session */
function actions({ skill: { name, enabled, routed, parts, live }, scope, status }, session) {
  const subject = { names: [name], scope };
  if (!status) return actionButton(session, "adopt", subject);
  const fix =
    status.state !== "blocked" &&
    driftAdvice(status.state, name, scope) &&
    driftFix({ ...status, name, scope }, session);
  if (enabled === undefined) return fix;
  return [
    fix,
    !live && actionButton(session, "update", subject),
    enabled && !parts && actionButton(session, routed ? "unroute" : "route", subject),
    actionButton(session, enabled ? "disable" : "enable", subject),
    actionButton(session, "remove", subject),
  ];
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function skillPage(visit) {
  /** @type {SkillView} */
  const view = await get(`view/skills/${encodeURIComponent(visit.id)}`, {}, visit.signal);
  const { skill, scope, status, permissions_error } = view;
  /** @type {Tab[]} */
  const forReviewers = [
    { id: "receipts", label: "Receipts", count: view.receipts.length, show: () => receipts(view) },
    {
      id: "permissions",
      label: "Permissions",
      count: view.grants.length,
      show: () => (permissions_error ? failure(new Refusal(permissions_error)) : skillPermissions(view, visit.session)),
    },
  ];
  const { content, update } = await tabs(
    ["skills", visit.id],
    [
      { id: "text", label: "Text", show: () => overview(view) },
      { id: "files", label: "Files", count: view.files.length, show: (own) => browser(view, own) },
      { id: "risks", label: "Risks", count: view.audit.data.findings?.length, show: () => risks(view) },
      ...(visit.session.role === "reviewer" && status ? forReviewers : []),
    ],
    visit,
  );
  const standing = { ...skill, scope, state: status?.state ?? null, plugin: Boolean(skill.parts) };
  const head = heading([skill.name, stateBadges(standing)], skill.description, actions(view, visit.session));
  // The router also offers the capabilities of a bundle, which have no page of their own.
  const whole = visit.id !== view.id && notice("info", code(visit.id), " is served by this skill.");
  return { title: skill.name, content: [listLink(), head, whole, drift(view, visit.session), content], update };
}
