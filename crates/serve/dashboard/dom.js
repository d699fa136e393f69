// The only way in which anything reaches the page. A string always becomes text, and never markup.

/** @import { Attributes, Child } from "./types.js" */

/** Joiners and selectors where an emoji or a script needs them. */
const NEEDED = [
  /(?<=\p{Emoji})\uFE0F/u,
  /(?<=\p{Extended_Pictographic}(?:\uFE0F|\p{Emoji_Modifier})?)\u200D/u,
  /(?<=[^\p{ASCII}\P{L}]|[^\p{DI}\P{M}])(?:\u200C|\u200D)/u,
  /\t|\r?\n/u,
];
/** Runs of what a reader would not see, or what would reorder the text around it. */
const UNSEEN = new RegExp(
  `((?:(?!${NEEDED.map((one) => one.source).join("|")})[\\p{Cc}\\p{DI}\\p{Zl}\\p{Zp}])+)`,
  "gu",
);
/** Past this, a file of such characters would stall the page with elements. */
const MOST_MARKED_PARTS = 2000;

/** @param {string} run */
function spelled(run) {
  const code = (/** @type {string} */ one) => one.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return Array.from(run, (one) => `‹U+${code(one)}›`).join("");
}

/** For places that can hold no element. @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, spelled);
}

/** @param {Element} parent @param {string} text */
function appendText(parent, text) {
  const parts = text.split(UNSEEN);
  if (parts.length > MOST_MARKED_PARTS || parent instanceof SVGElement || parent instanceof HTMLOptionElement) {
    parent.append(visible(text));
  } else {
    parent.append(...parts.map((part, at) => (at % 2 ? h("span", "unseen", spelled(part)) : part)));
  }
}

/** @param {Element} parent @param {Child} child */
export function append(parent, child) {
  if (Array.isArray(child)) for (const one of child) append(parent, one);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) appendText(parent, String(child));
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, children);
}

/**
 * @template {Element} E
 * @param {E} element @param {string | Attributes} attributes @param {Child[]} children
 */
function furnished(element, attributes, children) {
  const all = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, visible(String(value)));
  }
  append(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class, and a function listens to the event of its name.
 * @param {Child[]} children
 */
export function h(tag, attributes = "", ...children) {
  return furnished(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {string | Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = "", ...children) {
  return furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** An element of index.html. @param {string} id */
export function landmark(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}
