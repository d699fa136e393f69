// Tries a request against the router: the ranking, the confidence, and why.

/** @import { Envelope, Found, Match, Page, Part, Session, Visit } from "./types.js" */

import { skillLink } from "./address.js";
import { opened, post } from "./api.js";
import { h } from "./dom.js";
import { count, label, percent } from "./format.js";
import { teachButton } from "./teach.js";
import { badge, bar, card, empty, failure, form, heading, joined, keptPart, muted, prose, section } from "./widgets.js";

const ASKED_KEY = "skillhold-request";

/** The parts of a score, which add up to it. @type {[Part, string, string][]} */
const PARTS = [
  ["text", "Text", "words anywhere in the skill"],
  ["heading", "Heading", "words in its name and description"],
  ["prefixes", "Prefixes", "words that start alike"],
  ["phrases", "Phrases", "two words in a row"],
  ["meaning", "Meaning", "the embedding"],
  ["name", "Name", "it was asked for by name"],
  ["learned", "Learned", "what a revision taught it"],
];

/** @type {Record<string, string | undefined>} */
const LACKS = {
  no_words: "The request has only punctuation and stop words.",
  model_missing: "`skillhold model fetch` lets it rank by meaning too.",
  model_damaged: "The model is damaged. `skillhold model fetch` fixes it.",
  model_cannot_read: "`skillhold model fetch multilingual` lets it read this language.",
  embeddings_pending: "Some skills were ranked by words alone, until `skillhold index`.",
  not_synced: "Some locked skills are absent or at another version, until `skillhold sync`.",
  revision_unreadable: "The revision in force cannot be read. `skillhold evolve status` says why.",
  skills_unreadable: "Some skills were left out. `skillhold index` names them.",
};

/** Parts that would be shown as 0.00 are left out. @param {Match} match */
function partsOf({ explanation }) {
  const all = PARTS.map(([part, title]) => ({ part, title, score: explanation?.[part] ?? 0 }));
  return all.filter(({ score }) => Math.abs(score) >= 0.005);
}

/** @param {Match} match */
const gains = (match) => partsOf(match).filter(({ score }) => score > 0);

/** An estimate is never shown as a certainty. @param {number} value */
const chance = (value) => (value > 0.99 ? "Over 99%" : percent(Math.round(value * 100) / 100));

/** @param {string} part */
const swatch = (part) => h("i", `swatch part-${part}`);

/** @param {Match} match @param {number} best */
function ranked(match, best) {
  const { name, score, description, routed, companions, explanation } = match;
  // The bar is as long as the score, also where a part has taken something off.
  const sum = gains(match).reduce((all, one) => all + one.score, 0);
  const segments = gains(match).map((one) => {
    const segment = h("span", `part-${one.part}`);
    segment.style.width = `${(one.score / sum) * (Math.max(0, score) / best) * 100}%`;
    return segment;
  });
  const parts = partsOf(match).map((one) => h("span", "", swatch(one.part), `${one.title} ${one.score.toFixed(2)}`));
  const words = (explanation?.words ?? []).map((one) => h("span", "chip", one.word, " ", muted(one.score.toFixed(2))));
  return h(
    "li",
    "",
    h(
      "div",
      "",
      h("div", "", skillLink(name), routed && [" ", badge("info", "Routed")]),
      h("p", "excerpt", description),
      companions?.length ? h("p", "small muted", "Offered with ", joined(companions.map(skillLink))) : null,
      h("p", "chips", words),
    ),
    h(
      "div",
      "",
      h(
        "div",
        "score",
        h("span", { class: "bar", "aria-hidden": "true" }, segments),
        h("strong", "", score.toFixed(2)),
      ),
      h("p", "parts small muted", parts),
    ),
  );
}

/** @param {Envelope<Found>} envelope @param {Session} session */
function answer({ data, confidence }, session) {
  const lacks = confidence.degradation ?? [];
  if (lacks.includes("no_skills")) {
    return empty(
      "There are no skills to rank",
      "Routed skills cost a host no context.",
      "skillhold add anthropics/skills --routed",
    );
  }
  const [top] = data.matches;
  const ranking = top ? data.matches : (data.nearest ?? []);
  const how = `Ranked ${count(data.searched, "skill")} by ${data.mode === "hybrid" ? "words and meaning" : "words"}.`;
  const notes = lacks
    .filter((lack) => lack !== "no_results")
    .map((lack) => [" ", prose(LACKS[lack] ?? `${label(lack)}.`)]);
  const sureness = [
    h("p", "", h("span", "value", chance(confidence.value)), muted(" confidence")),
    bar(confidence.value),
    h("p", "small muted", "The chance that the first match is right"),
  ];
  const said = h("p", "value", top ? [skillLink(top.name), " fits best"] : "No skill fits");
  const teach = teachButton(
    session,
    () => lastAsked()?.request ?? "",
    ranking.map(({ name }) => name),
  );
  const best = Math.max(0.01, ...ranking.map(({ score }) => score));
  const used = PARTS.filter(([part]) => ranking.some((match) => partsOf(match).some((one) => one.part === part)));
  const legend = used.map(([part, title, meaning]) => h("li", "", swatch(part), h("strong", "", title), ` ${meaning}`));
  return [
    h(
      "div",
      { class: "card answer", role: "status" },
      h("div", "", said, h("p", "muted", how, notes), teach && h("p", "teach", teach)),
      top && h("div", "", sureness),
    ),
    ranking.length > 0 &&
      section(
        top ? "Ranking" : "The nearest, which an agent is not offered",
        null,
        card(
          h(
            "ol",
            "rows ranking",
            ranking.map((match) => ranked(match, best)),
          ),
        ),
        h("ul", { class: "legend", "aria-label": "Parts of a score" }, legend),
      ),
  ];
}

/** It is kept with the token, and goes with it. The history would show it to the next person. @returns {{ request: string, lexical: boolean } | null} */
const lastAsked = () => JSON.parse(sessionStorage.getItem(ASKED_KEY) ?? "null");

/** @param {Visit} visit @returns {Promise<Page>} */
export async function tryPage({ session }) {
  const request = h("input", {
    id: "search",
    "aria-label": "Request",
    placeholder: "Merge these two PDFs",
    required: true,
    autocomplete: "off",
  });
  const lexical = h("input", { type: "checkbox" });
  const invitation = "Write it as someone would ask an agent. At the terminal, this does the same:";
  const results = keptPart();
  results.show(empty("Which skill would an agent get?", invitation, 'skillhold find --explain "merge these two PDFs"'));
  let latest = 0;
  /** Ranks the request that was last submitted, whatever has been typed since. */
  const show = async () => {
    const [own, asked] = [++latest, lastAsked()];
    if (!asked) return;
    /** @type {Promise<Envelope<Found>>} */
    const found = post("view/try", asked);
    const shown = await found.then((envelope) => answer(opened(envelope), session)).catch(failure);
    if (own !== latest) return;
    results.element.ariaBusy = null;
    results.show(shown);
  };
  const rank = () => {
    sessionStorage.setItem(ASKED_KEY, JSON.stringify({ request: request.value, lexical: lexical.checked }));
    results.element.ariaBusy = "true";
    return show();
  };
  lexical.addEventListener("change", () => request.value.trim() && rank());
  request.value = lastAsked()?.request ?? "";
  lexical.checked = lastAsked()?.lexical ?? false;
  await show();
  const controls = [
    h("div", "search", request),
    h("button", "primary", "Rank"),
    h("label", "check", lexical, "By words only"),
  ];
  const lead = "See which skills the router offers for it, and why. What you try here is not recorded.";
  return {
    title: "Try a request",
    content: [heading("Try a request", lead), form({ class: "toolbar ask" }, rank, controls), results.element],
    renew: () => show().then(() => true),
  };
}
