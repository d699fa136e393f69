// Takes the official TypeScript client through the server, and prints what it was given.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { SkillsClient } from "@modelcontextprotocol/client/ext/skills";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { parse } from "yaml";

const [mode, place, token] = process.argv.slice(2);
const client = new Client({ name: "tour", version: "1" }, { versionNegotiation: { mode } });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(
  token
    ? new StreamableHTTPClientTransport(new URL(place), { requestInit })
    : new StdioClientTransport({ command: place, args: ["serve"] }),
);
const call = (name, values) => client.callTool({ name, arguments: values });

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const found = await call("find_skill", { request: "merge these PDF files" });
const { correlation_id, data } = found.structuredContent;
const results = [
  found,
  await call("load_skill", { name: data.matches[0].name, correlation_id }),
  await call("load_skill", { name: data.matches[0].name, file: "scripts/merge.sh" }),
  await call("find_skill", { request: "zebra" }),
  await call("load_skill", { name: "nonesuch" }),
];

// This client throws unless each file has its listed digest, and each SKILL.md its listed frontmatter.
const extension = new SkillsClient(client, { parseFrontmatter: parse });
const skills = [];
for (const listed of (await extension.list()).skills) {
  const { skill } = await extension.get(listed.uri);
  await Promise.all(skill.resources.map((file) => extension.read(skill, file.uri)));
  skills.push((await extension.read(skill)).text);
}

const envelopes = results.map((result) => result.structuredContent);
const texts = results.map((result) => result.content[0].text);
console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), tools, envelopes, texts, skills }));
await client.close();
