// One record of the loop: a hypothesis with all that bears on it, a revision, or a pressure.

/** @import { Child, HypothesisReport, Hypothesis, Page, Pressure, Requirement, Revision, Session, Visit } from "./types.js" */

import { address, recordLink } from "./address.js";
import { get } from "./api.js";
import { actorName, decisionTable, isOpen, isPerson, needsCheckout, rulingButtons } from "./decisions.js";
import { diffList, tally } from "./diff.js";
import { h } from "./dom.js";
import { experimentSection, reading } from "./experiment.js";
import { count, label, moment, signed } from "./format.js";
import { pressureCard } from "./pressures.js";
import { card, code, facts, heading, joined, notice, prose, section, sentence, verdict } from "./widgets.js";

const DIRECTIONS = { higher: "at least", lower: "at most", unchanged: "about" };
const MOST_PRESSURES = 8;

/** @param {Hypothesis} hypothesis */
function about({ adaptation_class, proposer, at, pressures, expected_outcome, complexity_delta, revision }) {
  const { metric, direction, target } = expected_outcome;
  const costs = Object.entries(complexity_delta).filter(([, amount]) => amount !== 0);
  const rest = pressures.length > MOST_PRESSURES && `and ${pressures.length - MOST_PRESSURES} more`;
  return facts([
    ["Class", label(adaptation_class)],
    ["Proposed", [actorName(proposer), h("p", "", moment(at))]],
    ["Answers", joined([...pressures.slice(0, MOST_PRESSURES).map((id) => recordLink(id)), rest])],
    ["Expects", `${label(metric)} of ${DIRECTIONS[direction]} ${reading(metric, target)}`],
    [
      "Complexity",
      costs.length ? costs.map(([cost, amount]) => h("p", "", `${label(cost)} ${signed(amount)}`)) : "Unchanged",
    ],
    ["Revision", recordLink(revision)],
  ]);
}

/** @param {Requirement} requirement */
function requirementSection({ id, need, observations }) {
  const seen = observations.map((observation) => h("li", "", prose(observation)));
  const advice = h("p", "muted", prose(`\`skillhold evolve export ${id}\` prints it as an issue.`));
  return section(`Requirement ${id}`, null, card(h("p", "", sentence(need)), h("ul", "quotes", seen), advice));
}

/** @param {HypothesisReport} report @param {Session} session */
function hypothesisView(report, session) {
  const { hypothesis, diff, experiments, decisions, requirements } = report;
  const locked =
    "It changes what is installed. Promote or undo it with `skillhold evolve` in a checkout, and deploy that.";
  const unattended = "Only a person can promote. Start `skillhold ui` yourself, at a terminal, to do that here.";
  const changes = diff ? diffList(diff) : h("p", "muted", "Its revision is no longer kept.");
  return [
    heading(
      [`Hypothesis ${hypothesis.id} `, verdict(hypothesis.status)],
      prose(hypothesis.statement),
      rulingButtons(report, session),
    ),
    isOpen(hypothesis) && !isPerson(session) && notice("info", prose(unattended)),
    needsCheckout(report, session) && notice("info", prose(locked)),
    h(
      "div",
      "columns even",
      card(h("div", "spread", h("h2", "", "What it changes"), diff && tally(diff)), changes),
      card(about(hypothesis)),
    ),
    experiments.toReversed().map((experiment, at) => experimentSection(experiment, at === 0)),
    requirements.map(requirementSection),
    decisions.length > 0 && section("Decisions", null, decisionTable(decisions)),
  ];
}

/** @param {Revision} revision */
function revisionView({ id, digest, parent, entries, diff }) {
  const lead = parent
    ? `A layer over the catalog, with ${count(entries, "change")} in all.`
    : "The catalog as it was installed.";
  const known = facts([
    ["Parent", parent && recordLink(parent)],
    ["Digest", code(digest)],
  ]);
  return [
    heading(`Revision ${id}`, lead),
    h("div", "columns even", card(h("h2", "", "Against its parent"), diffList(diff)), card(known)),
  ];
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function recordPage({ id, session, signal }) {
  /** @type {HypothesisReport | Revision | { pressure: Pressure }} */
  const record = await get(`api/v1/evolution/records/${encodeURIComponent(id)}`, {}, signal);
  const page = (/** @type {Child} */ view) => ({
    title: id,
    content: [h("a", { class: "up", href: address(["evolution"]) }, "Evolution"), view],
  });
  if ("hypothesis" in record) return page(hypothesisView(record, session));
  if ("pressure" in record)
    return page([heading(`Usage pattern ${record.pressure.id}`, null), pressureCard(record.pressure)]);
  return page(revisionView(record));
}
