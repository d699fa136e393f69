// Tokens and roles, on one's own machine and on a team's server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, link, open, shows, tab, visit } from "./chromium.mjs";
import { signIn, tokens } from "./guards.mjs";
import { projectWithMisses, smallProject } from "./projects.mjs";

const pages = (page) => page.getByRole("navigation", { name: "Pages" }).getByRole("link").allTextContents();

test("without its token the dashboard shows nothing, and asks for one", async (t) => {
  const server = await smallProject(t).ui();
  const page = await open(t, { ...server, link: `${server.origin}/#/skills/forecast` }, { refusals: ["401"] });
  await shows(page, "This dashboard needs a token", "skillhold ui");
  assert.deepEqual(await pages(page), []);
  await signIn(page, "wröng ✓");
  await shows(page.getByRole("alert"), "does not know that token");
  await signIn(page, server.link);
  await shows(page, "Gives the weather forecast");
  assert.deepEqual([await page.context().cookies(), await page.evaluate(() => localStorage.length)], [[], 0]);

  await button(page, "Sign out").click();
  await shows(page, "This dashboard needs a token");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  await page.goto(server.link);
  await shows(page, "among 5 skills");
});

test("a dashboard that nobody started at a terminal offers no grant and no promotion", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve step");
  const page = await open(t, await lab.unattendedUi(), { refusals: ["403"] });
  await link(page, "Permissions").click();
  await shows(page, "Only a person can give a grant");
  assert.equal(await button(page, "Give a grant").count(), 0);
  await visit(page, "#/evolution/H-1");
  assert.equal(await button(page, "Promote").isDisabled(), true);

  // It is the server that refuses, and the button only says so.
  await button(page, "Promote").evaluate((own) => own.removeAttribute("disabled"));
  await button(page, "Promote").click();
  await button(page, "Continue").click();
  await shows(page.getByRole("alert"), "Only a person can promote", "terminal");
  assert.deepEqual(lab.json("evolve status").decisions, []);

  await button(page, "Cancel").click();
  await button(page, "Start a live experiment").click();
  await button(page, "Continue").click();
  await shows(page, "Started a live experiment of H-1");
  assert.equal(lab.json("evolve status").decisions[0].actor.type, "consumer");
});

test("a team's server with no token is open to consumers", async (t) => {
  const page = await open(t, await smallProject(t).team());
  await shows(page, "5 skills for", "consumer");
  assert.deepEqual(await pages(page), ["Skills", "Try"]);
  assert.deepEqual([await button(page, "Sign out").count(), await button(page, "Measure").count()], [0, 0]);
});

test("a consumer looks and tries, a reviewer also decides, and a revoked token is signed out", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve step");
  const [consumer, reviewer] = tokens(lab);
  const page = await open(t, await lab.team(), { refusals: ["401", "403", "409"] });
  await signIn(page, consumer);
  await link(page, "forecast").click();
  await tab(page, "Risks").click();
  await shows(page, "No findings");
  assert.deepEqual([await pages(page), await tab(page, /Receipts|Permissions/).count()], [["Skills", "Try"], 0]);
  await link(page, "Try").click();
  await page.getByLabel("Request").fill("the weather forecast");
  await button(page, "Rank").click();
  await shows(page, "forecast fits best");
  await visit(page, "#/evolution/H-1");
  await shows(page.getByRole("alert"), "reviewer");

  await button(page, "Sign out").click();
  await signIn(page, reviewer);
  await button(page, "Promote").click();
  await button(page, "Continue").click();
  await button(page, "Approve").click();
  await shows(page, "Promoted H-1");
  assert.match(JSON.stringify(lab.json("evolve status").decisions[0].actor), /reviewer-1/);
  await link(page, "Permissions").click();
  await shows(page, "grants are not changed here");
  assert.equal(await button(page, "Give a grant").count(), 0);

  lab.run("token revoke reviewer-1");
  // The server reads its tokens anew at intervals.
  await page.waitForFunction(
    () => {
      if (!document.querySelector("[aria-busy], #token")) dispatchEvent(new Event("refresh"));
      return document.querySelector("#token");
    },
    null,
    { polling: 250 },
  );
  await shows(page.getByRole("alert"), "may have been revoked");
});

test("a decision changes nothing with no token, a consumer's, or another page's origin", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve step");
  const [consumer, reviewer] = tokens(lab).map((token) => ({ Authorization: `Bearer ${token}` }));
  const { origin } = await lab.team();
  const reject = async (headers) => {
    const body = JSON.stringify({ hypothesis: "H-1", ruling: "reject", force: false, approve: [] });
    const options = { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body };
    const { status } = await fetch(`${origin}/api/v1/evolution/decisions`, options);
    return [status, lab.json("evolve show H-1").hypothesis.status];
  };
  assert.deepEqual(await reject({ Origin: origin }), [401, "passed"]);
  assert.deepEqual(await reject({ Origin: origin, ...consumer }), [403, "passed"]);
  assert.deepEqual(await reject({ Origin: "https://elsewhere.example", ...reviewer }), [403, "passed"]);
  assert.deepEqual(await reject({ Origin: origin, ...reviewer }), [200, "rejected"]);
});
