// The services advise in the terminal's terms. On a page a flag is a control, or is of no use.

/** @import { Controls } from "./changes.js" */

/** A flag with no command to type it in, as in `--replace`, `-s NAME` or `add --as NAME`. */
const FLAG = /(?<!\S)`(?:add )?(--?[a-z][a-z-]*)[^`]*`/g;
const BEFORE_CLAUSE = /(?=; |, or |, which `-|, and with `-)/;

/** @param {string} text */
export const flagsIn = (text) => Array.from(text.matchAll(FLAG), ([, flag = ""]) => flag);

/** Names the control of each flag, and leaves out a clause whose flag has none. @param {string} hint @param {Controls} controls */
export function hintFor(hint, controls = {}) {
  return hint
    .split(BEFORE_CLAUSE)
    .filter((clause) => flagsIn(clause).every((flag) => controls[flag]))
    .join("")
    .replace(FLAG, (_, flag) => `“${controls[flag]}”`)
    .replace(/^[;,] (or )?/, "")
    .replace("run the command again with", "use");
}

/** The same for a text whose first clause says what has happened, and so stays. @param {string} text @param {Controls} controls */
export function messageFor(text, controls = {}) {
  const [first = "", ...rest] = text.split(BEFORE_CLAUSE);
  const named = first.replace(FLAG, (whole, flag) => (controls[flag] ? `“${controls[flag]}”` : whole));
  return named + hintFor(`.${rest.join("")}`, controls).slice(1);
}
