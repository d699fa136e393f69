// Written by skillhold connect, which also replaces it. It names the skills that fit a prompt, and
// stops a tool call that would go around their permissions.
import { execFile } from "node:child_process";

const program = "SKILLHOLD_PROGRAM";

const ask = (event, cwd) =>
  new Promise((resolve) => {
    const done = (error, text) => resolve(error ? "" : text.trim());
    // On Windows the program may be npm's .cmd file, which only a shell can start.
    const options = { cwd, timeout: 10000, shell: process.platform === "win32" };
    const child = execFile(program, ["SKILLHOLD_ARGUMENTS"], options, done);
    child.stdin.on("error", () => resolve(""));
    child.stdin.end(JSON.stringify({ ...event, cwd }));
  });

export const Skillhold = async ({ directory }) => ({
  "chat.message": async (_, { parts }) => {
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
    const text = typed.length > 0 && (await ask({ prompt: typed.map((part) => part.text).join("\n") }, directory));
    if (text) {
      parts.push({ ...typed[0], id: `${typed[0].id}s`, text, synthetic: true });
    }
  },
  "tool.execute.before": async ({ tool }, { args }) => {
    const reason = await ask({ tool_name: tool, tool_input: args }, directory);
    if (reason) {
      throw new Error(reason);
    }
  },
});
