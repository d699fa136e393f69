// The page for a visitor whom the server does not know.

/** @import { Page } from "./types.js" */

import { h } from "./dom.js";
import { card, field, form, heading, notice, prose } from "./widgets.js";

/** The token in a link that `ui` printed, or in its fragment. @param {string} link */
export function tokenIn(link) {
  return /#token=([^&\s]+)/.exec(link)?.[1];
}

/** @param {boolean} wasRefused @param {(token: string) => unknown} use @returns {Page} */
export function signInPage(wasRefused, use) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const submit = () => use(tokenIn(input.value) ?? input.value.trim());
  const refused =
    "The server does not know that token. It may have been revoked, or be that of an earlier `skillhold ui`.";
  const body = card(
    heading("Sign in", "This dashboard needs a token, which it keeps in this tab."),
    wasRefused && h("div", { role: "alert" }, notice("bad", prose(refused))),
    form({}, submit, field("Token", input), h("button", "primary", "Sign in")),
    h("h2", "", "Where to get one"),
    h("p", "muted", prose("On your own machine, open or paste the link that `skillhold ui` printed.")),
    h(
      "p",
      "muted",
      prose("For a team's server, whoever runs it makes one with `skillhold token add NAME --role consumer`."),
    ),
  );
  return { title: "Sign in", content: h("div", "sign-in", body) };
}
