// Skills by hosts, a page at a time.

/** @import { Child, Host, Page, Session, SkillRow, SkillMatrix, Visit } from "./types.js" */

import { address, currentAddress, refreshButton, skillLink } from "./address.js";
import { get, Refusal } from "./api.js";
import { costs } from "./costs.js";
import { fill, h } from "./dom.js";
import { count, whole } from "./format.js";
import { presence, stageLegend, stateBadges } from "./standing.js";
import { table } from "./table.js";
import { button, code, empty, failure, form, heading, joined, keptPart, land, section, select } from "./widgets.js";

const TYPING_MILLISECONDS = 150;
/** More hosts than this do not fit side by side, and go under each skill. */
const MOST_COLUMNS = 5;

/** @param {URLSearchParams} query */
const filtersOf = (query) => ({ q: query.get("q"), host: query.get("host"), drifted: query.get("drifted") });

/** @param {Visit} visit @returns {Promise<SkillMatrix>} */
function fetchMatrix({ query, signal, isFresh }) {
  return get("view/skills", { ...filtersOf(query), page: query.get("page"), fresh: isFresh ? "true" : null }, signal);
}

/** @param {SkillMatrix} all */
function filterBar({ hosts }) {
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
  const drift = h("span");
  const element = form(
    { class: "toolbar", role: "search" },
    apply,
    h("div", "search", words, h("kbd", { "aria-hidden": "true" }, "/")),
    host,
    h("label", "check", onlyDrifted, drift),
  );
  // Back and forward change the address under the controls. What is being typed is newer than either.
  const follow = (/** @type {number} */ drifted) => {
    fill(drift, `Drifted only (${whole(drifted)})`);
    if (timer) return;
    const { query } = currentAddress();
    words.value = query.get("q") ?? "";
    host.value = query.get("host") ?? "";
    onlyDrifted.checked = query.get("drifted") === "true";
  };
  return { element, follow };
}

/** @param {SkillMatrix} found @param {"above" | "below"} place @param {HTMLElement} top */
function pager({ page, pages }, place, top) {
  const go = (/** @type {number} */ to) => {
    if (place === "below") land(top);
    location.hash = address(["skills"], { ...filtersOf(currentAddress().query), page: to > 1 ? to : null });
  };
  // The number is no text, and a part is drawn again only when its text changes.
  const spoken = h("span", "spoken", `You are on page ${page}.`);
  const number = h("input", { id: `page-${place}`, type: "number", min: 1, max: pages, value: page, required: true });
  return form(
    { class: "pager", "aria-label": `Pages, ${place} the table` },
    () => go(number.valueAsNumber),
    button("Previous", () => go(page - 1), { id: `previous-${place}`, disabled: page <= 1 }),
    h("label", "", "Page ", number, ` of ${whole(pages)}`),
    spoken,
    button("Next", () => go(page + 1), { id: `next-${place}`, disabled: page >= pages }),
  );
}

/** @param {SkillRow} skill */
function about(skill) {
  const { id, description, parts, needs } = skill;
  const link = skillLink(id);
  // For the focus to come back to.
  link.id = `skill-${id}`;
  const has = Object.entries(parts).map(([kind, amount]) => count(amount, kind.replace("mcp_", "MCP ")));
  return [
    h("div", "", link, stateBadges(skill)),
    h("div", "excerpt", description),
    has.length > 0 && h("div", "small muted", `Has ${has.join(", ")}`),
    needs.length > 0 && h("div", "small muted", "Needs ", joined(needs.map(code))),
  ];
}

/** @param {SkillRow[]} skills @param {Host[]} hosts */
function matrix(skills, hosts) {
  /** @type {(host: Host) => [string, (skill: SkillRow) => Child, string]} */
  const column = ({ id, name }) => [name, ({ hosts: { [id]: own } }) => own && presence(own), "host"];
  const layout = hosts.length > MOST_COLUMNS ? "tiles" : "stacks";
  return table("Skills by hosts", skills, [["Skill", about, "about"], ...hosts.map(column)], layout);
}

/** @param {Session} session */
export function noSkillsYet(session) {
  const text = "Install some from a repository or a folder. You will see a plan before anything is written.";
  const commands = ["skillhold discover fill in a PDF form", "skillhold add anthropics/skills -a claude codex"];
  if (session.mode === "team") return empty("No skills yet", text, ...commands.slice(1));
  const none = empty("No skills yet", text, ...commands);
  none.append(h("p", "", h("a", { href: address(["discover"]) }, "Discover skills")));
  return none;
}

/** What the frame of the page is built from. @param {SkillMatrix} found */
const frameOf = ({ all, hosts }) => JSON.stringify([all > 0, hosts.map(({ id }) => id)]);

/** @param {Visit} visit @returns {Promise<Page>} */
export async function skillsPage(visit) {
  const first = await fetchMatrix(visit);
  if (first.all === 0) {
    return { title: "Skills", content: [heading("Skills", null, refreshButton()), noSkillsYet(visit.session)] };
  }
  const [filters, cost] = [filterBar(first), costs(visit.session)];
  const [lead, summary] = [h("span"), h("p", { class: "small muted", role: "status" })];
  const [broken, above, results] = [keptPart(), keptPart(), keptPart()];
  const draw = (/** @type {SkillMatrix} */ found, /** @type {URLSearchParams} */ query) => {
    const chosen = filtersOf(query);
    const hosts = found.hosts.filter(({ id }) => !chosen.host || id === chosen.host);
    const shown = hosts.length > 0 ? hosts : found.hosts;
    const pages = (/** @type {"above" | "below"} */ place) => found.pages > 1 && pager(found, place, summary);
    const hint = "Clear a filter, or rank skills by meaning on the Try page.";
    const drift = found.drifted ? `${count(found.drifted, "has", "have")} drifted` : "None has drifted";
    fill(lead, `${count(found.all, "skill")} for ${count(found.hosts.length, "host")}. ${drift} from the lock.`);
    broken.show(found.policy && failure(new Refusal(found.policy)));
    cost.draw(found.hosts);
    filters.follow(found.drifted);
    fill(summary, found.matching < found.all && `${whole(found.matching)} of `, count(found.all, "skill"));
    above.show(pages("above"));
    results.show(
      found.skills.length
        ? [matrix(found.skills, shown), pages("below"), stageLegend()]
        : empty("No skill matches", hint),
    );
  };
  draw(first, visit.query);
  const renew = async (/** @type {Visit} */ next) => {
    const found = await fetchMatrix(next);
    const fits = frameOf(found) === frameOf(first);
    if (fits) draw(found, next.query);
    return fits;
  };
  const table = [h("div", "spread above", filters.element, above.element), results.element];
  const content = [
    heading("Skills", lead, refreshButton()),
    broken.element,
    first.hosts.length > 0 && cost.element,
    section("Stage in each host", summary, table),
  ];
  return { title: "Skills", content, renew };
}
