// A risk chain as a picture, and as a list. A line is drawn only where a catalogue states a link.

/** @import { Chain, Child, Finding, Layer } from "./types.js" */

import { ACROSS, DOWN, picture } from "./chain-picture.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { code, joined } from "./widgets.js";

/** @typedef {(id: string) => string[]} Onward */

/** CWE gives many long names a short one, in brackets and quotes. @param {string} name */
const shortName = (name) => /\('(.+)'\)$/.exec(name)?.[1] ?? name;

/**
 * At most `room` of what `parents` lead to. Each parent gets one first, so that none looks like a dead end.
 * What leads on is preferred, and then what most of them share.
 * @param {string[]} parents @param {Onward} onward @param {number} room
 */
function chosen(parents, onward, room) {
  const reached = parents.flatMap(onward);
  const shared = (/** @type {string} */ id) => reached.filter((one) => one === id).length;
  const leadsOn = (/** @type {string} */ id) => Number(onward(id).length > 0);
  const best = [...new Set(reached)].sort((a, b) => leadsOn(b) - leadsOn(a) || shared(b) - shared(a));
  const firsts = parents.flatMap((parent) => best.find((id) => onward(parent).includes(id)) ?? []);
  const kept = [...new Set([...firsts, ...best])].slice(0, room);
  // In the order of their parents, fewer lines cross.
  return [...new Set(reached)].filter((id) => kept.includes(id));
}

/**
 * @param {string} cwe @param {Finding[]} findings @param {Chain} chain @param {Onward} onward @param {number} room
 * @returns {Layer[]}
 */
function layersOf(cwe, findings, { names }, onward, room) {
  const box = (/** @type {string} */ id) => ({ id, title: id, text: shortName(names[id] ?? ""), next: onward(id) });
  const found = findings.slice(0, room).map(({ rule, flaw, file, line }, at) => {
    return { id: `finding ${at}`, title: flaw ?? rule, text: line ? `${file}:${line}` : file, next: [cwe] };
  });
  const layers = [
    { title: "Finding", boxes: found, all: findings.length },
    { title: "Weakness · CWE", boxes: [box(cwe)], all: 1 },
  ];
  let [drawn, all] = [[cwe], [cwe]];
  for (const title of ["Attack pattern · CAPEC", "Technique · ATT&CK", "Defence"]) {
    [drawn, all] = [chosen(drawn, onward, room), [...new Set(all.flatMap(onward))]];
    layers.push({ title, boxes: drawn.map(box), all: all.length });
  }
  return layers;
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
  const layers = (/** @type {number} */ room) => layersOf(cwe, findings, chain, onward, room);
  const [, , patterns = 0, techniques = 0, defences = 0] = layers(0).map(({ all }) => all);
  const attacks = `${count(patterns, "attack pattern")}, ${count(techniques, "technique")}`;
  const description = `${cwe} leads to ${attacks} and ${count(defences, "defence")}.`;
  const stops = defences === 0 && " Most chains stop early, where the catalogues state no further link.";
  // The style sheet shows the one that fits the window.
  const pictures = [ACROSS, DOWN].map((layout) => picture(layers(layout.room), layout, description));
  return [
    h("figure", "", pictures, h("figcaption", "small muted", description, stops)),
    h("details", "", h("summary", "", "The whole chain as a list"), outline(cwe, chain, onward)),
  ];
}
