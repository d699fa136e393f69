// A click that was meant for one thing never answers the question that takes its place.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, open, shows, visit } from "./chromium.mjs";
import { projectWithMisses, smallProject } from "./projects.mjs";

/** Presses and releases over `target`, whatever its state. `clickCount` is 2 for the second half of a double click. */
async function press(page, target, clickCount) {
  const { x, y, width, height } = await target.boundingBox();
  await page.mouse.move(x + width / 2, y + height / 2);
  await page.mouse.down({ clickCount });
  await page.mouse.up({ clickCount });
}

/** Opens a page whose timers stand still, so that no result depends on how fast the test runs. */
async function openWithStoppedClock(t, lab, address) {
  const page = await open(t, await lab.ui(), { refusals: ["409"] });
  await visit(page, address);
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(3_600_000);
  return page;
}

/** Strays over the open question, which must stay unanswered, and then agrees to it with the button `name`. */
async function strayThenAgree(page, name) {
  const dialog = page.getByRole("dialog");
  const yes = button(dialog, name);
  await yes.waitFor();
  const asked = await yes.elementHandle();
  const isUnanswered = () => asked.evaluate((own) => own.isConnected && !own.matches(":disabled"));
  await press(page, yes, 1);
  assert.ok(await isUnanswered(), `a click as it appeared pressed ${name}`);
  await page.clock.runFor(60_000);
  for (const target of [yes, button(dialog, "Cancel")]) {
    await press(page, target, 2);
    assert.ok(await isUnanswered(), `a double click answered the question with ${name}`);
  }
  await press(page, yes, 1);
}

test("a double click neither gives a grant nor revokes one", async (t) => {
  const lab = smallProject(t);
  const page = await openWithStoppedClock(t, lab, "#/skills/toolchain?tab=permissions");
  await button(page, "Grant filesystem.project.write").click();
  await strayThenAgree(page, "Continue");
  await strayThenAgree(page, "Approve");
  await shows(page, "Gave 1 grant");

  await button(page, "Revoke filesystem.project.write of toolchain").click();
  await strayThenAgree(page, "Revoke");
  await shows(page, "Revoked 1 grant");
});

test("a double click does not promote a hypothesis", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve step");
  const page = await openWithStoppedClock(t, lab, "#/evolution/H-1");
  await button(page, "Promote").click();
  await strayThenAgree(page, "Continue");
  await strayThenAgree(page, "Approve");
  await shows(page, "Promoted H-1");
});
