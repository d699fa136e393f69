// The dashboard as a team deploys it: through a TLS proxy, to two replicas on PostgreSQL.

import assert from "node:assert/strict";
import { test } from "node:test";
import { alike } from "./agent.mjs";
import { button, open, shows, visit } from "./chromium.mjs";
import { replicasBehindProxy, useDatabase } from "./cluster.mjs";
import { approve, assertGuarded, awaitingApproval, send, signIn, tokens } from "./guards.mjs";
import { KEEP_TEXT } from "./lab.mjs";
import { COAT, skillText, smallProject } from "./projects.mjs";

const EXAMPLE = "set up my laptop for hacking";

test("a reviewer signs in, decides and teaches, whichever replica answers, and others' pages follow", async (t) => {
  const lab = smallProject(t);
  lab.policy(KEEP_TEXT);
  await useDatabase(lab);
  const [consumer, reviewer] = tokens(lab);
  const proxy = await replicasBehindProxy(lab);
  // Evidence counts once two tokens agree. Each report goes to the replica that has not seen its search.
  const [one, other] = proxy.replicas;
  for (const [at, request] of alike(COAT, 30).entries()) {
    const token = at % 2 ? consumer : reviewer;
    const { correlation_id } = await send(one, "api/v1/find", { request }, token);
    const report = { correlation_id, name: "forecast", outcome: "success" };
    assert.equal((await send(other, "api/v1/outcomes", report, token)).status, 200);
  }
  const signedIn = async (token, at) => {
    // The certificate is the test's own.
    const page = await open(t, proxy, { refusals: ["401", "409"], ignoreHTTPSErrors: true });
    await signIn(page, token);
    await button(page, "Sign out").waitFor();
    await visit(page, at);
    return page;
  };
  const [deciding, watching] = [await signedIn(reviewer, "#/evolution"), await signedIn(reviewer, "#/evolution")];
  const browsing = await signedIn(consumer, "#/skills");
  const allFind = async (request, skill) => {
    for (const replica of proxy.replicas) {
      const first = async () => (await send(replica, "view/try", { request }, consumer)).data.matches[0]?.name;
      // A replica reads what another has decided at intervals.
      for (let tries = 0; (await first()) !== skill; tries++) {
        assert.ok(tries < 100, `${replica.origin} does not find ${skill}`);
        await browsing.waitForTimeout(100);
      }
    }
  };

  await button(deciding, "Run a step").click();
  await shows(deciding, "1 awaiting a decision");
  await visit(deciding, "#/evolution/H-1");
  await button(deciding, "Promote").click();
  await button(deciding, "Continue").click();
  await approve(deciding, "Promoted H-1");
  await shows(watching.getByRole("table", { name: "Hypotheses" }), "Promoted");
  await allFind(`${COAT} Lima`, "forecast");

  await visit(deciding, "#/try");
  await deciding.getByLabel("Request").fill(EXAMPLE);
  await button(deciding, "Rank").click();
  await button(deciding, "This should have found…").click();
  await deciding.getByRole("dialog").getByLabel("Skill", { exact: true }).fill("toolchain");
  const asked = await awaitingApproval(deciding, button(deciding, "Continue"));
  for (const replica of proxy.replicas) await assertGuarded(replica, asked, reviewer, consumer);
  await approve(deciding, "Taught toolchain, as H-2");
  await allFind(EXAMPLE, "toolchain");
  assert.deepEqual(
    lab.json("evolve status").decisions.map(({ actor }) => actor.id),
    ["reviewer-1", "reviewer-1"],
  );

  lab.write("kit/notes/SKILL.md", skillText("notes", "Keeps the notes of a meeting.", "Notes."));
  lab.run("add ../kit -s notes -a claude -y");
  await shows(browsing, "Keeps the notes of a meeting");
  const answering = new Set(
    proxy
      .passed()
      .filter(([, , path]) => path.startsWith("/view/"))
      .map(([replica]) => replica),
  );
  assert.deepEqual(answering, new Set(proxy.replicas.map(({ origin }) => new URL(origin).host)));

  lab.run("token revoke reviewer-1");
  await shows(watching, "may have been revoked");
});
