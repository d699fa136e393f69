// Written by skillhold connect, which also replaces it. It names the skills that fit a prompt.
import { execFile } from "node:child_process";

const program = "SKILLHOLD_PROGRAM";

const suggest = (prompt, cwd) =>
  new Promise((resolve) => {
    const done = (error, text) => resolve(error ? "" : text.trim());
    const child = execFile(program, ["hook", "opencode"], { cwd, timeout: 10000 }, done);
    child.stdin.on("error", () => resolve(""));
    child.stdin.end(JSON.stringify({ prompt, cwd }));
  });

export const Skillhold = async ({ directory }) => ({
  "chat.message": async (_, { parts }) => {
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
    const text = typed.length > 0 && (await suggest(typed.map((part) => part.text).join("\n"), directory));
    if (text) {
      parts.push({ ...typed[0], id: `${typed[0].id}s`, text, synthetic: true });
    }
  },
});
