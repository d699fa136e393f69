// Opens the dashboard in Chromium. A test fails if its page logs an error, breaks the CSP, or asks another origin.

import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { after } from "node:test";
import { REPOSITORY, windows } from "./lab.mjs";

const { chromium } = createRequire(path.join(process.env.SKILLHOLD_TEST_TOOLS, "npm/"))("playwright-core");
const DASHBOARD = path.join(REPOSITORY, "crates/serve/dashboard");

const home = fs.mkdtempSync(path.join(os.tmpdir(), "skillhold-chromium-"));
const browser = await chromium.launch({
  executablePath: process.env.PATH.split(":")
    .map((folder) => path.join(folder, "chromium"))
    .find(fs.existsSync),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--no-proxy-server"],
  env: { HOME: home, PATH: process.env.PATH },
});
after(async () => {
  await browser.close();
  fs.rmSync(home, { recursive: true, force: true });
});

/** With SKILLHOLD_DASHBOARD_FROM_DISK, an edit of the dashboard needs no new binary. The CSP is still the server's. */
async function serveFromDisk(context, origin) {
  const policy = (await context.request.get(origin)).headers()["content-security-policy"];
  const headers = { "content-security-policy": policy };
  const isFile = ({ pathname }) => pathname === "/" || pathname.startsWith("/assets/");
  await context.route(isFile, (route) => {
    const name = path.basename(new URL(route.request().url()).pathname) || "index.html";
    return route.fulfill({ path: path.join(DASHBOARD, name), headers });
  });
}

/**
 * Returns the page at `server.link`, once it has loaded and, if it is signed in, gone on to `at`. Chromium logs each answer of 400 or more, and each failed
 * connection, as an error; `refusals` names those that the test expects.
 */
export async function open(t, server, { refusals = [], at = "#/skills", ...options } = {}) {
  const usual = { viewport: { width: 1280, height: 800 }, locale: "en-GB", timezoneId: "UTC" };
  const context = await browser.newContext({ ...usual, ...options });
  windows.add(context.once("close", () => windows.delete(context)));
  if (process.env.SKILLHOLD_DASHBOARD_FROM_DISK) await serveFromDisk(context, server.origin);
  const [page, faults] = [await context.newPage(), []];
  const isExpected = (text) => text.startsWith("Failed to load") && refusals.some((one) => text.includes(one));
  page.on("console", (line) => line.type() === "error" && !isExpected(line.text()) && faults.push(line.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (alert) => faults.push(`a script showed: ${alert.message()}`));
  context.on("request", (request) => new URL(request.url()).origin !== server.origin && faults.push(request.url()));
  await page.addInitScript(() => {
    addEventListener("securitypolicyviolation", (event) => console.error(`CSP: ${event.violatedDirective}`));
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(server.link);
  await page.locator("h1").waitFor();
  if (at && (await page.getByRole("navigation", { name: "Pages" }).getByRole("link").count()) > 0)
    await visit(page, at);
  return page;
}

/** Goes to an address of the dashboard, and waits until it is shown. */
export async function visit(page, address) {
  await page.evaluate((hash) => {
    if (location.hash === hash) return;
    location.hash = hash;
    return new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
  }, address);
  await settled(page);
}

export async function settled(page) {
  await page.waitForFunction(() => !document.querySelector("[aria-busy]"));
}

/** Waits until each of `texts` is shown within `scope`. */
export async function shows(scope, ...texts) {
  for (const text of texts) await scope.getByText(text).filter({ visible: true }).first().waitFor();
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const tab = (page, name) => page.getByRole("navigation", { name: "Parts" }).getByRole("link", { name });

/** The text of each cell of the table `name`, by rows, with its white space folded. */
export async function cells(scope, name) {
  const table = scope.getByRole("table", { name, exact: true }).first();
  await table.waitFor();
  // biome-ignore lint/performance/useDomNodeTextContent: only the rendered text has a break between two blocks
  const text = (own) => Array.from(own.tBodies[0].rows, (row) => Array.from(row.cells, (cell) => cell.innerText));
  return (await table.evaluate(text)).map((row) => row.map((cell) => cell.replace(/\s+/g, " ").trim()));
}
