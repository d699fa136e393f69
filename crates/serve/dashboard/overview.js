// The first page: what needs attention. The slow parts come in by themselves.

/** @import { Attention, Child, Excerpt, IdleSkills, Page, ScopedFinding, SkillRow, Visit } from "./types.js" */

import { actionButton } from "./actions.js";
import { address, idIn, refreshButton, skillLink } from "./address.js";
import { get, Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { findingItem } from "./findings.js";
import { count, moment, tokens, whole } from "./format.js";
import { listOf } from "./lists.js";
import { noSkillsYet } from "./skills.js";
import { driftAdvice, driftFix, editsOf, scopeBadge, stateBadges } from "./standing.js";
import { updates } from "./updates.js";
import { badge, failure, heading, joined, keptPart, muted, prose, section, sentence } from "./widgets.js";

const MOST_NAMED = 8;

/** @param {SkillRow} skill @param {Visit} visit */
function drifted(skill, { session }) {
  const { id, name, scope, state, cause } = skill;
  const fix = driftFix(skill, session);
  return h(
    "li",
    "",
    h("div", "spread", h("p", "", skillLink(id), stateBadges(skill)), fix),
    h("p", "small muted", cause ? sentence(cause) : prose(driftAdvice(state, name, scope) ?? "")),
    editsOf(skill, session),
  );
}

/** @param {Attention["dropped"]["first"][number]} dropped */
function dropped({ host, is_grave, cause, skills }) {
  const links = skills.first.slice(0, MOST_NAMED).map((id) => skillLink(id));
  const rest = skills.all > MOST_NAMED && `and ${whole(skills.all - MOST_NAMED)} more`;
  return h(
    "li",
    "",
    h("p", "", badge(is_grave ? "bad" : "warn", host), " ", sentence(cause)),
    skills.all > 0 && h("p", "small", joined([...links, rest])),
  );
}

/** @param {ScopedFinding} finding */
function finding(finding) {
  const id = idIn(finding.skill, finding.scope);
  const item = findingItem(finding, id);
  item.prepend(h("p", "", skillLink(id), scopeBadge(finding.scope)));
  return item;
}

/** @param {Excerpt<ScopedFinding>} found */
function findings(found) {
  const none = "The audit finds nothing from medium up that you have not accepted.";
  const accept = "Once you have read them, `skillhold audit --accept-all` takes findings off this list.";
  return [
    listOf(found, finding, none, prose("`skillhold audit` lists all.")),
    found.all > 0 && h("p", "small muted footnote", prose(accept)),
  ];
}

/** @param {IdleSkills} idle @param {Visit} visit */
function neverUsed({ sessions, context_bytes, skills }, { session }) {
  if (sessions === 0) {
    return h(
      "p",
      "clear",
      badge("plain", "Not known"),
      " ",
      prose("`skillhold usage --import` reads your hosts' transcripts."),
    );
  }
  const draw = (/** @type {IdleSkills["skills"]["first"][number]} */ skill) => {
    const { name, scope, managed, stays } = skill;
    const cost = muted(` ≈ ${tokens(skill.context_bytes)} a request, unused in ${count(skill.sessions, "session")}`);
    const route = managed && !stays && actionButton(session, "route", { names: [name], scope });
    return h("li", "spread", h("p", "", skillLink(idIn(name, scope)), scopeBadge(scope), cost), route);
  };
  const total = `Together they add up to ${tokens(context_bytes)} to every request. Behind the router they add none.`;
  return [
    listOf(
      skills,
      draw,
      `Of ${count(sessions, "session")}, none shows a skill to be idle.`,
      prose("`skillhold usage --skills` lists all."),
    ),
    skills.all > 0 && h("p", "small muted footnote", total),
  ];
}

/**
 * A section that asks for its own answer, and shows the last one meanwhile.
 * @template T
 * @param {string} title @param {string} route @param {string} meanwhile @param {(answer: T, visit: Visit) => Child} draw
 */
function slowSection(title, route, meanwhile, draw) {
  const { element, show } = keptPart();
  let latest = 0;
  show(h("p", "clear muted", meanwhile));
  const load = async (/** @type {Visit} */ visit) => {
    const own = ++latest;
    const asked = /** @type {Promise<T>} */ (get(route, { fresh: visit.isFresh ? "true" : null }, visit.signal));
    const content = await asked.then((answer) => draw(answer, visit), failure);
    if (own === latest && !visit.signal.aborted) show(content);
  };
  return { element: section(title, null, element), load };
}

/** @param {Attention} attention @param {Visit} visit */
function knownAtOnce({ all, policy, drift, dropped: lost }, visit) {
  const broken = policy && failure(new Refusal({ ...policy, hint: "until that is fixed, every skill is blocked" }));
  if (all === 0) return [broken, noSkillsYet(visit.session)];
  const allDrifted = h("a", { href: address(["skills"], { drifted: "true" }) }, "see all");
  const drifts = listOf(drift, (one) => drifted(one, visit), "Every skill is as the lock has it.", allDrifted);
  const verify = "No host is known to drop a skill. `skillhold verify` starts each to find out.";
  return [
    broken || section("Drift", null, drifts),
    section("Dropped by hosts", null, listOf(lost, dropped, verify, prose("`skillhold doctor` lists all."))),
  ];
}

/** @param {Visit} first @returns {Promise<Page>} */
export async function overviewPage(first) {
  const { session } = first;
  const [lead, known] = [h("span"), keptPart()];
  const own = [
    slowSection("Updates", "view/updates", "Asking the sources…", updates),
    slowSection("Never used", "view/idle", "Reading the record of use…", neverUsed),
  ];
  const slow = [
    slowSection("New findings", "view/findings", "Auditing…", findings),
    ...(session.mode === "local" ? own : []),
  ];
  const renew = async (/** @type {Visit} */ visit) => {
    /** @type {Attention} */
    const attention = await get("view/attention", { fresh: visit.isFresh ? "true" : null }, visit.signal);
    fill(lead, `What needs your attention among ${count(attention.all, "skill")}, as of ${moment(attention.as_of)}.`);
    known.show(knownAtOnce(attention, visit));
    for (const { element, load } of slow) {
      element.hidden = attention.all === 0;
      if (attention.all > 0) load(visit);
    }
    return true;
  };
  await renew(first);
  const actions = [actionButton(session, "undo", { scope: "project" }), refreshButton()];
  const content = [heading("Overview", lead, actions), known.element, slow.map(({ element }) => element)];
  return { title: "Overview", content, renew };
}
