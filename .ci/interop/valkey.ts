// A Valkey cluster, and a primary under Sentinel. All listen on loopback.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

import { Daemon, freePort, scratchFolder, valkey } from "./cluster.ts";

export const PASSWORD = "hunter2";

export async function cli({ port }: Daemon, ...words: string[]): Promise<string> {
  const env = { ...process.env, REDISCLI_AUTH: PASSWORD };
  return (await promisify(execFile)("valkey-cli", ["-p", `${port}`, ...words], { env })).stdout;
}

export async function until(what: string, holds: () => Promise<boolean>) {
  const deadline = Date.now() + 60_000;
  while (!(await holds())) {
    assert.ok(Date.now() < deadline, what);
    await setTimeout(100);
  }
}

async function node(t: TestContext, ...args: string[]) {
  const [port, folder] = [await freePort(), await scratchFolder(t)];
  const secured = ["--requirepass", PASSWORD, "--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0"];
  return valkey(t, port, ["--port", `${port}`, "--dir", folder, ...secured, ...args]).start();
}

export const isPrimary = async (daemon: Daemon) => (await cli(daemon, "ROLE")).startsWith("master");
const isInStep = async (daemon: Daemon) => /role:master|master_link_status:up/u.test(await cli(daemon, "INFO", "replication"));
export const urlOf = ({ port }: Daemon) => `redis://:${PASSWORD}@127.0.0.1:${port}`;

/** Three primaries, and then a standby for each. */
export async function valkeyCluster(t: TestContext): Promise<[Daemon, ...Daemon[]]> {
  const member = async () => node(t, "--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--cluster-port", `${await freePort()}`);
  const nodes: [Daemon, ...Daemon[]] = [await member()];
  while (nodes.length < 6) nodes.push(await member());
  await cli(nodes[0], "--cluster", "create", ...nodes.map(({ port }) => `127.0.0.1:${port}`), "--cluster-replicas", "1", "--cluster-yes");
  for (const each of nodes) {
    await until("the cluster forms", async () => (await cli(each, "CLUSTER", "INFO")).includes("cluster_state:ok") && isInStep(each));
  }
  return nodes;
}

/** A primary named `main`, its standby, and three sentinels. */
export async function underSentinel(t: TestContext) {
  const primary = await node(t);
  const standby = await node(t, "--replicaof", "127.0.0.1", `${primary.port}`);
  await until("the standby has the data", () => isInStep(standby));
  const sentinels: Daemon[] = [];
  while (sentinels.length < 3) {
    const [port, file] = [await freePort(), join(await scratchFolder(t), "sentinel.conf")];
    const settings = [`monitor main 127.0.0.1 ${primary.port} 2`, `auth-pass main ${PASSWORD}`, "down-after-milliseconds main 1000", "failover-timeout main 3000"];
    await writeFile(file, `bind 127.0.0.1\nport ${port}\nrequirepass ${PASSWORD}\n${settings.map((line) => `sentinel ${line}\n`).join("")}`);
    sentinels.push(await new Daemon(t, port, "valkey-server", [file, "--sentinel"]).start());
  }
  for (const each of sentinels) {
    await until("the sentinels meet", async () => /slaves=1,sentinels=3/u.test(await cli(each, "INFO", "sentinel")));
  }
  return { primary, standby, sentinels };
}
