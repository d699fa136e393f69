// Trying a request.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, link, open, shows } from "./chromium.mjs";
import { smallProject } from "./projects.mjs";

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
