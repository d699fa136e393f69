// The loop at a glance: what is in force, what is proposed, how skills are used, and what was decided.

/** @import { Hypothesis, Overview, Page, Stepped, Visit } from "./types.js" */

import { recordLink, refresh, skillLink } from "./address.js";
import { get, post } from "./api.js";
import { decisionTable, isOpen } from "./decisions.js";
import { withNotices } from "./dialog.js";
import { h } from "./dom.js";
import { reading } from "./experiment.js";
import { count, day, label, percent, whole } from "./format.js";
import { pressureList } from "./pressures.js";
import { table } from "./table.js";
import { tabs } from "./tabs.js";
import {
  bar,
  card,
  empty,
  figure,
  heading,
  inBatches,
  notice,
  prose,
  section,
  slowButton,
  verdict,
} from "./widgets.js";

const DEAD_A_BATCH = 60;

/** @param {Hypothesis} hypothesis */
const awaitsPerson = ({ status }) => status === "passed" || status === "won";

async function step() {
  /** @type {Stepped & { notices?: string[] }} */
  const stepped = await post("api/v1/evolution/step", {});
  const { hypotheses, decisions, awaiting } = stepped;
  const moved = hypotheses.length
    ? `${count(hypotheses.length, "hypothesis", "hypotheses")} moved`
    : "Nothing new to propose";
  const decided = decisions.length > 0 && `${count(decisions.length, "decision")} made`;
  const waiting = awaiting.length > 0 && `${whole(awaiting.length)} awaiting a decision`;
  refresh(withNotices([moved, decided, waiting].filter(Boolean).join("; "), stepped));
}

/** @param {Overview} overview */
function figures({ revision, entries, events, searches, unanswered, window, hypotheses, skills }) {
  const worked = skills.reduce((sum, one) => sum + one.successes, 0);
  const reported = skills.reduce((sum, one) => sum + one.failures + one.wrong, worked);
  const live = hypotheses.find(({ status }) => status === "live");
  return h(
    "div",
    "card figures",
    figure("In force", recordLink(revision), entries ? count(entries, "change") : "The catalog as installed"),
    figure("Searches", whole(searches), `Of ${count(events, "event")} since ${day(window.start)}`),
    figure(
      "Found a skill",
      searches ? percent(1 - unanswered / searches) : "–",
      `${whole(unanswered)} of ${count(searches, "search", "searches")} found nothing`,
    ),
    figure(
      "Worked when used",
      reported ? percent(worked / reported) : "–",
      `Of ${count(reported, "reported outcome")}`,
    ),
    figure(
      "Awaiting a decision",
      whole(hypotheses.filter(awaitsPerson).length),
      live ? [recordLink(live.id), " is live"] : "No experiment is live",
    ),
  );
}

/** @param {Overview} overview */
function caveats({ records, keeps_text, displaced, orphans }) {
  const noText =
    "No request's text is kept, so none can be learned from. A rule that allows `telemetry.usage.record` starts that.";
  const gone = `The revision names skills that are not installed: ${orphans.join(", ")}.`;
  return [
    !records && notice("warn", prose("Nothing is recorded, since the policy has `keep_days = 0`.")),
    records && !keeps_text && notice("info", prose(noText)),
    displaced &&
      notice("warn", "The project's revision has taken the place of ", recordLink(displaced), ", which has more."),
    orphans.length > 0 && notice("warn", gone, prose(" `skillhold evolve propose -s NAME --reset` takes one out.")),
  ];
}

/** Open ones first, and then the newest. @param {Overview} overview */
function hypothesisTable({ hypotheses, experiments }) {
  const text =
    "Connect your agents, so that their use is recorded. A step then proposes what would rank better, and tests it.";
  if (hypotheses.length === 0)
    return empty("Nothing has been proposed", text, "skillhold connect", "skillhold evolve step");
  const latest = new Map(experiments.map((experiment) => [experiment.hypothesis, experiment]));
  const effect = (/** @type {Hypothesis} */ { id }) => {
    const last = latest.get(id);
    const change = last?.metrics.success_change;
    if (!last || change === undefined) return null;
    return [
      reading("success_change", typeof change === "object" ? change.estimate : change),
      h("p", "small muted", `${label(last.stage)} ${last.id}`),
    ];
  };
  return table(
    "Hypotheses",
    hypotheses.toReversed().sort((a, b) => Number(isOpen(b)) - Number(isOpen(a))),
    [
      ["Hypothesis", ({ id, statement }) => h("div", "labelled", recordLink(id), h("span", "", prose(statement)))],
      ["Status", ({ status }) => verdict(status)],
      ["Class", ({ adaptation_class }) => label(adaptation_class)],
      ["Effect", effect, "number"],
    ],
  );
}

/** @param {Overview} overview */
function use({ skills, dead, events }) {
  const text = "Searches, loads and runs are counted here, by your agents and by you.";
  if (events === 0)
    return empty("No use has been recorded", text, "skillhold connect", 'skillhold find "merge these two PDFs"');
  const used = table("Use of each skill", skills, [
    ["Skill", ({ name }) => skillLink(name)],
    ["Offered first", (one) => whole(one.offered_first), "number"],
    ["Loads", (one) => whole(one.loads), "number"],
    ["Runs", (one) => whole(one.runs), "number"],
    ["Worked", (one) => whole(one.successes), "number"],
    ["Failed", (one) => whole(one.failures), "number"],
    ["Wrong", (one) => whole(one.wrong), "number"],
    ["Success", ({ success_rate: rate }) => rate !== null && h("span", "gauge", percent(rate), bar(rate))],
  ]);
  const names = h("ul", "chips");
  const more = inBatches(names, dead, (name) => h("li", "chip", skillLink(name)), DEAD_A_BATCH);
  return [
    skills.length > 0 && used,
    dead.length > 0 && section(`Not used: ${count(dead.length, "skill")}`, null, card(names, more)),
  ];
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function evolutionPage(visit) {
  /** @type {Overview} */
  const overview = await get("api/v1/evolution", {}, visit.signal);
  const { hypotheses, decisions, pressures } = overview;
  const undecided = "Open a hypothesis to start, promote or reject it. At the terminal, that is:";
  const decided = () =>
    decisions.length
      ? decisionTable(decisions)
      : empty("No decisions", undecided, "skillhold evolve decide H-1 promote");
  const { content, update } = await tabs(
    ["evolution"],
    [
      { id: "hypotheses", label: "Hypotheses", count: hypotheses.length, show: () => hypothesisTable(overview) },
      { id: "pressures", label: "Usage patterns", count: pressures, show: pressureList },
      { id: "use", label: "Use", show: () => use(overview) },
      { id: "decisions", label: "Decisions", count: decisions.length, show: decided },
    ],
    visit,
  );
  const trouble = h("div");
  const lead = "Use shows where the catalog fails. A step proposes changes and tests them, and you keep what helps.";
  const head = heading(
    "Evolution",
    lead,
    slowButton("Run a step", "Stepping…", trouble, step, { id: "step", class: "primary" }),
  );
  return { title: "Evolution", content: [head, trouble, caveats(overview), figures(overview), content], update };
}
