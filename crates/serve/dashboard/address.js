// Addresses, as `#/PAGE/ID?QUERY`. Data can only ever be an encoded part of one, so no link leaves the dashboard.

/** @import { Child, Query, Scope } from "./types.js" */

import { queryString } from "./api.js";
import { h } from "./dom.js";

/** @param {string[]} parts @param {Query} query */
export function address(parts, query = {}) {
  return `#/${parts.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

export function currentAddress() {
  const [, page = "", id = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, id: decoded(id), query: new URLSearchParams(query) };
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** Loads the present page anew, and says what has happened. @param {string} [news] */
export function refresh(news) {
  dispatchEvent(new CustomEvent("refresh", { detail: news }));
}

/** Has the server look at everything again, whatever it has kept. */
export function refreshButton() {
  const click = () => dispatchEvent(new CustomEvent("recheck"));
  return h("button", { type: "button", id: "refresh", click }, "Refresh");
}

/** An id is a name, with `~` before it where that means the user's skill. @param {string} id */
export const skillLink = (id) => h("a", { class: "name", href: address(["skills", id]) }, id.replace(/^~/, ""));

/** @param {string} name @param {Scope} scope */
export const idIn = (name, scope) => (scope === "user" ? `~${name}` : name);

/** To a hypothesis, a pressure or a revision. @param {string} id @param {Child} text */
export const recordLink = (id, text = id) =>
  h("a", { class: text === id && "id", href: address(["evolution", id]) }, text);
