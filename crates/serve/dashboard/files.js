// A skill's files: the list, and one of them as text.

/** @import { SkillFile, SkillView, Visit } from "./types.js" */

import { address } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { size } from "./format.js";
import { code, empty, failure, inBatches, muted } from "./widgets.js";

const BATCH = 200;

/** A file's text as it is, with its `line` marked. @param {string} path @param {string} text @param {number} line */
function source(path, text, line) {
  const lines = text.split(/(?<=\n)/);
  const own = lines[line - 1];
  const mark = own && h("mark", "", own);
  // By then it is on the page.
  if (mark) setTimeout(() => mark.scrollIntoView({ block: "center" }));
  const parts = mark ? [lines.slice(0, line - 1).join(""), mark, lines.slice(line).join("")] : text;
  return h("pre", { class: "source", role: "region", "aria-label": path }, parts);
}

/** @param {SkillFile} file @param {number} line */
export function viewer({ path, size: bytes, text }, line = 0) {
  const head = h("div", "spread", h("h2", "", code(path)), muted(size(bytes)));
  const body = text === null ? h("p", "muted", "It is not text, or is too large to show.") : source(path, text, line);
  return h("div", "card viewer", head, body);
}

/** With its last slash. @param {{ path: string }} file */
const folderOf = ({ path }) => path.slice(0, path.lastIndexOf("/") + 1);

/** @param {string} skill @param {SkillView["files"]} files @param {string} chosen */
function listing(skill, files, chosen) {
  const sorted = [...Map.groupBy(files, folderOf)].sort(([a], [b]) => (a < b ? -1 : 1));
  const rows = sorted.flatMap(([folder, own]) => own.map((file, at) => ({ ...file, folder, isFirst: at === 0 })));
  const draw = (/** @type {(typeof rows)[number]} */ row) => {
    const { path, folder } = row;
    const href = address(["skills", skill], { tab: "files", path });
    const own = { href, id: `file-${rows.indexOf(row)}`, "aria-current": path === chosen && "true" };
    const name = h("span", "", h("span", "spoken", folder), path.slice(folder.length));
    const note = h("span", "small muted", row.executable && "executable · ", size(row.size));
    const head = row.isFirst && folder && h("p", { class: "small muted", "aria-hidden": "true" }, folder);
    return h("li", "", head, h("a", own, name, " ", note));
  };
  const list = h("ul", "files");
  const more = inBatches(list, rows, draw, BATCH + rows.findIndex(({ path }) => path === chosen));
  return h("nav", { class: "card", "aria-label": "Files" }, list, more);
}

/** @param {SkillView} view @param {Visit} visit */
export async function browser({ id, files }, { query, signal }) {
  const chosen = query.get("path") ?? (files.find((file) => file.path === "SKILL.md") ?? files[0])?.path;
  if (!chosen) return empty("Its files are not here", "This puts them in place.", "skillhold sync");
  /** @type {Promise<SkillFile>} */
  const asked = get(`view/skills/${encodeURIComponent(id)}/file`, { path: chosen }, signal);
  const opened = await asked.then((file) => viewer(file, Number(query.get("line"))), failure);
  return h("div", "columns browser", listing(id, files, chosen), opened);
}
