// A team's deployment on loopback: PostgreSQL, two replicas, and nginx in front of them with TLS.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { setTimeout } from "node:timers/promises";

const POSTGRES = path.dirname(fs.realpathSync(path.join(process.env.SKILLHOLD_TEST_TOOLS, "bin/postgres")));
/** PostgreSQL refuses to run as root, and nginx would change its user. Both take a user namespace for another user. */
const AS_ANOTHER = ["--map-user=1", "--map-group=1"];
const UNSHARE = onPath("unshare");
const MOST_TRIES = 300;

function onPath(program) {
  return process.env.PATH.split(":")
    .map((folder) => path.join(folder, program))
    .find(fs.existsSync);
}

function run(lab, program, words) {
  const done = spawnSync(program, words, { cwd: lab.root, env: lab.options.env, encoding: "utf8" });
  assert.equal(done.status, 0, done.stderr);
}

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function until(isReady, what) {
  for (let tries = 0; !isReady(); tries++) {
    assert.ok(tries < MOST_TRIES, `${what} has not started`);
    await setTimeout(100);
  }
}

/** Starts a database, which every later command of `lab` uses. */
export async function useDatabase(lab) {
  const port = String(await freePort());
  lab.write("password", "hunter2");
  const options = "-D data -U team -E UTF8 -A scram-sha-256 --pwfile password --no-sync".split(" ");
  run(lab, UNSHARE, [...AS_ANOTHER, path.join(POSTGRES, "initdb"), ...options]);
  const words = [path.join(POSTGRES, "postgres"), "-D", lab.path("data"), "-h", "127.0.0.1", "-p", port, "-k", ""];
  lab.start(UNSHARE, [...AS_ANOTHER, ...words], (child) => child.kill("SIGINT"));
  await until(
    () => spawnSync(path.join(POSTGRES, "pg_isready"), ["-h", "127.0.0.1", "-p", port]).status === 0,
    "PostgreSQL",
  );
  lab.options.env.SKILLHOLD_DATABASE = `postgres://team:hunter2@127.0.0.1:${port}/postgres`;
}

/** The proxy takes the replicas in turn. `passed` lists each request with the replica that has answered it. */
export async function replicasBehindProxy(lab) {
  const address = `127.0.0.1:${await freePort()}`;
  const origin = `https://${address}`;
  const replicas = [await lab.team("--url", origin), await lab.team("--url", origin)];
  const certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem";
  run(lab, onPath("openssl"), certificate.split(" "));
  const buffers = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  lab.write(
    "nginx.conf",
    `daemon off; master_process off; pid nginx.pid; events {}
    http {
      ${buffers.join(" ")}
      log_format passed '$upstream_addr $request_method $uri $status';
      access_log access.log passed;
      upstream replicas { ${replicas.map((replica) => `server ${new URL(replica.origin).host};`).join(" ")} }
      server {
        listen ${address} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / {
          proxy_pass http://replicas;
          proxy_set_header Host $http_host;
          proxy_set_header X-Forwarded-For $remote_addr;
        }
      }
    }`,
  );
  lab.start(UNSHARE, [...AS_ANOTHER, "/usr/sbin/nginx", "-p", lab.root, "-c", "nginx.conf", "-e", "error.log"]);
  await until(() => lab.exists("nginx.pid"), "nginx");
  const passed = () =>
    fs
      .readFileSync(lab.path("access.log"), "utf8")
      .trim()
      .split("\n")
      .map((line) => line.split(" "));
  return { link: origin, origin, replicas, passed };
}
