// Skills by hosts: stages, drift, cost, filters and pages.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { button, cells, link, open, settled, shows, tab, visit } from "./chromium.mjs";
import { Lab } from "./lab.mjs";
import { skillText, smallProject } from "./projects.mjs";

const LARGE = Number(process.env.SKILLHOLD_TEST_CATALOG ?? 260);

const names = (page) => page.locator("tbody .name").allTextContents();

test("the matrix has each skill's stage in each host, its drift, and each host's cost", async (t) => {
  const lab = smallProject(t);
  fs.appendFileSync(lab.path("project/.agents/skills/flaky-test/SKILL.md"), "Our own note.\n");
  const page = await open(t, await lab.ui());
  await shows(page, "5 skills for 2 hosts. 1 has drifted");
  const rows = await cells(page, "Skills by hosts");
  assert.deepEqual(await names(page), ["commit-message", "flaky-test", "forecast", "release-notes", "toolchain"]);
  assert.deepEqual(
    [rows[0].slice(1), rows[4].slice(1)],
    [
      ["Written", "Written"],
      ["Written", ""],
    ],
  );
  assert.match(rows[1][0], /^flaky-test Edited/);
  assert.match(rows[2][0], /^forecast Routed/);

  const codex = page.getByRole("listitem").filter({ has: page.getByRole("heading", { name: "Codex" }) });
  await shows(codex, /^≈ [\d,]+ tokens$/, "3 skills listed, and 1 routed", "skillhold connect -a codex");
  await button(page, "Measure").click();
  await shows(codex, "Not measured");

  await page.getByLabel("Drifted only").check();
  await shows(page, "1 of 5 skills");
  await link(page, "flaky-test").click();
  await shows(page, "skillhold restore flaky-test", "Our own note.");
  await page.goBack();
  assert.equal(await page.getByLabel("Drifted only").isChecked(), true);
  lab.run("restore flaky-test -y");
  await button(page, "Refresh").click();
  await shows(page, "None has drifted", "No skill matches");

  await page.getByLabel("Drifted only").uncheck();
  await page.getByLabel("Host", { exact: true }).selectOption("codex");
  await shows(page, "4 of 5 skills");
  assert.deepEqual(await page.getByRole("columnheader").allTextContents(), ["Skill", "Codex"]);
});

test("the user's skills stand with the project's, with plugins, needs, patches and unmanaged ones", async (t) => {
  const lab = new Lab(t);
  const needy = "---\nname: report\ndescription: Writes reports.\nmetadata:\n  requires-skills: charts\n---\nGo.\n";
  lab.write("kit/skills/report/SKILL.md", needy);
  lab.write("kit/skills/charts/SKILL.md", skillText("charts", "Draws charts.", "Draw."));
  lab.run("add ../kit -s report -g -a claude -y");
  const page = await open(t, await lab.ui());
  const about = async () => (await cells(page, "Skills by hosts")).map(([first]) => first);
  assert.deepEqual(await about(), ["charts User Draws charts.", "report User Writes reports. Needs charts"]);
  await shows(page, "2 skills listed");

  lab.write("other/charts/SKILL.md", skillText("charts", "Draws our charts.", "Draw ours."));
  lab.run("add ../other -a claude -y");
  fs.appendFileSync(lab.path("project/.claude/skills/charts/SKILL.md"), "In blue.\n");
  lab.run("patch charts -y");
  lab.write("tools/.claude-plugin/plugin.json", '{"name": "tools", "description": "Our tools."}');
  lab.write("tools/skills/lint/SKILL.md", skillText("lint", "Lints.", "Lint."));
  lab.write("tools/commands/ship.md", "Ship it.\n");
  lab.run("add ../tools --plugin tools -a claude -y");
  lab.write("project/.claude/skills/by-hand/SKILL.md", skillText("by-hand", "Was copied here.", "By hand."));
  fs.appendFileSync(lab.path("project/skillhold.toml"), 'wanted = "../other"\n');
  await button(page, "Refresh").click();
  await link(page, "wanted").waitFor();
  assert.deepEqual(await about(), [
    "by-hand Unmanaged Was copied here.",
    "charts Patched Draws our charts.",
    "charts User Draws charts.",
    "report User Writes reports. Needs charts",
    "tools Plugin Our tools. Has 1 command, 1 skill",
    "wanted Unlocked",
  ]);
  await shows(page, "4 skills listed");
  const texts = [
    "By hand.",
    "In blue.",
    "Yours, in every project",
    "charts",
    "ship",
    "The manifest asks for something",
  ];
  for (const [at, text] of texts.entries()) {
    await page.locator("tbody .name").nth(at).click();
    await shows(page.locator(".columns, .notice"), text);
    assert.equal(await page.getByRole("alert").count(), 0);
    await link(page, "All skills").click();
  }
});

test("ten hosts are all in view at 1280 px", async (t) => {
  const lab = smallProject(t);
  lab.run("add ../examples -a gemini copilot opencode kimi cursor windsurf amp goose -y");
  const page = await open(t, await lab.ui());
  await shows(page, "5 skills for 10 hosts");
  assert.equal(await page.locator(".hosts .card").count(), 10);
  const edges = (all) => all.map((one) => one.getBoundingClientRect().right);
  const rights = await page.locator("tbody tr").first().locator("td .stage").evaluateAll(edges);
  assert.ok(rights.length === 10 && rights.every((right) => right > 0 && right <= 1280), String(rights));
});

test("a large catalog is paged and filtered, and back, forward and reload keep the place", async (t) => {
  const lab = new Lab(t);
  const name = (at) => `skill-${String(at).padStart(5, "0")}`;
  for (let at = 0; at < LARGE; at++) {
    const description = `Handles ${at % 2 ? "apples" : "pears"} of lot ${at}.`;
    lab.write(`kit/${name(at)}/SKILL.md`, skillText(name(at), description, "Count them."));
  }
  lab.run("add ../kit --routed -a claude -y");
  const page = await open(t, await lab.ui());
  const startsAt = async (at) => {
    await link(page, name(at)).waitFor();
    assert.deepEqual(
      await names(page),
      Array.from({ length: Math.min(50, LARGE - at) }, (_, row) => name(at + row)),
    );
  };
  const [above, below] = ["above", "below"].map((place) => page.getByRole("form", { name: place }));
  await startsAt(0);
  assert.equal(await button(above, "Previous").isDisabled(), true);
  await button(below, "Next").click();
  await startsAt(50);
  const last = Math.ceil(LARGE / 50);
  await above.getByRole("spinbutton").fill(String(last));
  await page.keyboard.press("Enter");
  await startsAt((last - 1) * 50);
  assert.equal(await button(above, "Next").isDisabled(), true);
  await page.goBack();
  await startsAt(50);
  await page.goForward();
  await page.reload();
  await startsAt((last - 1) * 50);

  await page.getByLabel("Filter skills").pressSequentially("apples");
  await page.waitForURL(/q=apples$/);
  await shows(page, `${Math.floor(LARGE / 2).toLocaleString("en")} of`);
  await button(above, "Next").click();
  await link(page, name(101)).waitFor();
  assert.equal(await page.getByLabel("Filter skills").inputValue(), "apples");

  const row = link(page, name(181));
  await row.scrollIntoViewIfNeeded();
  const place = await page.evaluate(() => [location.hash, scrollY]);
  const isBack = () => page.waitForFunction(([hash, top]) => location.hash === hash && scrollY === top, place);
  assert.ok(place[1] > 1000);
  for (const back of [() => page.goBack(), () => link(page, "All skills").click()]) {
    await row.click();
    await shows(page, "Count them.");
    await back();
    await isBack();
  }
  await page.reload();
  await isBack();
  await visit(page, "#/skills?page=abc&host=nonesuch");
  await startsAt(0);
});

test("a slow answer does not replace the page that was asked for after it", async (t) => {
  const page = await open(t, await smallProject(t).ui());
  // The answer is whole before it is held back, so that it cannot be cut off.
  await page.evaluate(() => {
    const [real, held] = [fetch, Promise.withResolvers()];
    window.release = held.resolve;
    window.fetch = async (path, options) => {
      if (path !== "view/skills/forecast") return real(path, options);
      const body = await (await real(path, options)).json();
      window.isHeld = true;
      return { ok: true, json: () => held.promise.then(() => body) };
    };
  });
  await link(page, "forecast").click();
  await page.waitForFunction(() => window.isHeld);
  await visit(page, "#/skills/toolchain");
  await page.evaluate(() => {
    window.release();
    return new Promise((resolve) => setTimeout(resolve));
  });
  assert.equal(await page.locator("h1").innerText(), "toolchain");
});

test("with nothing installed, every page says what to type", async (t) => {
  const page = await open(t, await new Lab(t).ui());
  await shows(page, "No skills yet", "skillhold add anthropics/skills");
  await link(page, "Try").click();
  await shows(page, "skillhold find --explain");
  await page.getByLabel("Request").fill("merge these files");
  await button(page, "Rank").click();
  await shows(page, "There are no skills to rank", "skillhold add");
  const advice = {
    Permissions: { Grants: "skillhold permit grant", Rules: "[[rule]]", Log: "skillhold run" },
    Evolution: {
      Hypotheses: "skillhold evolve step",
      "Usage patterns": "skillhold feedback",
      Use: "skillhold find",
      Decisions: "skillhold evolve decide",
    },
  };
  for (const [title, parts] of Object.entries(advice)) {
    await link(page, title).click();
    for (const [part, command] of Object.entries(parts)) {
      await tab(page, part).click();
      await shows(page.locator(".empty"), command);
    }
  }
});

test("an error has its message and its hint", async (t) => {
  const lab = smallProject(t);
  const server = await lab.ui();
  const page = await open(t, server, { refusals: ["404", "ERR_CONNECTION_REFUSED"] });
  await visit(page, "#/skills/nonesuch");
  await shows(page.getByRole("alert"), "nonesuch", "skillhold list");
  await visit(page, "#/nowhere/%E0");
  await shows(page.getByRole("alert"), "There is no such page");
  await link(page, "Skills").click();
  await shows(page, "5 skills for");
  await settled(page);
  await server.stop();
  await link(page, "Evolution").click();
  await shows(page.getByRole("alert"), "The server does not answer", "skillhold ui");
});
