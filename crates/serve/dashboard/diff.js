// What a revision adds to its parent, and takes from it.

/** @import { Diff, Entry } from "./types.js" */

import { h } from "./dom.js";
import { short, whole } from "./format.js";
import { inBatches } from "./widgets.js";

/** @typedef {{ entry: Entry, isAdded: boolean }} Line */

const FIRST_INTENTS = 6;

/** What it says of its skill, in the terminal's words. @param {Entry} entry */
function predicate(entry) {
  switch (entry.kind) {
    case "intent":
      return `is for “${entry.text}”`;
    case "keyword":
      return `has the keyword “${entry.text}”`;
    case "description":
      return `is described as “${entry.text}”`;
    case "handicap":
      return `Taught skills lose ${(entry.hundredths / 100).toFixed(2)} of score`;
    case "alias":
      return `is also named ${entry.name}`;
    case "merge":
      return `is merged into ${entry.into}`;
    case "place":
      return entry.routed ? "moves behind the router" : "moves into its hosts' folders";
    case "companion":
      return `is offered with ${entry.with}`;
    case "version":
      return `goes from ${short(entry.from.digest)} to ${short(entry.to.digest)} of ${entry.to.source}`;
    case "escalation":
      return `${entry.skill ? "has its author asked" : "Someone is asked"}: ${entry.need}`;
  }
}

/** @param {Line} line */
function diffLine({ entry, isAdded }) {
  const mark = h(
    "span",
    { class: "mark", role: "img", "aria-label": isAdded ? "Added:" : "Removed:" },
    isAdded ? "+" : "−",
  );
  const skill = "skill" in entry && entry.skill && [h("strong", "", entry.skill), " "];
  return h("li", isAdded ? "added" : "removed", mark, h("span", "", skill, predicate(entry)));
}

/** @param {Diff} diff */
export function tally({ added, removed }) {
  return h("span", "small muted", `${whole(added.length)} added, ${whole(removed.length)} removed`);
}

/** One of each skill in turn, so that the first few tell of more than one skill. @param {Line[]} lines */
function inTurns(lines) {
  const seen = new Map();
  const turned = lines.map((line) => {
    const key = `${line.isAdded} ${"skill" in line.entry && line.entry.skill}`;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return { line, turn: seen.get(key) };
  });
  return turned.sort((a, b) => a.turn - b.turn).map(({ line }) => line);
}

/** Only intents are ever folded away, since there can be thousands. @param {Diff} diff */
export function diffList({ added, removed }) {
  const lines = [
    ...added.map((entry) => ({ entry, isAdded: true })),
    ...removed.map((entry) => ({ entry, isAdded: false })),
  ];
  if (lines.length === 0) return h("p", "muted", "It changes nothing.");
  const [intents, others] = [
    lines.filter(({ entry }) => entry.kind === "intent"),
    lines.filter(({ entry }) => entry.kind !== "intent"),
  ];
  const first = new Set(inTurns(intents).slice(0, FIRST_INTENTS));
  const ordered = [
    ...others,
    ...intents.filter((line) => first.has(line)),
    ...intents.filter((line) => !first.has(line)),
  ];
  const list = h("ul", { class: "diff", "aria-label": "Changes" });
  return h("div", "", list, inBatches(list, ordered, diffLine, others.length + FIRST_INTENTS));
}
