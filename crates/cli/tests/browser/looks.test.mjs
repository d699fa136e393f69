// Every page, wide and narrow, light and dark. With SKILLHOLD_SCREENSHOTS, that folder gets a picture of each.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { alike, traffic } from "./agent.mjs";
import { button, open, shows, visit } from "./chromium.mjs";
import { KEEP_TEXT, Lab } from "./lab.mjs";
import { DATA, importGraph, projectWithMisses } from "./projects.mjs";
import { publishedProject } from "./published.mjs";

const PICTURES = process.env.SKILLHOLD_SCREENSHOTS;
const PAGES = {
  overview: "#/overview",
  skills: "#/skills",
  "skill-text": "#/skills/flaky-test",
  "skill-files": "#/skills/release-notes?tab=files&path=scripts/changes.sh",
  "skill-risks": "#/skills/toolchain?tab=risks",
  "skill-receipts": "#/skills/forecast?tab=receipts",
  "skill-permissions": "#/skills/forecast?tab=permissions",
  grants: "#/permissions",
  rules: "#/permissions?tab=rules",
  log: "#/permissions?tab=log",
  evolution: "#/evolution",
  pressures: "#/evolution?tab=pressures",
  use: "#/evolution?tab=use",
  decisions: "#/evolution?tab=decisions",
  hypothesis: "#/evolution/H-1",
  error: "#/skills/nonesuch",
};

/** Runs in the page. Returns the texts whose contrast with their ground is under WCAG's AA. */
function faintTexts() {
  const luminance = (colour) => {
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = colour.match(/[\d.]+/g).map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const ground = (element) => {
    const box = element.matches(".box") && getComputedStyle(element.querySelector("rect")).fill;
    const colour = box || getComputedStyle(element).backgroundColor;
    return colour.startsWith("rgba") ? ground(element.parentElement) : colour;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  const isFaint = (element) => {
    const ink = getComputedStyle(element)[element instanceof SVGElement ? "fill" : "color"];
    const [dark, light] = [luminance(ink), luminance(ground(element))].sort((a, b) => a - b);
    return (light + 0.05) / (dark + 0.05) < 4.5;
  };
  const all = [...document.body.querySelectorAll(":not(title)")].filter((one) => hasText(one) && one.checkVisibility());
  return all.filter(isFaint).map((one) => one.textContent);
}

async function inspect(page, name) {
  for (const [size, width] of Object.entries({ wide: 1280, narrow: 375 })) {
    await page.setViewportSize({ width, height: 800 });
    const spill = await page.evaluate(
      () => document.documentElement.scrollWidth - document.documentElement.clientWidth,
    );
    assert.ok(spill <= 0, `${name} scrolls sideways by ${spill} px when ${size}`);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      assert.deepEqual(await page.evaluate(faintTexts), [], `${name}, ${colorScheme}`);
      const fullPage = (await page.getByRole("dialog").count()) === 0;
      if (PICTURES)
        await page.screenshot({ path: path.join(PICTURES, `${name}-${size}-${colorScheme}.png`), fullPage });
    }
  }
}

/** A project with something on every page. */
async function busyProject(t) {
  const lab = await projectWithMisses(t);
  if (DATA) importGraph(lab);
  lab.policy(`${KEEP_TEXT}[[rule]]\ncapability = "network.connect"\ndecision = "deny"\nskill = "toolchain"\n`);
  lab.run("run forecast scripts/today.sh");
  await traffic(lab, alike("write the commit message for", 8), "commit-message");
  await traffic(lab, alike("release notes for", 6), "release-notes", (at) => (at % 3 ? "failure" : "success"));
  lab.run("evolve step");
  lab.run("evolve start H-1");
  const mixed = alike("need my coat at", 60).flatMap((request, at) => [
    request,
    ...alike(`rain in Q${"xy"[at % 2]}`, at + 1).slice(-1),
  ]);
  await traffic(lab, mixed, "forecast", (at) => (at % 7 ? "success" : "failure"));
  fs.appendFileSync(lab.path("project/.agents/skills/flaky-test/SKILL.md"), "Our own note.\n");
  return lab;
}

test("no page scrolls sideways or has faint text", async (t) => {
  const page = await open(t, await (await busyProject(t)).ui(), { refusals: ["404", "409"] });
  await visit(page, "#/skills/forecast?tab=permissions");
  await button(page, "Give a grant").click();
  await inspect(page, "dialog-grant");
  await button(page, "Continue").click();
  await shows(page, "Grant that?");
  await inspect(page, "dialog-grant-approval");
  await button(page, "Approve").click();
  await shows(page, "Gave 2 grants");
  await inspect(page, "news");
  await page.reload();
  await page.locator("h1").waitFor();
  for (const [name, address] of Object.entries(PAGES)) {
    await visit(page, address);
    await inspect(page, name);
  }

  await visit(page, "#/try");
  await page.getByLabel("Request").fill("write release notes from the commits since the last tag");
  await button(page, "Rank").click();
  await shows(page, "fits best");
  await inspect(page, "try");
  await visit(page, "#/evolution/H-1");
  await button(page, "Promote").click();
  await button(page, "Continue").click();
  await button(page, "Approve").waitFor();
  await inspect(page, "dialog-promotion");
});

test("nor does what a newcomer sees", async (t) => {
  const page = await open(t, await new Lab(t).ui(), { refusals: ["401"] });
  await inspect(page, "empty-skills");
  await visit(page, "#/evolution");
  await inspect(page, "empty-evolution");
  await button(page, "Sign out").click();
  await shows(page, "needs a token");
  await inspect(page, "sign-in");
});

test("nor do Discover, plans and teaching", async (t) => {
  const { lab } = await publishedProject(t);
  lab.run("add ../market -s pdf-sign -a claude -y");
  const page = await open(t, await lab.ui(), { refusals: ["409"], at: "#/discover" });
  const dialog = page.getByRole("dialog");
  const step = async (control, text, name) => {
    await control.click();
    await shows(page, text);
    await page.waitForFunction(() => !document.querySelector("dialog [aria-disabled]"));
    await inspect(page, name);
  };
  await inspect(page, "discover-empty");
  await page.getByLabel("Task").fill("fill in a PDF form");
  await step(button(page, "Search"), "Matches", "discover");
  await step(button(page.locator(".published", { hasText: "pdf-forms" }), "Preview"), "# Forms", "dialog-preview");
  await step(button(dialog, "Add…"), "Behind the router", "dialog-add");
  await step(button(dialog, "Show the plan"), "Apply this plan?", "dialog-plan");
  await button(dialog, "Cancel").click();
  await button(page, "Add from a source").click();
  await dialog.getByLabel("Source", { exact: true }).fill("../deploy");
  await step(button(dialog, "Continue"), "Whole plugins", "dialog-offers");
  await dialog.getByLabel("Deploys the site").check();
  await step(button(dialog, "Show the plan"), "Apply this plan?", "dialog-plugin");

  fs.appendFileSync(lab.path("project/.claude/skills/pdf-sign/SKILL.md"), "Our line.\n");
  fs.appendFileSync(lab.path("market/pdf-sign/SKILL.md"), "Their line.\n");
  await visit(page, "#/skills/pdf-sign");
  await step(button(page, "Update"), "Nothing was changed", "dialog-conflict");
  await visit(page, "#/try");
  await page.getByLabel("Request").fill("put my autograph on this");
  await step(button(page, "Rank"), "No skill fits", "try-miss");
  await step(button(page, "This should have found…"), "Example", "dialog-teach");
  await dialog.getByLabel("Skill", { exact: true }).fill("pdf-sign");
  await step(button(dialog, "Continue"), "Checked against", "dialog-teaching");
});
