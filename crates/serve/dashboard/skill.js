// One skill: its text and source, with its files, receipts, risks and permissions in tabs.

/** @import { Page, SkillView, Tab, Visit } from "./types.js" */

import { address } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { browser, viewer } from "./files.js";
import { risks } from "./findings.js";
import { count, short, size } from "./format.js";
import { skillPermissions } from "./grants.js";
import { receipts } from "./receipts.js";
import { driftAdvice, stateBadges } from "./standing.js";
import { tabs } from "./tabs.js";
import { card, code, empty, facts, heading, joined, notice, prose } from "./widgets.js";

const MOST_CHANGES = 20;

/** @param {SkillView} view */
function overview({ skill, text, files }) {
  const about = facts([
    ["Source", code(skill.source)],
    ["Commit", skill.commit && code(short(skill.commit))],
    ["Digest", h("code", { title: skill.digest }, short(skill.digest))],
    ["Hosts", joined(skill.hosts)],
    ["Reaches them", skill.enabled && (skill.routed ? "Through the router" : "In their own folders")],
    ["Size", `${count(files.length, "file")}, ${size(files.reduce((sum, file) => sum + file.size, 0))}`],
  ]);
  const fix = skill.enabled ? "skillhold sync" : `skillhold enable ${skill.name}`;
  const absent = empty("Its text is not here", "This puts its files in place.", fix);
  const own = files.find(({ path }) => path === "SKILL.md");
  return h("div", "columns text", own ? viewer({ ...own, text }) : absent, card(about));
}

/** @param {SkillView} view */
function drift({ skill, status }) {
  const advice = driftAdvice(status.state, skill.name);
  const edits = status.files.map(({ path, change }) => [code(path), ` ${change}`]);
  const changes = edits.length ? edits : status.paths.map(code);
  const rest = changes.length > MOST_CHANGES && `and ${changes.length - MOST_CHANGES} more`;
  return (
    advice &&
    notice("warn", h("p", "", prose(advice)), h("p", "small", joined([...changes.slice(0, MOST_CHANGES), rest])))
  );
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function skillPage(visit) {
  /** @type {SkillView} */
  const view = await get(`view/skills/${encodeURIComponent(visit.id)}`, {}, visit.signal);
  const { skill, status } = view;
  /** @type {Tab[]} */
  const forReviewers = [
    { id: "receipts", label: "Receipts", count: view.receipts.length, show: () => receipts(view) },
    {
      id: "permissions",
      label: "Permissions",
      count: view.grants.length,
      show: () => skillPermissions(view, visit.session),
    },
  ];
  const { content, update } = await tabs(
    ["skills", visit.id],
    [
      { id: "text", label: "Text", show: () => overview(view) },
      { id: "files", label: "Files", count: view.files.length, show: (own) => browser(view, own) },
      { id: "risks", label: "Risks", count: view.audit.data.findings?.length, show: () => risks(view) },
      ...(visit.session.role === "reviewer" ? forReviewers : []),
    ],
    visit,
  );
  const head = heading([skill.name, stateBadges(status.state, skill.routed)], skill.description);
  // The router also offers the capabilities of a bundle, which have no page of their own.
  const whole = visit.id !== skill.name && notice("info", code(visit.id), " is served by this skill.");
  const up = h("a", { class: "up", href: address(["skills"]) }, "All skills");
  return { title: skill.name, content: [up, head, whole, drift(view), content], update };
}
