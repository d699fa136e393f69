// The small parts that every page is made of.

/** @import { Controls } from "./changes.js" */
/** @import { Attributes, Child, Tone } from "./types.js" */

import { hintFor, messageFor } from "./advice.js";
import { Refusal } from "./api.js";
import { append, fill, h } from "./dom.js";
import { capital, label, whole } from "./format.js";

/** @type {Record<Tone, string[]>} */
const WORDS_BY_TONE = {
  good: ["allow", "passed", "won", "promoted", "promote"],
  info: ["audit", "live", "running", "start", "low"],
  warn: ["prompt", "consent", "undecided", "missing", "medium", "insufficient", "inconclusive"],
  bad: ["deny", "failed", "breached", "broken_split", "rolled_back", "roll_back", "high", "critical"],
  plain: [],
};

/** @param {Tone} tone @param {Child} text */
export const badge = (tone, text) => h("span", `badge ${tone}`, text);

/** A status, a severity or a decision, in its colour. @param {string} word */
export function verdict(word) {
  const tone = Object.entries(WORDS_BY_TONE).find(([, words]) => words.includes(word))?.[0] ?? "plain";
  return h("span", `badge ${tone}`, label(word));
}

/** @param {Child} text */
export const code = (text) => h("code", "", text);

/** @param {Child[]} text */
export const muted = (...text) => h("span", "muted", text);

/** A sentence as the terminal has it, with commands between backticks. @param {string} text */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? code(part) : part));
}

/** The same, to stand alone. @param {string} text */
export function sentence(text) {
  const whole = /[.!?…]$/.test(text) ? text : `${text}.`;
  // A name, a path or a URL must stay as it is typed.
  return prose(/^\w+[-/:._]\S/.test(whole) ? whole : capital(whole));
}

/** @param {Child[]} items @param {string} between @returns {Child[]} */
export const joined = (items, between = ", ") => items.filter(Boolean).map((item, at) => [at > 0 && between, item]);

/** @param {Child} text @param {(event: Event) => unknown} click @param {Attributes} attributes */
export const button = (text, click, attributes = {}) => h("button", { type: "button", click, ...attributes }, text);

/** @param {Child} title @param {Child} lead @param {Child} actions */
export function heading(title, lead, actions = null) {
  const text = h("div", "", h("h1", { tabindex: -1 }, title), lead && h("p", "lead", lead));
  return h("div", "heading", text, actions && h("div", "actions", actions));
}

/** @param {Child} title @param {Child} aside @param {Child[]} body */
export function section(title, aside, ...body) {
  return h("section", "", h("div", "section-head", h("h2", "", title), aside), body);
}

/** @param {Child[]} body */
export const card = (...body) => h("div", "card", body);

/** @param {Tone} tone @param {Child[]} text */
export const notice = (tone, ...text) => h("div", `notice ${tone}`, text);

/**
 * What is missing, and what to type to get it.
 * @param {string} title @param {string} text @param {string[]} commands
 */
export function empty(title, text, ...commands) {
  const typed = commands.length > 0 && h("pre", "commands", commands.join("\n"));
  return h("div", "card empty", h("p", "title", title), h("p", "muted", prose(text)), typed);
}

/** @param {unknown} error @param {Controls} [controls] Those at hand. */
export function failure(error, controls) {
  const hint = error instanceof Refusal && hintFor(error.hint ?? "", controls);
  const message = messageFor(error instanceof Error ? error.message : String(error), controls);
  const lines = [h("p", "title", sentence(message)), hint && h("p", "", sentence(hint))];
  return h("div", { class: "notice bad", role: "alert" }, lines);
}

/** Leaves out those with no value. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  return h(
    "dl",
    "facts",
    known.map(([term, value]) => h("div", "", h("dt", "", term), h("dd", "", value))),
  );
}

/** @param {string} title @param {Child} value @param {Child} note */
export function figure(title, value, note) {
  return h("div", "figure", h("div", "muted", title), h("div", "value", value), h("div", "small muted", note));
}

/** A bar beside a number that says the same. @param {number} share @param {string} kind */
export function bar(share, kind = "") {
  const filled = h("span", kind);
  filled.style.width = `${Math.max(0, Math.min(1, share)) * 100}%`;
  return h("span", { class: "bar", "aria-hidden": "true" }, filled);
}

/** @param {string} title @param {HTMLElement} control @param {Child} help */
export function field(title, control, help = null) {
  return h("div", "field", h("label", "", h("span", "", title), control), help && h("p", "small muted", help));
}

/** @param {[string, string][]} options Each value and its text. @param {Attributes} attributes */
export function select(options, attributes = {}) {
  return h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value }, text)),
  );
}

/** @param {Attributes} attributes @param {() => unknown} act @param {Child[]} body */
export function form(attributes, act, ...body) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    act();
  };
  return h("form", { ...attributes, submit }, body);
}

/**
 * Puts `items` into `parent` a batch at a time, and returns the button that adds the next.
 * @template T
 * @param {Element} parent @param {T[]} items @param {(item: T) => HTMLElement} draw @param {number} batch
 */
export function inBatches(parent, items, draw, batch) {
  let shown = 0;
  const add = (/** @type {number} */ amount) => {
    const added = items.slice(shown, shown + amount).map(draw);
    shown += added.length;
    append(parent, added);
    fill(more, `Show more (${whole(items.length - shown)} left)`);
    more.hidden = shown === items.length;
    return added[0];
  };
  // Whoever asks for more wants a lot, and goes on reading where the list had ended.
  const more = button("", () => land(add(Math.max(batch, 200))), { class: "more" });
  add(batch);
  return more;
}

/** Moves the focus to something that is read, and not operated. @param {HTMLElement | undefined} element */
export function land(element) {
  element?.setAttribute("tabindex", "-1");
  element?.focus();
}

/**
 * A button for slow work. It keeps the focus meanwhile, which a disabled one would lose.
 * @param {string} text @param {string} meanwhile @param {Element} trouble Shows an error.
 * @param {() => Promise<unknown>} work @param {Attributes} attributes
 */
export function slowButton(text, meanwhile, trouble, work, attributes = {}) {
  const run = async () => {
    if (own.ariaDisabled) return;
    own.ariaDisabled = "true";
    fill(own, meanwhile);
    fill(trouble);
    await work().catch((error) => fill(trouble, failure(error)));
    own.ariaDisabled = null;
    fill(own, text);
  };
  const own = button(text, run, attributes);
  return own;
}

/** A part of a page that is drawn again and again. It stays as the reader has left it while its text is the same. */
export function keptPart(attributes = {}) {
  const element = h("div", attributes);
  /** @type {string | null} */
  let text = null;
  const show = (/** @type {Child[]} */ ...content) => {
    const drawn = h("div", "", content);
    if (drawn.textContent === text) return;
    text = drawn.textContent;
    fill(element, [...drawn.childNodes]);
  };
  return { element, show };
}
