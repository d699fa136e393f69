// Where the reader was on each page, so that going back and reloading return there.

import { address, currentAddress } from "./address.js";
import { h } from "./dom.js";

const LIST_KEY = "skillhold-list";

/** @typedef {{ scroll: number, focus: string }} Place */

/** The place that a link is about to lead back to. @type {Place | null} */
let awaited = null;

function remember() {
  // While another page loads, the address is already that one's.
  if (document.querySelector("main[aria-busy]")) return;
  const place = { scroll: scrollY, focus: document.activeElement?.id ?? "" };
  history.replaceState({ ...history.state, place }, "");
  const { page, id } = currentAddress();
  if (page === "skills" && !id) sessionStorage.setItem(LIST_KEY, JSON.stringify({ hash: location.hash, place }));
}

/** Where the reader has last left the present entry of the history. @returns {Place | undefined} */
export function takePlace() {
  const place = awaited ?? history.state?.place;
  awaited = null;
  return place;
}

/** Leads to the list of skills as the reader has left it. */
export function listLink() {
  const { hash = address(["skills"]), place = null } = JSON.parse(sessionStorage.getItem(LIST_KEY) ?? "{}");
  const click = () => {
    awaited = place;
  };
  return h("a", { class: "up", href: hash, click }, "All skills");
}

history.scrollRestoration = "manual";
for (const event of ["click", "scrollend", "beforeunload"]) addEventListener(event, remember, { capture: true });
