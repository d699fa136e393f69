// Finding published skills and adding them. The public registries are stand-ins.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, link, open, shows } from "./chromium.mjs";
import { approve, assertGuarded, assertNamesNoFlag, awaitingApproval, ownersToken, send, tokens } from "./guards.mjs";
import { skillText } from "./projects.mjs";
import { MARKUP, publishedProject } from "./published.mjs";

const AT_DISCOVER = { refusals: ["404", "409"], at: "#/discover" };

const row = (page, name) => page.locator(".published").filter({ has: page.getByRole("heading", { name }) });

async function search(page) {
  await page.getByLabel("Task").fill("fill in a PDF form");
  await button(page, "Search").click();
}

async function typeSource(page, source) {
  await page.getByRole("dialog").getByLabel("Source", { exact: true }).fill(source);
  await button(page, "Continue").click();
}

test("a search shows what the registries have, and a match is read and added through its plan", async (t) => {
  const { lab, asked } = await publishedProject(t);
  lab.run("add ../market -s pdf-sign -a claude -y");
  const [consumer] = tokens(lab);
  const server = await lab.ui();
  const page = await open(t, server, AT_DISCOVER);
  const dialog = page.getByRole("dialog");
  await page.getByLabel("Task").pressSequentially("fill in");
  const token = ownersToken(server);
  assert.equal(
    (await send(server, "view/discover", { request: "pdf" }, token, "https://elsewhere.example")).status,
    403,
  );
  assert.equal((await send(server, "view/discover", { request: "pdf" }, consumer)).status, 401);
  assert.deepEqual(asked, []);

  await search(page);
  await shows(row(page, "pdf-forms"), MARKUP, "market", /\d findings?/);
  await shows(row(page, "pdf-sign"), "Installed", "No findings");
  await shows(row(page, "pdf-filler"), "Denied", "1,234 installs", "skills.sh", "acme/kit");
  await shows(page, "clawhub gave no answer");
  assert.equal(await page.locator("main img, main a[href^=http]").count(), 0);
  assert.ok(asked.some((url) => url.startsWith("/api/search") && url.includes("PDF")));
  const requests = asked.length;

  await button(row(page, "pdf-forms"), "Preview").click();
  await shows(dialog, "# Forms", "tools.example/install.sh", "network.connect:forms.example", "2 files");
  await button(dialog, "Add…").click();
  await dialog.getByLabel("Add to").selectOption("user");
  await dialog.getByText("Other hosts").click();
  await dialog.getByLabel("Codex", { exact: true }).check();
  await dialog.getByLabel("Behind the router").check();
  const plan = await awaitingApproval(page, button(dialog, "Show the plan"));
  await shows(dialog, "Install pdf-forms", "Among your own skills", "Asks for", "tools.example/install.sh");
  await assertGuarded(server, plan, token, consumer);
  assert.deepEqual(lab.json("list -g").skills, []);
  await approve(page, "Added pdf-forms");
  const [{ name, hosts, routed }] = lab.json("list -g").skills;
  assert.deepEqual([name, hosts, routed], ["pdf-forms", ["codex"], true]);
  await shows(row(page, "pdf-forms"), "Installed");
  assert.deepEqual([await page.getByLabel("Task").inputValue(), asked.length], ["fill in a PDF form", requests]);
});

test("a registry that the policy asks about is sent nothing before the answer", async (t) => {
  const rule = '[[rule]]\ncapability = "network.registry.search"\ndecision = "prompt"\nscope = ["skills.sh"]\n';
  const { lab, asked } = await publishedProject(t, rule);
  const page = await open(t, await lab.ui(), AT_DISCOVER);
  await search(page);
  await shows(page, "Search skills.sh?");
  await button(page, "Cancel").click();
  await shows(page, "No registry was asked");
  assert.deepEqual(asked, []);
  await search(page);
  await button(page, "Approve").click();
  await shows(page, "pdf-filler");
});

test("a typed source's plugin is planned with its hooks and servers", async (t) => {
  const { lab } = await publishedProject(t);
  const page = await open(t, await lab.ui(), { ...AT_DISCOVER, at: "#/skills" });
  const dialog = page.getByRole("dialog");
  await link(page, "Discover skills").click();
  await button(page, "Add from a source").click();
  await typeSource(page, "../nonesuch");
  await shows(dialog.getByRole("alert"), "nonesuch");
  await typeSource(page, "../deploy");
  await button(dialog, "Show the plan").click();
  await shows(dialog.getByRole("alert"), "Choose what to add");
  await dialog.getByLabel("Deploys the site").check();
  await dialog.getByText("Other hosts").click();
  await dialog.getByLabel("Claude Code", { exact: true }).check();
  await button(dialog, "Show the plan").click();
  await shows(dialog, "Install 1 plugin", "1 skill: ship", "echo ready", "MCP server tracker", "tracker-server serve");
  await assertNamesNoFlag(dialog);
  await approve(page, "Added deploy");
  assert.deepEqual(
    lab.json("list").skills.map(({ name }) => name),
    ["deploy"],
  );
});

test("what is in the way is replaced only when asked, and the plan names it and the dependencies", async (t) => {
  const { lab } = await publishedProject(t);
  lab.write(
    "kit/report/SKILL.md",
    "---\nname: report\ndescription: Writes a report.\nmetadata:\n  requires-skills: charts\n---\n\nReport.\n",
  );
  lab.write("kit/charts/SKILL.md", skillText("charts", "Draws charts.", "Draw."));
  lab.write("project/.agents/skills/report/SKILL.md", skillText("report", "Was put here by hand.", "Mine."));
  const page = await open(t, await lab.ui(), AT_DISCOVER);
  const dialog = page.getByRole("dialog");
  await button(page, "Add from a source").click();
  await typeSource(page, "../kit");
  await dialog.getByLabel("Writes a report").check();
  await button(dialog, "Show the plan").click();
  await shows(dialog, "Nothing was changed", "“Replace” replaces it", "“Install as” installs under another name");
  await assertNamesNoFlag(dialog);
  await button(dialog, "Back").click();
  assert.equal(await dialog.getByLabel("Writes a report").isChecked(), true);
  await button(dialog, "Show the plan").click();
  await button(dialog, "Replace").click();
  await shows(dialog, "Install charts", "Needed by", ".agents/skills/report, which Skillhold did not install");
  await approve(page, "Added charts, report");
  assert.equal(lab.json("list").skills.length, 2);
});
