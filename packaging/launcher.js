#!/usr/bin/env node
// The command of the registry's `skillhold` package. The binary is in the one optional dependency that fits the system.
const { spawn } = require("node:child_process");
const fs = require("node:fs");

const isWindows = process.platform === "win32";

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

function findBinary() {
  const name = `skillhold-${process.platform}-${process.arch}`;
  if (!(name in require("../package.json").optionalDependencies)) {
    fail(`there is no package for ${process.platform} on ${process.arch}; use an install script or build from source`);
  }
  try {
    return require.resolve(`${name}/bin/skillhold${isWindows ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${name} is missing; install skillhold again with --include=optional`);
  }
}

// Hooks run on every prompt, and npm may not run install scripts. So the first run puts the binary in this file's place.
// That is safe only where the command is a link to this file: a shim, as on Windows, would hand the binary to Node.
function replaceLauncher(binary) {
  try {
    if (isWindows || !fs.lstatSync(process.argv[1]).isSymbolicLink()) return binary;
    const staged = `${__filename}.${process.pid}`;
    fs.linkSync(binary, staged);
    fs.renameSync(staged, __filename);
    // A rename does nothing if another run has already made the same link.
    fs.rmSync(staged, { force: true });
    return __filename;
  } catch {
    // The package is read-only for this user.
    return binary;
  }
}

const child = spawn(replaceLauncher(findBinary()), process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // A Windows console tells the child itself, and `kill` there would give it no time to clean up.
  process.on(signal, () => isWindows || child.kill(signal));
}
child.on("error", (error) => fail(`cannot start skillhold: ${error.message}`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + require("node:os").constants.signals[signal]));
