// Trying a request.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, link, open, settled, shows } from "./chromium.mjs";
import {
  approve,
  assertGuarded,
  assertNamesNoFlag,
  awaitingApproval,
  ownersToken,
  send,
  signIn,
  tokens,
} from "./guards.mjs";
import { COAT, smallProject } from "./projects.mjs";

test("a request gets the router's ranking, confidence and reasons, and is not recorded", async (t) => {
  const lab = smallProject(t);
  const page = await open(t, await lab.ui());
  const request = "summarise the commits for users";
  await link(page, "Try").click();
  await page.getByLabel("Request").fill(request);
  await button(page, "Rank").click();
  await shows(page, "fits best", "Ranked 5 skills by words", "skillhold model fetch");
  assert.equal(lab.json("evolve status").events, 0);

  const { data, confidence } = lab.json("find --explain --limit 10", request);
  const ranked = page.locator(".ranking > li");
  assert.deepEqual(
    await ranked.locator(".name").allTextContents(),
    data.matches.map(({ name }) => name),
  );
  const [{ score, explanation }] = data.matches;
  await shows(ranked.first(), score.toFixed(2), `Text ${explanation.text.toFixed(2)}`);
  await shows(ranked.first().locator(".chips"), explanation.words[0].word);
  await shows(page, `${Math.round(confidence.value * 100)}% confidence`);

  await ranked.first().getByRole("link").click();
  await shows(page, "All skills");
  await page.goBack();
  await shows(page, `${data.matches[0].name} fits best`);
  assert.equal(new URL(page.url()).hash, "#/try", "the request stays out of the address");

  await page.getByLabel("Request").fill("book a table for one at a restaurant tonight");
  await button(page, "Rank").click();
  await shows(page, "No skill fits");
});

async function rank(page, request) {
  await page.getByLabel("Request").fill(request);
  await button(page, "Rank").click();
  await settled(page);
}

async function nameSkill(page, name) {
  await button(page, "This should have found…").click();
  await page.getByRole("dialog").getByLabel("Skill", { exact: true }).fill(name);
}

test("“By words only” ranks again, and a change on the server leaves what is being typed", async (t) => {
  const lab = smallProject(t);
  const page = await open(t, await lab.ui(), { at: "#/try" });
  await rank(page, "the weather forecast");
  for (const lexical of [true, false]) {
    const [sent] = await Promise.all([page.waitForRequest(/view\/try/), page.getByLabel("By words only").click()]);
    assert.deepEqual(sent.postDataJSON(), { request: "the weather forecast", lexical });
  }
  await page.getByLabel("Request").fill("half a thou");
  lab.run("remove toolchain -y");
  await shows(page, "Ranked 4 skills", "forecast fits best");
  await page.keyboard.type("ght");
  assert.equal(await page.getByLabel("Request").inputValue(), "half a thought");
});

test("a miss is taught after its plan is approved, and is then found", async (t) => {
  const lab = smallProject(t);
  const [consumer] = tokens(lab);
  const server = await lab.ui();
  const page = await open(t, server, { at: "#/try", refusals: ["404", "409"] });
  const dialog = page.getByRole("dialog");
  const request = `${COAT} Lima`;
  await rank(page, request);
  await shows(page, "No skill fits");
  await nameSkill(page, "forcast");
  await button(dialog, "Continue").click();
  await shows(dialog.getByRole("alert"), "forecast");
  await dialog.getByLabel("Skill", { exact: true }).fill("forecast");
  const asked = await awaitingApproval(page, button(dialog, "Continue"));
  await shows(dialog, `forecast is for “${request}”`, "Checked against");
  await assertGuarded(server, asked, ownersToken(server), consumer);
  assert.deepEqual(lab.json("teach --list").examples, []);
  await approve(page, "Taught forecast, as H-1");
  assert.deepEqual(lab.json("teach --list").examples, [{ skill: "forecast", request }]);
  await shows(page, "forecast fits best", "Learned");
  await nameSkill(page, "forecast");
  await button(dialog, "Continue").click();
  await shows(page, "Nothing to do: forecast has that example");
});

test("only a person can overrule a guardrail that a teaching breaks", async (t) => {
  const lab = smallProject(t);
  // It cannot hold, since there is no model.
  lab.policy('[evolve]\nguardrails = ["mode == hybrid"]\n');
  const breach = async (server) => {
    const page = await open(t, server, { at: "#/try", refusals: ["409"] });
    await rank(page, "set up my laptop");
    await nameSkill(page, "toolchain");
    await button(page, "Continue").click();
    await shows(page.getByRole("dialog"), "This breaks a guardrail", "Breached");
    await assertNamesNoFlag(page.getByRole("dialog"));
    return page;
  };
  const unattended = await lab.unattendedUi();
  assert.equal(await button(await breach(unattended), "Overrule").count(), 0);
  const page = await breach(await lab.ui());
  const { route, body } = await awaitingApproval(page, button(page, "Overrule"));
  assert.equal((await send(unattended, route, body, ownersToken(unattended))).error.code, "denied");
  assert.deepEqual(lab.json("teach --list").examples, []);
  await approve(page, "Taught toolchain");
  assert.equal(lab.json("teach --list").examples.length, 1);
});

test("a revoked token ends an open question, and the next person is not shown the request", async (t) => {
  const lab = smallProject(t);
  const [consumer, reviewer] = tokens(lab);
  const page = await open(t, await lab.team(), { refusals: ["401", "409"] });
  await signIn(page, reviewer);
  await link(page, "Try").click();
  await rank(page, "rain on my interview day");
  await link(page, "Skills").click();
  await link(page, "Try").click();
  await nameSkill(page, "forecast");
  await awaitingApproval(page, button(page, "Continue"));
  lab.run("token revoke reviewer-1");
  await shows(page, "may have been revoked");
  assert.equal(await page.locator("dialog").count(), 0);

  await signIn(page, consumer);
  await shows(page, "Which skill would an agent get?");
  await page.goBack();
  await shows(page, "5 skills");
  await page.goBack();
  await shows(page, "Which skill would an agent get?");
  assert.equal(await page.getByLabel("Request").inputValue(), "");
  await rank(page, "the weather forecast");
  await shows(page, "forecast fits best");
  assert.equal(await button(page, "This should have found…").count(), 0);
});
