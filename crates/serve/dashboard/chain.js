// A risk chain as a picture, and as a list. A line is drawn only where a catalogue states a link.

/** @import { Chain, Child, Finding } from "./types.js" */

import { h, svg } from "./dom.js";
import { count } from "./format.js";
import { code, joined } from "./widgets.js";

/** @typedef {{ id: string, title: string, text: string }} Box */
/** @typedef {{ boxes: Box[], hidden: number }} Column */
/** @typedef {(id: string) => string[]} Onward */

const TITLES = ["Finding", "Weakness · CWE", "Attack pattern · CAPEC", "Technique · ATT&CK", "Defence"];
const BOX = { width: 184, height: 62, across: 232, down: 72, top: 30 };
const MOST_ROWS = 5;
const LINE_LENGTH = 26;

/** CWE gives many long names a short one, in brackets and quotes. @param {string} name */
const shortName = (name) => /\('(.+)'\)$/.exec(name)?.[1] ?? name;

/** At most two lines, since SVG does not wrap. @param {string} text */
function wrapped(text) {
  const lines = text.match(new RegExp(`\\S.{0,${LINE_LENGTH - 1}}(?=\\s|$)|\\S{${LINE_LENGTH}}`, "gu")) ?? [];
  return lines.length > 2 ? [lines[0], `${lines[1]}…`] : lines;
}

/**
 * Each column has what the boxes before it lead to. What leads on, and then what most of them share, comes first.
 * @param {string} cwe @param {Finding[]} findings @param {Chain} chain @param {Onward} onward @returns {Column[]}
 */
function columnsOf(cwe, findings, { names }, onward) {
  const box = (/** @type {string} */ id) => ({ id, title: id, text: shortName(names[id] ?? "") });
  const found = findings.slice(0, MOST_ROWS).map(({ rule, file, line }, at) => {
    return { id: `finding ${at}`, title: rule, text: line ? `${file}:${line}` : file };
  });
  const columns = [
    { boxes: found, hidden: findings.length - found.length },
    { boxes: [box(cwe)], hidden: 0 },
  ];
  let [drawn, all] = [[cwe], [cwe]];
  while (columns.length < TITLES.length) {
    const reached = drawn.flatMap(onward);
    const weight = (/** @type {string} */ id) =>
      (onward(id).length ? 1000 : 0) + reached.filter((one) => one === id).length;
    const chosen = new Set([...new Set(reached)].sort((a, b) => weight(b) - weight(a)).slice(0, MOST_ROWS));
    // In the order of their parents, fewer lines cross.
    drawn = [...new Set(reached)].filter((id) => chosen.has(id));
    all = [...new Set(all.flatMap(onward))];
    columns.push({ boxes: drawn.map(box), hidden: all.length - drawn.length });
  }
  return columns;
}

/** @param {Column[]} columns @param {Onward} onward @param {string} description */
function picture(columns, onward, description) {
  const rows = Math.max(...columns.map(({ boxes }) => boxes.length));
  const placed = columns.flatMap(({ boxes }, column) =>
    boxes.map((box, row) => ({
      ...box,
      column,
      x: column * BOX.across,
      y: BOX.top + (row + (rows - boxes.length) / 2) * BOX.down,
    })),
  );
  const lines = placed.flatMap((from) =>
    placed
      .filter((to) => to.column === from.column + 1 && (from.column === 0 || onward(from.id).includes(to.id)))
      .map((to) => {
        const [x, y, endY] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
        const d = `M${x} ${y}C${(x + to.x) / 2} ${y} ${(x + to.x) / 2} ${endY} ${to.x} ${endY}`;
        return svg("path", { d, "data-from": from.id, "data-to": to.id });
      }),
  );
  const light = (/** @type {string | null} */ id) => {
    for (const line of lines) line.classList.toggle("lit", line.dataset.from === id || line.dataset.to === id);
  };
  const boxes = placed.map(({ id, title, text, column, x, y }) =>
    svg(
      "g",
      {
        class: `box column-${column}`,
        transform: `translate(${x} ${y})`,
        pointerenter: () => light(id),
        pointerleave: () => light(null),
      },
      svg("title", "", `${title} ${text}`),
      svg("rect", { width: BOX.width, height: BOX.height, rx: 8 }),
      svg("text", { class: "id", x: 10, y: 19 }, title),
      wrapped(text).map((line, at) => svg("text", { x: 10, y: 36 + at * 15 }, line)),
    ),
  );
  const bottom = BOX.top + rows * BOX.down;
  const captions = columns.map(({ boxes: own, hidden }, column) => {
    const x = column * BOX.across;
    return [
      svg("text", { class: "caption", x, y: 14 }, TITLES[column]),
      hidden > 0 && svg("text", { class: "caption", x, y: bottom + 8 }, `and ${hidden} more`),
      own.length === 0 && svg("text", { class: "caption none", x, y: (BOX.top + bottom) / 2 }, "None is linked"),
    ];
  });
  const viewBox = `-1 0 ${(columns.length - 1) * BOX.across + BOX.width + 2} ${bottom + 14}`;
  return svg("svg", { class: "chain", viewBox, role: "img", "aria-label": description }, lines, boxes, captions);
}

/**
 * Every link, also those for which the picture has no room.
 * @param {string} cwe @param {Chain} chain @param {Onward} onward
 */
function outline(cwe, { names }, onward) {
  const named = (/** @type {string} */ id) => [code(id), " ", names[id]];
  /** @type {(id: string, depth: number) => Child} */
  const branch = (id, depth) => {
    const next = onward(id);
    if (depth === 2) return h("li", "", named(id), h("p", "small muted", joined(next.map(named), "; ")));
    return h(
      "li",
      "",
      named(id),
      next.length > 0 &&
        h(
          "ul",
          "",
          next.map((one) => branch(one, depth + 1)),
        ),
    );
  };
  return h("ul", "outline", branch(cwe, 0));
}

/** @param {string} cwe @param {Finding[]} findings @param {Chain} chain */
export function chainFigure(cwe, findings, chain) {
  /** @type {Map<string, string[]>} */
  const targets = new Map();
  for (const { from, to } of chain.links) targets.set(from, [...(targets.get(from) ?? []), to]);
  const onward = (/** @type {string} */ id) => targets.get(id) ?? [];
  const columns = columnsOf(cwe, findings, chain, onward);
  const [, , patterns = 0, techniques = 0, defences = 0] = columns.map(({ boxes, hidden }) => boxes.length + hidden);
  const attacks = `${count(patterns, "attack pattern")}, ${count(techniques, "technique")}`;
  const description = `${cwe} leads to ${attacks} and ${count(defences, "defence")}.`;
  const stops = defences === 0 && " Most chains stop early, since the catalogues link few patterns to a technique.";
  return [
    h(
      "figure",
      "",
      h(
        "div",
        { class: "scrolls", tabindex: 0, role: "group", "aria-label": `The chain of ${cwe}` },
        picture(columns, onward, description),
      ),
      h("figcaption", "small muted", description, stops),
    ),
    h("details", "", h("summary", "", "The whole chain as a list"), outline(cwe, chain, onward)),
  ];
}
