// Starts the dashboard: who is looking, the keys that work everywhere, and what has just happened.

/** @import { Session } from "./types.js" */

import { address } from "./address.js";
import { access, forgetToken, get, hasToken, keepToken } from "./api.js";
import { fill, h, landmark } from "./dom.js";
import { follow } from "./follow.js";
import { moment } from "./format.js";
import { errorPage, followed, leave, navigate, placeFocus, present } from "./router.js";
import { signInPage, tokenIn } from "./sign-in.js";
import { badge, button, sentence } from "./widgets.js";

const NEWS_MILLISECONDS = 8000;

/** @type {Session | null} */
let session = null;
let newsTimer = 0;

/** @param {string} text */
function announce(text) {
  fill(landmark("news"), h("p", "", sentence(text)));
  clearTimeout(newsTimer);
  newsTimer = setTimeout(() => fill(landmark("news")), NEWS_MILLISECONDS);
}

/** @param {Session} viewer */
function drawViewer({ mode, name, role, project, version }) {
  const signOut = () => {
    forgetToken();
    start();
  };
  fill(
    landmark("viewer"),
    h("span", { class: "project", title: `${project}, in Skillhold ${version}` }, project),
    mode === "team" && badge("plain", hasToken() ? `${name} · ${role}` : role),
    hasToken() && button("Sign out", signOut, { class: "quiet" }),
  );
}

function askForToken() {
  const wasRefused = hasToken();
  session = null;
  leave();
  forgetToken();
  fill(landmark("pages"));
  fill(landmark("viewer"));
  present(
    signInPage(wasRefused, (token) => {
      keepToken(token);
      start();
    }),
  );
  placeFocus("token");
}

/** Asks even with no token, since a team's server is open until it has one. */
async function start() {
  const token = tokenIn(location.hash);
  if (token) {
    keepToken(token);
    history.replaceState(null, "", address([]));
  }
  const signal = leave();
  try {
    const viewer = /** @type {Session} */ (await get("view/session", {}, signal));
    session = viewer;
    drawViewer(viewer);
    await navigate(viewer, "again");
  } catch (error) {
    if (!signal.aborted) present(errorPage(error));
  }
}

/** @param {KeyboardEvent} event */
async function searchOnSlash(event) {
  const isTyping = event.target instanceof Element && event.target.matches("textarea, input:not([type=checkbox])");
  const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
  if (event.key !== "/" || !isPlain || isTyping || !session || document.querySelector("dialog")) return;
  event.preventDefault();
  if (!document.getElementById("search")) {
    history.pushState(null, "", address(["skills"]));
    await navigate(session, "again");
  }
  placeFocus("search");
}

access.addEventListener("unauthorized", askForToken);
addEventListener("keydown", searchOnSlash);
addEventListener("hashchange", () => (session && !tokenIn(location.hash) ? navigate(session, "moved") : start()));
addEventListener("refresh", async (event) => {
  await (session ? navigate(session, "again") : start());
  if (event instanceof CustomEvent && event.detail) announce(event.detail);
});
addEventListener("recheck", async () => {
  if (session && (await navigate(session, "fresh"))) announce(`Checked at ${moment(new Date().toISOString())}`);
});
// Followed as a link, it would replace the address of the page.
landmark("skip").addEventListener("click", (event) => {
  event.preventDefault();
  placeFocus();
});
start();
follow(
  followed,
  async () => session && navigate(session, "changed"),
  () => announce("The server does not answer, so this page may be out of date"),
);
