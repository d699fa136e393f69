// The loop: from pressures through a step and an experiment to decisions.

import assert from "node:assert/strict";
import { test } from "node:test";
import { alike, traffic } from "./agent.mjs";
import { button, cells, link, open, shows, tab, visit } from "./chromium.mjs";
import { approve, assertNamesNoFlag, signIn, tokens } from "./guards.mjs";
import { COAT, projectWithMisses, smallProject } from "./projects.mjs";

const APPROVALS = { refusals: ["409"] };

const firstMatch = (lab) => lab.json("find", `${COAT} Lima`).data.matches[0]?.name;
const decided = (lab) =>
  lab.json("evolve status").decisions.map((one) => `${one.actor.type} ${one.ruling}: ${one.reason}`);

test("a pressure leads to a revision, which is promoted and undone", async (t) => {
  const lab = await projectWithMisses(t);
  const page = await open(t, await lab.ui(), APPROVALS);
  const dialog = page.getByRole("dialog");
  await link(page, "Evolution").click();
  await tab(page, "Use").click();
  assert.deepEqual((await cells(page, "Use of each skill"))[0], ["forecast", "0", "30", "0", "30", "0", "0", "100%"]);
  await shows(page, "Not used: 4 skills");
  await tab(page, "Usage patterns").click();
  const [pressure] = lab.json("evolve pressures").pressures;
  await shows(
    page,
    "Poor discoverability",
    "30 distinct requests",
    pressure.examples[0],
    pressure.evidence[0].split(":")[1],
  );

  await button(page, "Run a step").click();
  await shows(page, "1 awaiting a decision");
  await tab(page, "Hypotheses").click();
  await link(page, "H-1").click();
  const { hypothesis, diff, experiments } = lab.json("evolve show H-1");
  await page.getByRole("button", { name: "Show more" }).click();
  const lines = await page.locator(".diff .added").allTextContents();
  assert.deepEqual(
    lines,
    diff.added.map(({ text }) => `+forecast is for “${text}”`),
  );
  const guardrails = await cells(page, "Guardrails");
  assert.deepEqual(
    guardrails.map((row) => row[2]),
    experiments[0].guardrails.map(() => "Passed"),
  );
  const correctness = experiments[0].cohorts.map(({ fitness }) => fitness.correctness.toFixed(2));
  assert.deepEqual((await cells(page, "Scores")).find(([name]) => name === "Correctness").slice(1), correctness);
  await link(page, pressure.id).click();
  await shows(page, `Usage pattern ${pressure.id}`);
  await page.goBack();

  await button(page, "Promote").click();
  await button(dialog, "Continue").click();
  await shows(dialog, "Promote H-1?", "forecast is for");
  await button(dialog, "Cancel").click();
  assert.deepEqual([decided(lab), firstMatch(lab)], [[], undefined]);
  await button(page, "Promote").click();
  await dialog.getByLabel("Reason").fill("people ask that way");
  await button(dialog, "Continue").click();
  await button(dialog, "Approve").click();
  await shows(page, `Promoted H-1. ${hypothesis.revision} is in force`);
  assert.deepEqual([decided(lab), firstMatch(lab)], [["human promote: people ask that way"], "forecast"]);

  await link(page, "Try").click();
  await page.getByLabel("Request").fill(`${COAT} Lima`);
  await button(page, "Rank").click();
  await shows(page, "forecast fits best", "Learned");
  await visit(page, `#/evolution/${hypothesis.revision}`);
  await shows(page, `${diff.added.length} changes in all`, "R-base");

  await visit(page, "#/evolution/H-1");
  await button(page, "Undo").click();
  await dialog.getByLabel("Reason").fill("too soon");
  await button(dialog, "Undo").click();
  await shows(page, "Undid H-1. R-base is in force");
  assert.deepEqual([decided(lab)[1], firstMatch(lab)], ["human undo: too soon", undefined]);
  assert.deepEqual(
    (await cells(page, "Decisions")).map(([what]) => what),
    ["D-2 Undo H-1", "D-1 Promote H-1"],
  );
});

test("a live experiment is started, drawn with its bounds, and rejected", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve step");
  const page = await open(t, await lab.ui(), APPROVALS);
  const dialog = page.getByRole("dialog");
  await visit(page, "#/evolution/H-1");
  await button(page, "Start a live experiment").click();
  await button(dialog, "Continue").click();
  await button(dialog, "Approve").click();
  await shows(page, "Started a live experiment of H-1", "once both cohorts have an outcome");

  // Too few for it to win.
  await traffic(lab, alike("need my coat at", 12), "forecast");
  await page.reload();
  const { course } = lab.json("evolve show H-1").experiments.at(-1);
  const chart = page.getByRole("img", { name: `After ${course.at(-1)[0]} outcomes` });
  const vertices = async (shape) => {
    return (await chart.locator(shape).getAttribute("points")).split(" ").map((pair) => pair.split(",").map(Number));
  };
  const [line, band] = [await vertices("polyline"), await vertices("polygon")];
  assert.deepEqual([line.length, band.length], [course.length, course.length * 2]);
  assert.ok(
    line.every(([, y], at) => band[at][1] <= y && y <= band.at(-1 - at)[1]),
    "the bounds hold the estimate",
  );
  await page.getByText("The same as a table").click();
  const [outcomes, { lower, estimate, upper }] = course.at(-1);
  const shown = (await cells(page, "The effect over time")).at(-1).map((cell) => Number(cell.replace("−", "-")));
  assert.deepEqual(shown, [outcomes, ...[lower, estimate, upper].map((value) => Math.round(value * 1000) / 10)]);

  await button(page, "Reject").click();
  await button(dialog, "Reject").click();
  await shows(page.locator("h1"), "Rejected");
  assert.equal(lab.json("evolve show H-1").experiments.at(-1).status, "stopped");
});

test("overruling takes a reason, and a move is approved twice: as a hypothesis, and as a plan", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve propose -s toolchain --route --guardrail", "success_rate >= 0.99");
  const page = await open(t, await lab.ui(), { refusals: ["409", "422"] });
  const dialog = page.getByRole("dialog");
  const isListed = () => lab.exists("project/.claude/skills/toolchain");
  await visit(page, "#/evolution/H-1");
  await shows(page, "toolchain moves behind the router", "Breached");
  await button(page, "Promote").click();
  await button(dialog, "Continue").click();
  await shows(dialog.getByRole("alert"), "H-1 has not passed", "overrule that with “Overrule”");
  await assertNamesNoFlag(dialog);
  await dialog.getByLabel("Overrule").check();
  await button(dialog, "Continue").click();
  assert.equal(await dialog.locator("input:invalid").count(), 1);
  await dialog.getByLabel("Reason", { exact: true }).fill("it is seldom needed");
  await button(dialog, "Continue").click();
  await shows(dialog, "Promote H-1", "You are overruling");
  await button(dialog, "Approve").click();
  await shows(dialog, "Route toolchain", "remove .claude/skills/toolchain");
  assert.deepEqual([decided(lab), isListed()], [[], true]);
  await button(dialog, "Approve").click();
  await shows(page, "Promoted H-1");
  assert.deepEqual(
    [decided(lab), isListed()],
    [["human promote: it is seldom needed (the gates were overruled)"], false],
  );

  await button(page, "Undo").click();
  await button(dialog, "Undo").click();
  await shows(dialog, "Unroute toolchain");
  await button(dialog, "Approve").click();
  await shows(page, "Undid H-1");
  assert.equal(isListed(), true);
});

test("an undo says that the committed file still has the change, and a reason outlasts a live update", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve step");
  const page = await open(t, await lab.ui(), { ...APPROVALS, at: "#/evolution/H-1" });
  const dialog = page.getByRole("dialog");
  await button(page, "Promote").click();
  await button(dialog, "Continue").click();
  await approve(page, "Promoted H-1");
  lab.run("evolve commit --approve", lab.json("evolve commit --dry-run").digest_sha256);
  await button(page, "Undo").click();
  await dialog.getByLabel("Reason").fill("too soon");
  lab.run("find the weather");
  await page.waitForResponse(/view\/stamps/);
  await page.waitForResponse(/view\/stamps/);
  await button(dialog, "Undo").click();
  await shows(page, "skillhold.revision.json still has H-1");
  assert.equal(decided(lab)[1], "human undo: too soon");
});

test("searches that found nothing are counted beside the outcomes", async (t) => {
  const lab = smallProject(t);
  await traffic(lab, ["the weather forecast"], "forecast");
  for (const request of alike("book a table at", 5)) lab.run("find", request);
  const page = await open(t, await lab.ui(), { at: "#/evolution" });
  await shows(page.locator(".figure", { hasText: "Found a skill" }), "16.7%", "5 of 6 searches found nothing");
  await shows(page.locator(".figure", { hasText: "Worked when used" }), "100%", "Of 1 reported outcome");
  assert.match(lab.run("evolve status"), /No skill fitted in 5 of the searches/);
});

test("a move is not offered a live experiment, nor on a team's server a promotion", async (t) => {
  const lab = await projectWithMisses(t);
  lab.run("evolve propose -s toolchain --route");
  const rulings = (page) => page.locator(".heading").getByRole("button").allTextContents();
  assert.deepEqual(await rulings(await open(t, await lab.ui(), { at: "#/evolution/H-1" })), ["Reject", "Promote"]);
  const [, reviewer] = tokens(lab);
  const page = await open(t, await lab.team(), { refusals: ["401"] });
  await signIn(page, reviewer);
  await button(page, "Sign out").waitFor();
  await visit(page, "#/evolution/H-1");
  await shows(page, "It changes what is installed");
  assert.deepEqual(await rulings(page), ["Reject"]);
});
