// Shows the page of the present address, and moves the focus with it.

/** @import { Page, Session, Visit } from "./types.js" */

import { address, currentAddress, refresh } from "./address.js";
import { Refusal } from "./api.js";
import { fill, h, landmark, visible } from "./dom.js";
import { evolutionPage } from "./evolution.js";
import { permissionsPage } from "./permissions.js";
import { recordPage } from "./record.js";
import { skillPage } from "./skill.js";
import { skillsPage } from "./skills.js";
import { tryPage } from "./try.js";
import { button, failure, heading, land } from "./widgets.js";

/** @typedef {(visit: Visit) => Promise<Page>} Loader */
/** @type {{ page: string, title: string, all: Loader, one?: Loader, isForReviewers?: boolean }[]} */
const PAGES = [
  { page: "skills", title: "Skills", all: skillsPage, one: skillPage },
  { page: "try", title: "Try", all: tryPage },
  { page: "permissions", title: "Permissions", all: permissionsPage, isForReviewers: true },
  { page: "evolution", title: "Evolution", all: evolutionPage, one: recordPage, isForReviewers: true },
];

const main = landmark("main");
let pending = new AbortController();
/** @type {{ path: string, update: Page["update"] } | null} */
let shown = null;

/** @param {Session} session @param {string} current */
function drawNavigation(session, current) {
  const open = PAGES.filter(({ isForReviewers }) => !isForReviewers || session.role === "reviewer");
  const links = open.map(({ page, title }) =>
    h("a", { id: `page-${page}`, href: address([page]), "aria-current": page === current && "page" }, title),
  );
  fill(landmark("pages"), links);
}

/** @param {string} name @param {Visit} visit */
function load(name, visit) {
  const loader = PAGES.find(({ page }) => page === name)?.[visit.id ? "one" : "all"];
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
export function present({ title, content, update }, path = "") {
  document.title = `${visible(title)} · Skillhold`;
  fill(main, content);
  main.ariaBusy = null;
  shown = { path, update };
}

/** To the control that had it if that is still there, else to the start of what is new. @param {string} id */
export function placeFocus(id = "") {
  const own = id ? document.getElementById(id) : null;
  const control = own?.matches(":disabled") ? null : own;
  if (control) control.focus();
  else land(main.querySelector("h1") ?? main);
}

/** @param {Session} session @param {boolean} isFresh Whether to ask again for what the page already has. */
export async function navigate(session, isFresh) {
  const { page, id, query } = currentAddress();
  const visit = { session, id, query, signal: leave() };
  const [path, before] = [`${page}/${id}`, shown];
  const stays = before?.path === path;
  const focused = stays ? document.activeElement?.id : "";
  drawNavigation(session, page);
  main.ariaBusy = "true";
  try {
    if (stays && before.update && !isFresh) {
      await before.update(visit);
    } else {
      const loaded = await load(page, visit);
      visit.signal.throwIfAborted();
      present(loaded, path);
    }
  } catch (error) {
    if (visit.signal.aborted) return;
    present(errorPage(error), path);
  }
  main.ariaBusy = null;
  // A page that was opened anew keeps the focus at its top, where the skip link is.
  if (before && (!stays || document.activeElement === document.body)) placeFocus(focused);
  if (!stays) scrollTo(0, 0);
}
