// Skills by hosts, a page at a time.

/** @import { Child, Host, Page, Query, SkillRow, SkillMatrix, Visit } from "./types.js" */

import { address, currentAddress, refresh, skillLink } from "./address.js";
import { get } from "./api.js";
import { costs } from "./costs.js";
import { fill, h } from "./dom.js";
import { count, moment, whole } from "./format.js";
import { stage, stageLegend, stateBadges } from "./standing.js";
import { table } from "./table.js";
import { button, empty, form, heading, land, section, select } from "./widgets.js";

const TYPING_MILLISECONDS = 150;

/** @param {URLSearchParams} query */
const filtersOf = (query) => ({ q: query.get("q"), host: query.get("host"), drifted: query.get("drifted") });

/** @param {Visit} visit @param {string} [as_of] @returns {Promise<SkillMatrix>} */
function fetchMatrix({ query, signal }, as_of) {
  return get("view/skills", { ...filtersOf(query), page: query.get("page"), as_of }, signal);
}

/** @param {SkillMatrix} all */
function filterBar({ hosts, drifted }) {
  let timer = 0;
  const apply = () => {
    clearTimeout(timer);
    timer = 0;
    const filters = { q: words.value, host: host.value, drifted: onlyDrifted.checked ? "true" : null };
    const { page, id } = currentAddress();
    // A link may have been followed since the last letter.
    if (page === "skills" && !id) location.replace(address(["skills"], filters));
  };
  const input = () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_MILLISECONDS);
  };
  const words = h("input", {
    id: "search",
    type: "search",
    "aria-label": "Filter skills",
    placeholder: "Filter skills",
    input,
  });
  const choices = hosts.map(({ id, name }) => /** @type {[string, string]} */ ([id, name]));
  const host = select([["", "All hosts"], ...choices], { "aria-label": "Host", change: apply });
  const onlyDrifted = h("input", { type: "checkbox", change: apply });
  const element = form(
    { class: "toolbar", role: "search" },
    apply,
    h("div", "search", words, h("kbd", { "aria-hidden": "true" }, "/")),
    host,
    h("label", "check", onlyDrifted, `Drifted only (${whole(drifted)})`),
  );
  // Back and forward change the address under the controls. What is being typed is newer than either.
  const follow = () => {
    if (timer) return;
    const { query } = currentAddress();
    words.value = query.get("q") ?? "";
    host.value = query.get("host") ?? "";
    onlyDrifted.checked = query.get("drifted") === "true";
  };
  return { element, follow };
}

/** @param {SkillMatrix} found @param {Query} filters @param {"above" | "below"} place @param {HTMLElement} top */
function pager({ page, pages }, filters, place, top) {
  const go = (/** @type {number} */ to) => {
    if (place === "below") land(top);
    location.hash = address(["skills"], { ...filters, page: to > 1 ? to : null });
  };
  const number = h("input", { id: `page-${place}`, type: "number", min: 1, max: pages, value: page, required: true });
  return form(
    { class: "pager", "aria-label": `Pages, ${place} the table` },
    () => go(number.valueAsNumber),
    button("Previous", () => go(page - 1), { id: `previous-${place}`, disabled: page <= 1 }),
    h("label", "", "Page ", number, ` of ${whole(pages)}`),
    button("Next", () => go(page + 1), { id: `next-${place}`, disabled: page >= pages }),
  );
}

/** @param {SkillRow[]} skills @param {Host[]} hosts */
function matrix(skills, hosts) {
  const about = (/** @type {SkillRow} */ { name, state, routed, description }) => [
    h("div", "", skillLink(name), stateBadges(state, routed)),
    h("div", "excerpt", description),
  ];
  /** @type {(host: Host) => [string, (skill: SkillRow) => Child, string]} */
  const column = ({ id, name }) => [name, (skill) => id in skill.hosts && stage(skill.hosts[id] ?? null), "host"];
  return table("Skills by hosts", skills, [["Skill", about, "about"], ...hosts.map(column)]);
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function skillsPage(visit) {
  const first = await fetchMatrix(visit);
  if (first.all === 0) {
    const text = "Install some from a repository or a folder. You will see a plan before anything is written.";
    const commands = ["skillhold add anthropics/skills -a claude codex", "skillhold import"];
    return { title: "Skills", content: [heading("Skills", null), empty("No skills yet", text, ...commands)] };
  }
  const filters = filterBar(first);
  const [summary, above, results] = [h("p", { class: "small muted", role: "status" }), h("div"), h("div")];
  let asOf = first.as_of;
  const draw = (/** @type {SkillMatrix} */ found, /** @type {URLSearchParams} */ query) => {
    const chosen = filtersOf(query);
    const hosts = found.hosts.filter(({ id }) => !chosen.host || id === chosen.host);
    const pages = (/** @type {"above" | "below"} */ place) => found.pages > 1 && pager(found, chosen, place, summary);
    const hint = "Clear a filter, or rank skills by meaning on the Try page.";
    asOf = found.as_of;
    filters.follow();
    fill(summary, found.matching < found.all && `${whole(found.matching)} of `, count(found.all, "skill"));
    fill(above, pages("above"));
    fill(
      results,
      found.skills.length
        ? [matrix(found.skills, hosts), pages("below"), stageLegend()]
        : empty("No skill matches", hint),
    );
  };
  draw(first, visit.query);

  const drift = first.drifted
    ? `${count(first.drifted, "has", "have")} drifted from the lock`
    : "None has drifted from the lock";
  const lead = `${count(first.all, "skill")} for ${count(first.hosts.length, "host")}. ${drift}.`;
  const again = button("Refresh", () => refresh(`Checked at ${moment(new Date().toISOString())}`), { id: "refresh" });
  return {
    title: "Skills",
    content: [
      heading("Skills", lead),
      first.hosts.length > 0 && costs(first.hosts, visit.session),
      section("Stage in each host", [summary, again], h("div", "spread above", filters.element, above), results),
    ],
    update: async (next) => draw(await fetchMatrix(next, asOf), next.query),
  };
}
