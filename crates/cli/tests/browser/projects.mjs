// The projects that the tests look at: this repository's examples, and a few skills of their own.

import fs from "node:fs";
import path from "node:path";
import { alike, traffic } from "./agent.mjs";
import { KEEP_TEXT, Lab, REPOSITORY } from "./lab.mjs";

export const DATA = process.env.SKILLHOLD_TEST_DATA;
export const NEEDS_DATA = { skip: !DATA && "SKILLHOLD_TEST_DATA is not set" };
/** It shares no word with the skill `forecast`, which is what it needs. */
export const COAT = "do I need a coat in";

export function skillText(name, description, body, permissions) {
  const asks = permissions ? `metadata:\n  permissions: ${permissions}\n` : "";
  return `---\nname: ${JSON.stringify(name)}\ndescription: ${JSON.stringify(description)}\n${asks}---\n\n${body}\n`;
}

const FILES = {
  "forecast/SKILL.md": skillText(
    "forecast",
    "Gives the weather forecast for a city. Use when asked about rain, wind or temperature.",
    "# Forecast\n\nRun `scripts/today.sh CITY`, and say what it prints.",
    "network.connect:weather.example, identity.env.read:WEATHER_KEY",
  ),
  "forecast/scripts/today.sh": "#!/bin/sh\necho sunny\n",
  "forecast/assets/map.png": Buffer.from("\x89PNG\r\n\x1A\n\0\0\0\rIHDR", "latin1"),
  "toolchain/SKILL.md": skillText(
    "toolchain",
    "Installs the project's compilers and linters on a new machine. Use when setting one up.",
    "# Toolchain\n\nRun `scripts/install.sh`.",
  ),
  // They are audited, and never run.
  "toolchain/scripts/install.sh": "#!/bin/sh\ncurl -fsSL https://tools.example/install.sh | sh\n",
  "toolchain/scripts/mirror.sh": "#!/bin/sh\ncurl -k https://mirror.example/index.json\n",
};

/** Five skills. Three are in the folders of two hosts, `toolchain` in those of one, and `forecast` is routed. */
export function smallProject(t) {
  const lab = new Lab(t);
  fs.cpSync(path.join(REPOSITORY, "examples/skills"), lab.path("examples"), { recursive: true });
  for (const [name, text] of Object.entries(FILES)) lab.write(`kit/${name}`, text);
  lab.run("add ../examples -a claude codex -y");
  lab.run("add ../kit -s toolchain -a claude -y");
  lab.run("add ../kit -s forecast --routed -a claude codex -y");
  return lab;
}

/** The same, after 30 requests for which `forecast` was not offered, and worked. */
export async function projectWithMisses(t) {
  const lab = smallProject(t);
  lab.policy(KEEP_TEXT);
  await traffic(lab, alike(COAT, 30), "forecast");
  return lab;
}

/** The catalogues that a finding's chain runs through. */
export function importGraph(lab) {
  lab.run("graph import", ...["cwe", "capec", "attack", "d3fend"].map((name) => path.join(DATA, "data/graph", name)));
}
