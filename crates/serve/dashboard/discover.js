// Finds skills that others have published, shows one, and adds it. Registries are asked only when the reader submits.

/** @import { AuditSummary, Discovery, Preview, Published } from "./changes.js" */
/** @import { Page } from "./types.js" */

import { addFromSource, addPublished } from "./adding.js";
import { messageFor } from "./advice.js";
import { post } from "./api.js";
import { Dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { findingRows, folded } from "./plan.js";
import {
  badge,
  button,
  card,
  code,
  empty,
  facts,
  failure,
  form,
  heading,
  joined,
  muted,
  notice,
  prose,
  section,
  sentence,
  verdict,
} from "./widgets.js";

const CAUTION = "An audit finds set patterns, and cannot read meaning. Read a stranger's skill before you add it.";

/** @param {AuditSummary} audit */
function auditMark({ severity, findings }) {
  return severity ? [verdict(severity), ` ${count(findings.length, "finding")}`] : badge("good", "No findings");
}

/** @param {Published} skill @param {Preview} preview */
function previewBody({ source, denied }, { description, body, files, audit }) {
  return [
    denied && notice("bad", sentence(`your policy would refuse it: ${denied}`)),
    h("p", "", description),
    facts([
      ["From", code(source)],
      ["Audit", auditMark(audit)],
      ["May need", joined(audit.permissions.map(code))],
    ]),
    findingRows(audit.findings),
    body.trim() && h("pre", { class: "commands", role: "region", "aria-label": "SKILL.md" }, body.trim()),
    folded(
      count(files.length, "file"),
      files.map((path) => h("p", "small", code(path))),
    ),
    h("p", "small muted", CAUTION),
  ];
}

/** Returns whether the reader has added it. @param {Published} skill */
function read(skill) {
  const { name, source, plugin, denied } = skill;
  return Dialog.during(async (dialog) => {
    try {
      dialog.wait(`Fetching ${name}…`);
      /** @type {Preview | null} */
      const preview = await dialog.approved((approve) =>
        post("view/discover/preview", { name, source, plugin, approve }),
      );
      const answers = { no: "Close", yes: denied ? undefined : "Add…" };
      if (!preview || !(await dialog.ask({ title: preview.name, body: previewBody(skill, preview), ...answers })))
        return false;
      return await addPublished(dialog, skill, preview.name);
    } catch (error) {
      await dialog.tell({ title: `${name} cannot be read`, body: failure(error) });
      return false;
    }
  });
}

/** @param {Published} skill */
function publishedRow(skill) {
  const { name, description, source, registry, installs, audit, unaudited, denied, copies } = skill;
  const installed = h("span", { hidden: !skill.installed }, " ", badge("good", "Installed"));
  const open = async () => {
    if (await read(skill)) installed.hidden = false;
  };
  const marks = [skill.plugin && [" ", badge("info", "Plugin")], installed, denied && [" ", badge("bad", "Denied")]];
  const about = [registry, installs !== null && count(installs, "install"), audit ? auditMark(audit) : "Not audited"];
  return h(
    "li",
    "published",
    h(
      "div",
      "",
      h("h3", "", name, marks),
      description && h("p", "", description),
      h("p", "small", code(source)),
      h("p", "small muted", joined(about, " · ")),
      denied && h("p", "small warn", sentence(denied)),
      unaudited && h("p", "small warn", sentence(messageFor(unaudited.message))),
      copies.length > 0 && folded(`Also in ${count(copies.length, "other source")}`, joined(copies.map(code))),
    ),
    button("Preview", open, { "aria-description": name }),
  );
}

/** @param {Discovery} found */
function answer({ matches, nearest = [], registries, searched }) {
  const troubles = registries.map(({ name, skills, error }) => {
    const fate = skills === null ? "gave no answer" : "could not be asked, so its last answer is used";
    return error && notice("warn", h("strong", "", name), prose(` ${fate}: ${messageFor(error.message)}`));
  });
  const asked = registries.filter(({ skills }) => skills !== null).map(({ name }) => name);
  const how = h(
    "p",
    { class: "small muted", role: "status" },
    `Ranked ${count(searched, "skill")} from ${asked.join(", ")}`,
  );
  const shown = matches.length > 0 ? matches : nearest;
  return [
    troubles,
    matches.length === 0 && notice("info", "No published skill fits. Try other words."),
    section(
      matches.length > 0 ? "Matches" : "The nearest",
      how,
      shown.length > 0 ? card(h("ol", "rows", shown.map(publishedRow))) : muted("None"),
    ),
  ];
}

/** @returns {Promise<Page>} */
export async function discoverPage() {
  const words = h("input", {
    id: "search",
    "aria-label": "Task",
    placeholder: "Fill in a PDF form",
    required: true,
    autocomplete: "off",
  });
  const invitation = "Say what you want done. At the terminal, this does the same:";
  const results = h("div", "", empty("Which skill do you lack?", invitation, "skillhold discover fill in a PDF form"));
  let latest = 0;
  const search = async () => {
    const [own, request] = [++latest, words.value];
    results.ariaBusy = "true";
    fill(results, h("p", { class: "muted", role: "status" }, "Asking the registries…"));
    /** @type {Promise<Discovery | null>} */
    const found = Dialog.during((dialog) => dialog.approved((approve) => post("view/discover", { request, approve })));
    const shown = await found.then((all) => (all ? answer(all) : muted("No registry was asked."))).catch(failure);
    if (own !== latest) return;
    results.ariaBusy = null;
    fill(results, shown);
  };
  const lead = "Search the public registries and your own. They are sent your words, so leave secrets out.";
  const content = [
    heading("Discover", lead, button("Add from a source", addFromSource, { id: "add" })),
    form({ class: "toolbar ask" }, search, h("div", "search", words), h("button", "primary", "Search")),
    results,
  ];
  // To load it anew would be to lose the matches, or to ask the registries unasked.
  return { title: "Discover", content, renew: async () => true };
}
