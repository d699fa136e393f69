// Signing in, and the ways in which a change must not get through.

import assert from "node:assert/strict";
import { button, shows } from "./chromium.mjs";

/** A consumer's token and a reviewer's. */
export const tokens = (lab) =>
  ["consumer", "reviewer"].map((role) => lab.json(`token add ${role}-1 --role ${role}`).token);

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await button(page, "Sign in").click();
}

export const ownersToken = (server) => server.link.split("#token=")[1];

/** Posts as a page of `origin` would. */
export async function send(server, route, body, token, origin = server.origin) {
  const headers = { Origin: origin, ...(token && { Authorization: `Bearer ${token}` }) };
  const answer = await fetch(`${server.origin}/${route}`, { method: "POST", headers, body: JSON.stringify(body) });
  return { ...(await answer.json()), status: answer.status };
}

/** Clicks `control`, and returns the request that the server has asked approval for, with that approval in it. */
export async function awaitingApproval(page, control) {
  const [answer] = await Promise.all([page.waitForResponse((one) => one.status() === 409), control.click()]);
  await button(page.getByRole("dialog"), "Approve").waitFor();
  const body = { ...answer.request().postDataJSON(), approve: [(await answer.json()).approval.digest] };
  return { route: new URL(answer.url()).pathname.slice(1), body };
}

/** Sends an approved request with its approval, its token or its origin wrong. `other` is a consumer's token. */
export async function assertGuarded(server, { route, body }, token, other) {
  const refusals = {
    unapproved: await send(server, route, { ...body, approve: [] }, token),
    misapproved: await send(server, route, { ...body, approve: ["0".repeat(64)] }, token),
    anonymous: await send(server, route, body),
    foreign: await send(server, route, body, token, "https://elsewhere.example"),
  };
  assert.deepEqual(
    Object.entries(refusals).map(([how, { status, error }]) => `${how} ${status} ${error?.code}`),
    ["unapproved 409 not_approved", "misapproved 409 stale_plan", "anonymous 401 no_token", "foreign 403 denied"],
  );
  // The owner's dashboard knows none of a team's tokens.
  assert.equal((await send(server, route, body, other)).status, ownersToken(server) ? 401 : 403);
}

/** Approves the plan that is shown, and closes what may be said after `news`. */
export async function approve(page, news) {
  const dialog = page.getByRole("dialog");
  await button(dialog, "Approve").click();
  await shows(page.locator("#news"), news);
  if (await button(dialog, "Close").count()) await button(dialog, "Close").click();
  await dialog.waitFor({ state: "detached" });
}

/** The page has no way to give a flag that stands by itself. */
export async function assertNamesNoFlag(scope) {
  assert.deepEqual(
    (await scope.locator("code").allTextContents()).filter((text) => /^(add )?-/.test(text)),
    [],
  );
}
