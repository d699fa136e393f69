// Grants, rules and the decision log.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { button, cells, link, open, shows, tab, visit } from "./chromium.mjs";
import { approve } from "./guards.mjs";
import { smallProject } from "./projects.mjs";

const granted = (lab) =>
  lab
    .json("permit list")
    .grants.map(({ skill, permission }) => `${skill} ${permission}`)
    .sort();

test("a grant is given only after its approval, is logged, and can be revoked", async (t) => {
  const lab = smallProject(t);
  const page = await open(t, await lab.ui(), { refusals: ["404", "409"] });
  const dialog = page.getByRole("dialog");
  await link(page, "Permissions").click();
  await button(page, "Give a grant").click();
  await dialog.getByLabel("Skill").fill("nonesuch");
  await dialog.getByLabel("For").selectOption("hour");
  await button(dialog, "Continue").click();
  await shows(dialog.getByRole("alert"), "nonesuch");
  await dialog.getByLabel("Skill").fill("forecast");
  await button(dialog, "Continue").click();
  await shows(
    dialog,
    "Grant that?",
    "network.connect:weather.example",
    "identity.env.read:WEATHER_KEY",
    "For how long: an hour",
  );
  assert.deepEqual(granted(lab), []);
  await button(dialog, "Approve").click();
  await shows(page, "Gave 2 grants");
  assert.deepEqual(granted(lab), [
    "forecast identity.env.read:WEATHER_KEY",
    "forecast network.connect:weather.example",
  ]);
  assert.match((await cells(page, "Grants"))[0][2], /^Until \d/);

  const revoke = button(page, "Revoke identity.env.read:WEATHER_KEY of forecast");
  await revoke.click();
  await button(dialog, "Cancel").click();
  assert.equal(granted(lab).length, 2);
  await revoke.click();
  await button(dialog, "Revoke").click();
  await shows(page, "Revoked 1 grant");
  assert.deepEqual(granted(lab), ["forecast network.connect:weather.example"]);

  await tab(page, "Log").click();
  const logged = await cells(page, "Decision log");
  assert.equal(logged.length, lab.json("permit log").decisions.length);
  assert.match(logged[0][0], /^policy\.grant\.change revoke identity\.env\.read/);
  await shows(page, "intact");
});

test("an approval does not hold for a skill that has changed meanwhile", async (t) => {
  const lab = smallProject(t);
  const page = await open(t, await lab.ui(), { refusals: ["409"] });
  const dialog = page.getByRole("dialog");
  await visit(page, "#/skills/toolchain?tab=permissions");
  await button(page, "Grant filesystem.project.write").click();
  await button(dialog, "Continue").click();
  await shows(dialog, "Grant that?");
  fs.appendFileSync(lab.path("project/.claude/skills/toolchain/SKILL.md"), "One more step.\n");
  await button(dialog, "Approve").click();
  await shows(dialog, "This has changed since you saw it");
  assert.deepEqual(granted(lab), []);
  await button(dialog, "Approve").click();
  await shows(page, "Gave 1 grant");
  const told = await cells(page, "What its scripts would be told");
  assert.equal(told.find(([permission]) => permission === "filesystem.project.write")[1], "Allow");
});

test("the rules are listed, and the log is paged and filtered", async (t) => {
  const lab = smallProject(t);
  lab.policy('[[rule]]\ncapability = "network.connect"\ndecision = "deny"\nskill = "forecast"\n');
  const asks = Array.from({ length: 60 }, (_, at) => `--ask=network.connect:host${at}.example`);
  lab.run("run forecast scripts/today.sh", ...asks);
  const page = await open(t, await lab.ui());
  await visit(page, "#/permissions?tab=rules");
  assert.deepEqual((await cells(page, "Rules"))[0].slice(0, 3), ["network.connect", "Deny", "forecast"]);
  assert.equal((await cells(page, "Defaults")).length, lab.json("permit list").permissions.length);

  await tab(page, "Log").click();
  const newest = await cells(page, "Decision log");
  const all = Number(newest[0].at(-1));
  assert.ok(all > 60 && newest.length === 50);
  await button(page, `Earlier (${all - 50})`).click();
  await button(page, "Earlier (0)").waitFor();
  const earlier = await cells(page, "Decision log");
  assert.deepEqual([earlier[0].at(-1), earlier.at(-1).at(-1)], [String(all - 50), "1"]);
  await page.getByLabel("Outcome").selectOption("allow");
  await button(page, "Newest").waitFor({ state: "detached" });
  assert.deepEqual(new Set((await cells(page, "Decision log")).map((row) => row[1])), new Set(["Allow"]));
  await page.getByRole("searchbox").fill("toolchain");
  await button(page, "Filter").click();
  await shows(page, "No decision matches");
});

test("revoking a lapsed grant leaves the one that was given since", async (t) => {
  const lab = smallProject(t);
  const page = await open(t, await lab.ui(), { refusals: ["409"], at: "#/skills/toolchain?tab=permissions" });
  const give = async () => {
    await button(page, "Grant filesystem.project.write").click();
    await button(page, "Continue").click();
    await approve(page, "Gave 1 grant");
  };
  await give();
  fs.appendFileSync(lab.path("project/.claude/skills/toolchain/SKILL.md"), "One more step.\n");
  await shows(page, "Lapsed");
  await give();
  const standing = () => lab.json("permit list").grants.map(({ current }) => current);
  assert.deepEqual(standing().sort(), [false, true]);
  await button(page, "Revoke filesystem.project.write of toolchain, lapsed").click();
  await button(page.getByRole("dialog"), "Revoke").click();
  await shows(page, "Revoked 1 grant");
  assert.deepEqual(standing(), [true]);
});
