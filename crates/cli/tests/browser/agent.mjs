// A scripted stand-in for an agent, which makes traffic over MCP.

import assert from "node:assert/strict";

const LETTERS = "bcdfghjkmnpqrtvwxz";

/** `count` distinct requests: `start`, and a made-up name. */
export function alike(start, count) {
  const letter = (at) => LETTERS[Math.floor(at) % LETTERS.length];
  return Array.from({ length: count }, (_, at) => `${start} Z${letter(at)}o${letter(at / 18)}a${letter(at / 324)}k`);
}

/** Makes each of `requests`, loads `skill`, and reports the `outcome` that its place in the list gives. */
export async function traffic(lab, requests, skill, outcome = () => "success") {
  const { child, line, stop } = lab.start(null, ["serve"], (server) => server.stdin.end());
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 0;
  const ask = async (method, params) => {
    send({ id: ++id, method, params });
    for (;;) {
      const answer = JSON.parse(await line());
      if (answer.id === id) return answer.result;
    }
  };
  const call = async (name, values) => (await ask("tools/call", { name, arguments: values })).structuredContent;
  await ask("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "scripted", version: "1" },
  });
  send({ method: "notifications/initialized" });
  for (const [at, request] of requests.entries()) {
    const { correlation_id } = await call("find_skill", { request });
    await call("load_skill", { name: skill, correlation_id });
    const reported = await call("report_outcome", { correlation_id, name: skill, outcome: outcome(at) });
    assert.equal(reported.status, "ok");
  }
  await stop();
}
