// A skill's stage in a host, beside `status` and `verify` with the real Claude Code and Codex.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { button, cells, open, settled, shows, visit } from "./chromium.mjs";
import { Lab } from "./lab.mjs";
import { skillText } from "./projects.mjs";

const HOSTS = ["claude-code", "codex"];
const SEED = 20;
const STEPS = 16;

function verifiedProject(t, names) {
  const lab = new Lab(t);
  lab.withHosts();
  for (const name of names) lab.write(`kit/${name}/SKILL.md`, skillText(name, `Counts the ${name}s.`, "Count them."));
  lab.run("add ../kit -a claude codex -y");
  lab.run("verify");
  return lab;
}

/** Each skill's badges, and its cells. */
async function rows(page) {
  await button(page, "Refresh").click();
  await settled(page);
  const all = await cells(page, "Skills by hosts");
  return Object.fromEntries(all.map(([about, ...hosts]) => [about.split(" ")[0], { about, hosts }]));
}

test("a skill that is no longer there is absent, whatever it was verified as", async (t) => {
  const lab = verifiedProject(t, ["apple", "berry", "cherry", "date"]);
  const page = await open(t, await lab.ui());
  const stages = async () => Object.values(await rows(page)).map(({ hosts }) => hosts);
  assert.deepEqual(await stages(), Array(4).fill(["Loaded", "Loaded, name only"]));

  lab.run("disable apple -y");
  fs.rmSync(lab.path("project/.claude/skills/berry"));
  lab.write("project/.agents/skills/cherry/SKILL.md", "name: cherry\n\nCount them.\n");
  lab.write("home/.claude/skills/date/SKILL.md", skillText("date", "Tells the date.", "Look."));
  const now = await cells(page, "Skills by hosts").then(() => rows(page));
  const [apple, berry, cherry] = Object.values(now).map(({ hosts }) => hosts);
  assert.deepEqual(
    [apple, berry, cherry],
    [
      ["Absent", "Absent"],
      ["Absent", "Loaded, name only"],
      ["Absent", "Absent"],
    ],
  );
  const dates = (await cells(page, "Skills by hosts")).slice(3).map((row) => row.slice(1));
  assert.deepEqual(dates, [
    ["Shadowed", "Loaded, name only"],
    ["Written", ""],
  ]);

  await visit(page, "#/overview");
  await shows(page, "shadows this one", "Codex sends the model its name");
});

test("a skill that its host does not tell the model of is not plainly loaded, and Measure names it", async (t) => {
  const lab = verifiedProject(t, ["zucchini"]);
  for (let at = 0; at < 400; at++) {
    const name = `one-of-so-many-that-their-names-alone-pass-the-budget-${at}`;
    lab.write(`project/.agents/skills/${name}/SKILL.md`, skillText(name, "Takes room.", "Go."));
  }
  lab.write("project/.agents/skills/no-words/SKILL.md", "---\nname: no-words\n---\nGo.\n");
  const said = lab.run("verify");
  const page = await open(t, await lab.ui());
  await visit(page, "#/skills?q=zucchini");
  const [, inCodex] = (await rows(page)).zucchini.hosts;
  assert.equal(inCodex, "Loaded, not advertised");
  assert.ok(said.includes(inCodex.toLowerCase()), said);
  await button(page, "Measure").click();
  const codex = page.getByRole("listitem").filter({ has: page.getByRole("heading", { name: "Codex" }) });
  await codex.getByRole("link", { name: "no-words" }).waitFor({ timeout: 120_000 });
});

test("over a seeded series of changes the page says what status and verify say", async (t) => {
  const names = ["apple", "berry", "cherry", "date"];
  const lab = verifiedProject(t, names);
  const page = await open(t, await lab.ui());
  let seed = SEED;
  const pick = (all) => {
    seed = (seed * 48271) % 2147483647;
    return all[seed % all.length];
  };
  const text = (name) => `project/.agents/skills/${name}/SKILL.md`;
  const remove = (path) => fs.rmSync(lab.path(path), { recursive: true, force: true });
  const changes = {
    disable: (name) => lab.run(`disable ${name} -y`),
    enable: (name) => lab.run(`enable ${name} -y`),
    route: (name) => lab.run(`route ${name} -y`),
    unroute: (name) => lab.run(`unroute ${name} -y`),
    restore: (name) => lab.run(`restore ${name} -y`),
    sync: () => lab.run("sync -y"),
    edit: (name) => lab.exists(text(name)) && fs.appendFileSync(lab.path(text(name)), "And once more.\n"),
    unlink: (name) => remove(`project/.claude/skills/${name}`),
    delete: (name) => remove(`project/.agents/skills/${name}`),
  };
  const seen = new Set();
  for (let step = 0; step < STEPS; step++) {
    const [kind, name] = [pick(Object.keys(changes)), pick(names)];
    changes[kind](name);
    const before = await rows(page);
    const { results } = lab.json("verify");
    const [after, { skills }, listed] = [await rows(page), lab.json("status"), lab.json("list").skills];
    for (const { name: own, state } of skills) {
      const story = `step ${step}, ${kind} ${name}: ${own} is ${state}`;
      assert.equal(after[own].about.toLowerCase().includes(` ${state} `), state !== "ok", story);
      for (const [at, host] of HOSTS.entries()) {
        const result = results.find((one) => one.name === own && one.host === host);
        const codes = result?.remarks.map(({ code }) => code) ?? [];
        const isRouted = state !== "disabled" && listed.find((one) => one.name === own).routed;
        const loaded = codes.includes("no_receipt")
          ? "Written"
          : `Loaded${codes.includes("name_only") ? ", name only" : ""}`;
        const expected = isRouted ? "Routed" : result?.outcome === "loaded" ? loaded : "Absent";
        assert.equal(after[own].hosts[at], expected, `${story} in ${host}: ${codes}`);
        // Before `verify` has looked, the page may know less, and must claim no more.
        assert.ok([expected, loaded === expected && "Written"].includes(before[own].hosts[at]), `${story} in ${host}`);
        seen.add(expected);
      }
    }
  }
  assert.deepEqual([...seen].sort(), ["Absent", "Loaded", "Loaded, name only", "Routed", "Written"]);
});
