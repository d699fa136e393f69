// A scratch home and project, and the binary run in them with nothing of this machine's environment.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

const BINARY = process.env.SKILLHOLD_BINARY;
assert.ok(BINARY, "SKILLHOLD_BINARY is not set; run these tests with scripts/test-browser");

export const REPOSITORY = path.resolve(import.meta.dirname, "../../../..");
export const KEEP_TEXT = '[[rule]]\ncapability = "telemetry.usage.record"\ndecision = "allow"\n';

/** All that the binary and the skills' scripts may start, unless a test asks for hosts. */
const PROGRAMS = ["sh", "git", "script"];

/** The open browser windows. They close before their servers stop, since a page that follows changes keeps asking. */
export const windows = new Set();

export class Lab {
  #stops = [];

  /** It is cleared away when the test `t` ends. */
  constructor(t) {
    this.root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "skillhold-browser-")));
    for (const folder of ["home", "bin", "project/.git"]) fs.mkdirSync(this.path(folder), { recursive: true });
    for (const program of PROGRAMS) {
      const found = process.env.PATH.split(":")
        .map((folder) => path.join(folder, program))
        .find(fs.existsSync);
      fs.symlinkSync(found, this.path(`bin/${program}`));
    }
    const env = { HOME: this.path("home"), PATH: this.path("bin"), GIT_CONFIG_NOSYSTEM: "1" };
    this.options = { cwd: this.path("project"), env };
    t.after(async () => {
      await Promise.all(Array.from(windows, (window) => window.close()));
      await Promise.all(this.#stops.map((stop) => stop()));
      fs.rmSync(this.root, { recursive: true, force: true });
    });
  }

  /** Puts the real Claude Code and Codex on the `PATH`, for `verify` and `doctor` to start. */
  withHosts() {
    for (const host of ["claude", "codex"]) {
      fs.symlinkSync(path.join(process.env.SKILLHOLD_TEST_TOOLS, "hosts/bin", host), this.path(`bin/${host}`));
    }
  }

  path(name) {
    return path.join(this.root, name);
  }

  exists(name) {
    return fs.existsSync(this.path(name));
  }

  write(name, text) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), text);
  }

  policy(text) {
    this.write("home/.config/skillhold/policy.toml", text);
  }

  /** Runs `words`, which are split at spaces, and then `more`, which are not. Exit 1 is a finding, and no fault. */
  run(words, ...more) {
    const done = spawnSync(BINARY, [...words.split(" "), ...more], {
      ...this.options,
      encoding: "utf8",
      maxBuffer: 1e9,
    });
    assert.ok(done.status === 0 || done.status === 1, `${words}: exit ${done.status}\n${done.stdout}${done.stderr}`);
    return done.stdout;
  }

  json(words, ...more) {
    return JSON.parse(this.run(`--json ${words}`, ...more));
  }

  /** Starts a program that stays, and returns it with the lines that it prints. */
  start(program, words, end = (child) => child.kill()) {
    const child = spawn(program ?? BINARY, words, this.options);
    const ended = once(child, "close");
    const stop = () => {
      if (child.exitCode === null && child.signalCode === null) end(child);
      return ended;
    };
    let complaints = "";
    child.stderr.on("data", (text) => {
      complaints += text;
    });
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const line = async () => (await lines.next()).value ?? assert.fail(`${words.join(" ")} has ended: ${complaints}`);
    this.#stops.push(stop);
    return { child, line, stop };
  }

  /** `skillhold ui`, as a person starts it at a terminal. */
  ui() {
    const command = `exec '${BINARY}' ui --no-open --color never`;
    return linked(this.start("script", ["-qec", command, "/dev/null"], (child) => child.stdin.write("\x03")));
  }

  /** The same, as an agent or a script would start it. */
  unattendedUi() {
    return linked(this.start(null, ["ui", "--no-open"]));
  }

  team(...more) {
    return linked(this.start(null, ["serve", "--http", "127.0.0.1:0", "--rate", "100000", ...more]));
  }
}

async function linked({ line, stop }) {
  for (;;) {
    const [link] = /http:\/\/127\.0\.0\.1:\d+\S*/.exec(await line()) ?? [];
    if (link) return { link, origin: new URL(link).origin, stop };
  }
}
