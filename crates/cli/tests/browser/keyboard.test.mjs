// The dashboard with no pointer.

import assert from "node:assert/strict";
import { test } from "node:test";
import { open, shows } from "./chromium.mjs";
import { projectWithMisses } from "./projects.mjs";

const MOST_STOPS = 40;

function focused(page) {
  return page.evaluate(() => {
    const own = document.activeElement;
    const name = own.ariaLabel ?? own.labels?.[0]?.textContent ?? own.textContent;
    return { what: `${own.localName} ${name.trim()}`, hasRing: getComputedStyle(own).outlineStyle !== "none" };
  });
}

/** Presses `key` until the focus is on `what`, and then Enter. Every stop on the way must show its focus. */
async function operate(page, what, key = "Tab") {
  for (let stops = 0; stops < MOST_STOPS; stops++) {
    await page.keyboard.press(key);
    const now = await focused(page);
    assert.ok(now.hasRing, `${now.what} does not show its focus`);
    if (now.what.startsWith(what)) return page.keyboard.press("Enter");
  }
  assert.fail(`${what} cannot be reached`);
}

async function restsOn(page, what, ...shown) {
  await shows(page, ...shown);
  assert.equal((await focused(page)).what, what);
}

test("a skill is found and read, and a revision promoted, by keys alone", async (t) => {
  const lab = await projectWithMisses(t);
  const page = await open(t, await lab.ui(), { refusals: ["409"] });
  await page.reload();
  await shows(page, "5 skills for");
  await page.keyboard.press("Tab");
  await restsOn(page, "a Skip to the content");
  await page.keyboard.press("Enter");
  await restsOn(page, "h1 Skills");

  await page.keyboard.type("/weather");
  await restsOn(page, "input Filter skills", "1 of 5 skills");
  await operate(page, "a forecast");
  await restsOn(page, "h1 forecast Routed", "All skills");
  await operate(page, "a Files");
  await restsOn(page, "a Files 3", "map.png");
  await operate(page, "a scripts/today.sh");
  await shows(page, "echo sunny");
  assert.match((await focused(page)).what, /^a scripts\/today\.sh/);

  await page.keyboard.press("/");
  await restsOn(page, "input Filter skills", "5 skills for");
  await operate(page, "a Evolution", "Shift+Tab");
  await restsOn(page, "h1 Evolution", "Nothing has been proposed");
  await operate(page, "button Run a step");
  await restsOn(page, "button Run a step", "1 awaiting a decision");
  await operate(page, "a H-1");
  await shows(page, "What it changes");
  await operate(page, "button Promote");
  await restsOn(page, "input Reason", "It is kept with the decision");
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  await restsOn(page, "button Promote");

  await page.keyboard.press("Enter");
  await page.keyboard.type("yes/no\n");
  await restsOn(page, "h2 Promote H-1?", "Promote H-1?");
  await page.keyboard.press("Enter");
  assert.deepEqual(lab.json("evolve status").decisions, [], "a second Enter approves nothing");
  await operate(page, "button Approve");
  await restsOn(page, "h1 Hypothesis H-1 Promoted", "Promoted H-1");
  assert.equal(lab.json("evolve status").decisions[0].reason, "yes/no");
});
