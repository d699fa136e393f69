// One skill: its text, files, receipts and risks.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { link, open, shows, tab, visit } from "./chromium.mjs";
import { Lab } from "./lab.mjs";
import { DATA, importGraph, NEEDS_DATA, smallProject } from "./projects.mjs";

const textOf = (page, name) => page.getByRole("region", { name, exact: true }).textContent();

test("a skill has its text, source, files, receipts and findings", async (t) => {
  const lab = smallProject(t);
  const page = await open(t, await lab.ui());
  await link(page, "forecast").click();
  assert.equal(await textOf(page, "SKILL.md"), fs.readFileSync(lab.path("kit/forecast/SKILL.md"), "utf8"));
  const { digest } = lab.json("list").skills.find(({ name }) => name === "forecast");
  await shows(page, "../kit", digest.slice(0, 12), "Through the router");

  await tab(page, "Files").click();
  await page.getByRole("link", { name: "map.png" }).click();
  await shows(page, "It is not text");
  await page.getByRole("link", { name: "today.sh" }).click();
  await page.reload();
  assert.equal(await textOf(page, "scripts/today.sh"), "#!/bin/sh\necho sunny\n");

  await tab(page, "Receipts").click();
  await shows(page, "claude-code", "codex", "Installed unverified", lab.json("receipts forecast").receipts[0].plan.id);
  await tab(page, "Risks").click();
  await shows(page, "No findings");

  await visit(page, "#/skills/toolchain?tab=risks");
  await shows(page, "downloaded-code", "CWE-494", "tls-check-off", "install.sh | sh", "skillhold graph update");
  assert.equal(await page.locator("svg").count(), 0);
  await link(page, "scripts/install.sh:2").click();
  assert.match(await page.locator("mark").textContent(), /^curl .* sh\n$/);

  lab.run("disable release-notes -y");
  await visit(page, "#/skills/release-notes");
  await shows(page.locator("h1"), "Disabled");
});

test("a chain runs from a finding to defences, by the catalogues' links alone", NEEDS_DATA, async (t) => {
  const lab = smallProject(t);
  importGraph(lab);
  const page = await open(t, await lab.ui());
  await visit(page, "#/skills/toolchain?tab=risks");
  const { links, chain, names } = lab.json("graph query CWE-494").data;
  const defences = chain.d3fend.length + chain.mitigations.length + chain.detections.length;
  const counts = `${chain.capec.length} attack patterns, ${chain.attack.length} techniques and ${defences} defences`;
  const picture = page.getByRole("img", { name: `CWE-494 leads to ${counts}` });
  const ends = (all) => all.map(({ dataset }) => `${dataset.from} ${dataset.to}`);
  for (const width of [375, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    await picture.waitFor();
    const [first, ...drawn] = await picture.locator("path").evaluateAll(ends);
    assert.equal(first, "finding 0 CWE-494");
    const boxes = await picture.locator(".id").allTextContents();
    const stated = links.filter(({ from }) => boxes.includes(from));
    const between = stated.filter(({ to }) => boxes.includes(to));
    assert.deepEqual(drawn.sort(), between.map(({ from, to }) => `${from} ${to}`).sort());
    const starts = (all) => new Set(all.map(({ from }) => from));
    assert.deepEqual(starts(between), starts(stated), "no box that leads on looks like a dead end");
    assert.ok(drawn.some((line) => /^T\S+ (D3-|M|DET)/.test(line)));
  }

  const outline = await page.locator(".outline").first().textContent();
  for (const { to } of links) assert.ok(outline.includes(`${to} ${names[to]}`), to);
  await shows(page.getByRole("img", { name: "CWE-295 leads to" }), "None is linked");
  await shows(page, "The MITRE Corporation");
});

test("every skill of a published repository opens, with its text as it is", NEEDS_DATA, async (t) => {
  const lab = new Lab(t);
  lab.run("add -a claude -y --", path.join(DATA, "data/skills/obra-superpowers.tar.gz"));
  const page = await open(t, await lab.ui());
  const { skills } = lab.json("list");
  assert.ok(skills.length > 10);
  assert.deepEqual(
    await page.locator("tbody .name").allTextContents(),
    skills.map(({ name }) => name),
  );
  for (const { name, path: folder } of skills) {
    await visit(page, `#/skills/${name}`);
    assert.equal(await textOf(page, "SKILL.md"), fs.readFileSync(path.join(folder, "SKILL.md"), "utf8"));
  }
  await link(page, "Try").click();
  await page.getByLabel("Request").fill("set up a git worktree for this feature");
  await page.keyboard.press("Enter");
  await shows(page, "using-git-worktrees fits best");
});
