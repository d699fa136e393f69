// What the audit found in a skill, by weakness, each with its chain.

/** @import { Finding, SkillView } from "./types.js" */

import { address } from "./address.js";
import { Refusal } from "./api.js";
import { chainFigure } from "./chain.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { card, code, empty, failure, inBatches, notice, prose, section, sentence, verdict } from "./widgets.js";

const BATCH = 10;

/** @param {Finding} finding @param {string} [skill] With it, the place leads to the file. */
export function findingItem({ rule, severity, file, line, message, excerpt, cure }, skill) {
  const place = code(line ? `${file}:${line}` : file);
  const linked = skill
    ? h("a", { href: address(["skills", skill], { tab: "files", path: file, line }) }, place)
    : place;
  return h(
    "li",
    "finding",
    h("div", "spread", h("p", "", verdict(severity), " ", h("strong", "", rule)), linked),
    h("p", "", sentence(message)),
    excerpt && h("pre", "commands", excerpt),
    h("p", "muted", sentence(cure)),
  );
}

/** @param {Finding[]} findings @param {string} skill */
function findingList(findings, skill) {
  const list = h("ul", "rows");
  return [list, inBatches(list, findings, (finding) => findingItem(finding, skill), BATCH)];
}

/** @param {SkillView} view @param {string} cwe @param {Finding[]} findings */
function weakness({ id, audit, chains }, cwe, findings) {
  const [known, chain] = [audit.data.weaknesses[cwe], chains[cwe]];
  const actions = (known?.actions ?? []).map((action) => h("li", "", action.text, action.id && ` (${action.id})`));
  return section(
    [cwe || "With no weakness named", known?.name && [" ", h("span", "muted", known.name)]],
    null,
    card(
      findingList(findings, id),
      chain && chainFigure(cwe, findings, chain),
      actions.length > 0 && h("details", "", h("summary", "", "What the catalogues advise"), h("ol", "", actions)),
    ),
  );
}

/** @param {SkillView} view */
export function risks(view) {
  const { skill, audit, chains } = view;
  if (audit.data.error) return failure(new Refusal(audit.data.error));
  const { findings, silenced, problems } = audit.data;
  const weaknesses = [...new Set(findings.map(({ cwe }) => cwe ?? ""))];
  const lacksGraph = audit.confidence.degradation?.some((lack) => lack.startsWith("graph_"));
  const noGraph =
    "With no risk graph, no chain is drawn and no dependency is checked. `skillhold graph update` fetches it.";
  const clean = "The audit finds set patterns, and cannot read meaning. Read a stranger's skill before you rely on it.";
  const notices = new Set(Object.values(chains).flatMap((chain) => chain.notices));
  return [
    problems.map((problem) => failure(new Refusal(problem))),
    lacksGraph && notice("info", prose(noGraph)),
    findings.length === 0 && empty("No findings", clean, `skillhold audit ${skill.name}`),
    weaknesses.map((cwe) =>
      weakness(
        view,
        cwe,
        findings.filter((finding) => (finding.cwe ?? "") === cwe),
      ),
    ),
    silenced.length > 0 &&
      h(
        "details",
        "card",
        h("summary", "", `${count(silenced.length, "finding")} accepted in a baseline`),
        findingList(silenced, view.id),
      ),
    notices.size > 0 && h("p", "small muted footnote", [...notices].join(" ")),
  ];
}
