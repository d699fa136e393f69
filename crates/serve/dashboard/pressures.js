// Pressures: where the catalog fails people, and the evidence for that.

/** @import { Pressure, Visit } from "./types.js" */

import { recordLink, skillLink } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { count, label, percent } from "./format.js";
import { badge, bar, empty, inBatches, joined, prose } from "./widgets.js";

const BATCH = 20;

/** @param {Pressure} pressure */
export function pressureCard({ id, class: kind, summary, skills, requests, consumers, share, evidence, examples }) {
  const quotes = examples.map((example) => h("li", "", example));
  return h(
    "article",
    "card pressure",
    h("div", "spread", badge(kind === "natural_usage" ? "good" : "warn", label(kind)), recordLink(id)),
    h("h2", "", prose(summary.replace(/ \([\d,]+ requests\)$/, ""))),
    h(
      "p",
      "small muted",
      `${count(requests, "distinct request")} from ${count(consumers, "consumer")}, ${percent(share)} of all`,
    ),
    bar(share),
    quotes.length > 0 && h("ul", { class: "quotes", "aria-label": "Requests" }, quotes),
    h(
      "p",
      "small muted",
      skills.length > 0 && ["About ", joined(skills.map(skillLink)), ". "],
      "Evidence: ",
      joined(evidence.map((event) => h("span", "together", event.replace(/^\w+:/, "")))),
    ),
  );
}

/** @param {Visit} visit */
export async function pressureList({ signal }) {
  /** @type {{ pressures: Pressure[] }} */
  const { pressures } = await get("api/v1/evolution/pressures", {}, signal);
  const text =
    "One takes three distinct requests that went the same way. Agents report how a skill did, and so can you.";
  if (pressures.length === 0)
    return empty("No usage patterns", text, "skillhold connect", "skillhold feedback success");
  // What works as it should calls for nothing, so it comes last.
  const isFine = (/** @type {Pressure} */ one) => Number(one.class === "natural_usage");
  const list = h("div", "pairs");
  return [
    list,
    inBatches(
      list,
      pressures.toSorted((a, b) => isFine(a) - isFine(b)),
      pressureCard,
      BATCH,
    ),
  ];
}
