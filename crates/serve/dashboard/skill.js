// One skill: its text and source, with its files, receipts, risks and permissions in tabs.

/** @import { Page, SkillFile, SkillView, Tab, Visit } from "./types.js" */

import { address } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { risks } from "./findings.js";
import { count, short, size } from "./format.js";
import { skillPermissions } from "./grants.js";
import { receipts } from "./receipts.js";
import { driftAdvice, stateBadges } from "./standing.js";
import { tabs } from "./tabs.js";
import {
  card,
  code,
  empty,
  facts,
  failure,
  heading,
  inBatches,
  joined,
  muted,
  notice,
  prose,
  source,
} from "./widgets.js";

const FILES_A_BATCH = 200;
const MOST_CHANGES = 20;

/** @param {string} name @param {string} path @param {string | null} text @param {number} [bytes] */
function viewer(name, path, text, bytes) {
  const head = h("div", "spread", h("h2", "", code(path)), bytes !== undefined && muted(size(bytes)));
  const other = h(
    "p",
    "muted",
    prose(`It is not text, or too large to show. \`skillhold show ${name} FILE\` says where it is.`),
  );
  return h("div", "card viewer", head, text === null ? other : source(path, text));
}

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
  const cure = skill.enabled ? "skillhold sync" : `skillhold enable ${skill.name}`;
  const absent = empty("Its text is not here", "This puts its files in place.", cure);
  return h("div", "columns", text === null ? absent : viewer(skill.name, "SKILL.md", text), card(about));
}

/** @param {SkillView} view @param {Visit} visit */
async function browser({ skill: { name }, files }, { query, signal }) {
  const chosen = query.get("path") ?? (files.find((file) => file.path === "SKILL.md") ?? files[0])?.path;
  if (!chosen) return empty("Its files are not here", "This puts them in place.", "skillhold sync");
  const list = h("ul", "files");
  const row = (/** @type {SkillView["files"][number]} */ file) => {
    const href = address(["skills", name], { tab: "files", path: file.path });
    const own = { href, id: `file-${files.indexOf(file)}`, "aria-current": file.path === chosen && "true" };
    const note = h("span", "small muted", file.executable && "runs · ", size(file.size));
    return h("li", "", h("a", own, h("span", "", file.path), " ", note));
  };
  const more = inBatches(list, files, row, FILES_A_BATCH + files.findIndex((file) => file.path === chosen));
  /** @type {Promise<SkillFile>} */
  const asked = get(`view/skills/${encodeURIComponent(name)}/file`, { path: chosen }, signal);
  const opened = await asked.then((file) => viewer(name, file.path, file.text, file.size), failure);
  return h("div", "columns browser", h("nav", { class: "card", "aria-label": "Files" }, list, more), opened);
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
  const up = h("a", { class: "up", href: address(["skills"]) }, "All skills");
  return { title: skill.name, content: [up, head, drift(view), content], update };
}
