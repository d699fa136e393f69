// Shows the page of the present address, and moves the focus with it.

/** @import { Page, Stamps, Session, Visit } from "./types.js" */

import { address, currentAddress, refresh } from "./address.js";
import { Refusal } from "./api.js";
import { discoverPage } from "./discover.js";
import { fill, h, landmark, visible } from "./dom.js";
import { evolutionPage } from "./evolution.js";
import { overviewPage } from "./overview.js";
import { permissionsPage } from "./permissions.js";
import { takePlace } from "./place.js";
import { recordPage } from "./record.js";
import { skillPage } from "./skill.js";
import { skillsPage } from "./skills.js";
import { tryPage } from "./try.js";
import { button, failure, heading, land } from "./widgets.js";

/** @typedef {(visit: Visit) => Promise<Page>} Loader */
/** @typedef {{ all: Loader, one?: Loader, isForReviewers?: boolean, isLocal?: boolean, follows?: keyof Stamps }} Pages */
/** @type {({ page: string, title: string } & Pages)[]} */
const PAGES = [
  { page: "overview", title: "Overview", all: overviewPage, isForReviewers: true, follows: "state" },
  { page: "skills", title: "Skills", all: skillsPage, one: skillPage, follows: "state" },
  { page: "discover", title: "Discover", all: discoverPage, isLocal: true },
  { page: "try", title: "Try", all: tryPage, follows: "state" },
  { page: "permissions", title: "Permissions", all: permissionsPage, isForReviewers: true, follows: "state" },
  {
    page: "evolution",
    title: "Evolution",
    all: evolutionPage,
    one: recordPage,
    isForReviewers: true,
    follows: "usage",
  },
];

const main = landmark("main");
let pending = new AbortController();
/** @type {{ path: string, text: string | null } & Pick<Page, "update" | "renew"> | null} */
let shown = null;

/** @param {Session} session */
const pagesOn = (session) => PAGES.filter(({ isLocal }) => !isLocal || session.mode === "local");

/** @param {Session} session */
const pagesFor = (session) =>
  pagesOn(session).filter(({ isForReviewers }) => !isForReviewers || session.role === "reviewer");

/** What the page on the screen rests on, if it is one that follows changes. */
export const followed = () => PAGES.find(({ page }) => shown?.path.startsWith(`${page}/`))?.follows;

/** @param {Session} session @param {string} current */
function drawNavigation(session, current) {
  const links = pagesFor(session).map(({ page, title }) =>
    h("a", { id: `page-${page}`, href: address([page]), "aria-current": page === current && "page" }, title),
  );
  fill(landmark("pages"), links);
}

/** @param {string} name @param {Visit} visit */
function load(name, visit) {
  const loader = pagesOn(visit.session).find(({ page }) => page === name)?.[visit.id ? "one" : "all"];
  if (!loader) throw new Refusal({ code: "not_found", message: "there is no such page", hint: "choose one above" });
  return loader(visit);
}

/** @param {unknown} error @returns {Page} */
export function errorPage(error) {
  const again = button("Try again", () => refresh());
  return { title: "This cannot be shown", content: [heading("This cannot be shown", null), failure(error), again] };
}

/** Drops whatever is still loading, so that it cannot replace what comes next. */
export function leave() {
  pending.abort();
  pending = new AbortController();
  return pending.signal;
}

/** @param {Page} page @param {string} path */
export function present({ title, content, update, renew }, path = "") {
  document.title = `${visible(title)} · Skillhold`;
  fill(main, content);
  main.ariaBusy = null;
  shown = { path, update, renew, text: main.textContent };
}

/** Presents a page that has been loaded unasked, unless it is as it was. @param {Page} page @param {string} path */
function swapIn(page, path) {
  const next = h("div", "", page.content);
  if (next.textContent === shown?.text) return;
  const summaries = (/** @type {string} */ details) => [...main.querySelectorAll(`${details} > summary`)];
  const [scroll, opened] = [scrollY, summaries("details[open]").map((one) => one.textContent)];
  present({ ...page, content: [...next.childNodes] }, path);
  for (const summary of summaries("details").filter((one) => opened.includes(one.textContent))) {
    summary.parentElement?.setAttribute("open", "");
  }
  scrollTo(0, scroll);
}

/** To the control that had it if that is still there, else to the start of what is new. @param {string} id */
export function placeFocus(id = "", preventScroll = false) {
  const own = id ? document.getElementById(id) : null;
  const control = own?.matches(":disabled") ? null : own;
  if (control) control.focus({ preventScroll });
  else if (!preventScroll) land(main.querySelector("h1") ?? main);
}

/**
 * Returns whether the page could be shown.
 * @param {Session} session
 * @param {"moved" | "again" | "fresh" | "changed"} why The address has changed; the page is wanted anew; the same, with
 * nothing that the server has kept; or the server has changed, and the reader has asked for nothing.
 */
export async function navigate(session, why) {
  const { page: typed, id, query } = currentAddress();
  const page = typed || (pagesFor(session)[0]?.page ?? "");
  const [path, before] = [`${page}/${id}`, shown];
  const stays = before?.path === path;
  const isQuiet = why === "changed";
  const visit = { session, id, query, signal: isQuiet ? pending.signal : leave(), isFresh: why === "fresh" };
  const place = why === "moved" || !stays ? takePlace() : undefined;
  let focused = stays ? document.activeElement?.id : "";
  let isShown = true;
  if (!isQuiet) {
    drawNavigation(session, page);
    main.ariaBusy = "true";
  }
  try {
    if (stays && before.update && why === "moved") {
      await before.update(visit);
    } else if (!(stays && (await before.renew?.(visit)))) {
      const loaded = await load(page, visit);
      visit.signal.throwIfAborted();
      focused = isQuiet ? document.activeElement?.id : focused;
      (isQuiet ? swapIn : present)(loaded, path);
    }
  } catch (error) {
    if (visit.signal.aborted) return false;
    present(errorPage(error), path);
    isShown = false;
  }
  if (!isQuiet) main.ariaBusy = null;
  // A page that was opened anew keeps the focus at its top, where the skip link is.
  if (before && (!stays || document.activeElement === document.body)) {
    placeFocus(place?.focus || focused, isQuiet || Boolean(place?.scroll));
  }
  if (place || !stays) scrollTo(0, place?.scroll ?? 0);
  return isShown;
}
