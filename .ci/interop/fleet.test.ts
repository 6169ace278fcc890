// Twenty replicas behind nginx: on a Valkey cluster, under Sentinel, and while they are upgraded.
// `RELEASED` names the example `everything` of release 0.1.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { test, type TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

import { CALLS, cancelled, compute, listen, outcomeOf, stateless, TASKS } from "./calls.ts";
import { type Daemon, freePort, nginx, replica, valkey } from "./cluster.ts";
import { endpoint, underLoad } from "./load.ts";
import { cli, isPrimary, PASSWORD, underSentinel, until, urlOf, valkeyCluster } from "./valkey.ts";

const options = { timeout: 600_000 };
const SIZE = 20;
const UNAVAILABLE = /^(?:session|task): .*(?:shared store is unavailable|No replica has taken this answer)/u;

async function fleet(t: TestContext, MCP_REDIS_URL: string, size: number, program?: string) {
  const port = await freePort();
  const env = { MCP_REDIS_URL, MCP_ALLOWED_ORIGINS: `http://127.0.0.1:${port}`, MCP_LOG_REQUESTS: "full", MCP_LOG_FORMAT: "json" };
  const replicas: Daemon[] = [];
  while (replicas.length < size) replicas.push(await replica(t, env, program));
  await nginx(t, port, replicas, "");
  return { url: `http://127.0.0.1:${port}/mcp`, replicas, env };
}

/** Each call of `slow_compute` has a label of its own, which the log of its request repeats. */
function assertNoneRanTwice(t: TestContext, replicas: Daemon[]) {
  const lines = replicas.flatMap(({ log }) => log.split("\n")).filter((line) => line.includes("slow_compute"));
  const labels = lines.flatMap((line) => /label\W+([\da-f-]{36})/u.exec(line)?.[1] ?? []);
  t.diagnostic(`${labels.length} logged calls, of which ${labels.length - new Set(labels).size} ran twice`);
  assert.ok(labels.length > 100);
  assert.equal(new Set(labels).size, labels.length);
}

/** Kills `primary` under load, and reports each task that was acknowledged before and is then gone. */
async function failOver(t: TestContext, url: string, primary: Daemon, hasRecovered: () => Promise<boolean>) {
  const next = await listen(url);
  const failures = await underLoad(t, url, async () => {
    const labels = Array.from({ length: 60 }, () => crypto.randomUUID());
    const tasks = await Promise.all(labels.map((label, index) => compute(url, label, (index % 3) * 2, TASKS)));
    await primary.stop("SIGKILL");
    const killed = Date.now();
    await until("a standby takes over", hasRecovered);
    t.diagnostic(`a standby took over after ${Date.now() - killed} ms`);
    const outcomes = await Promise.allSettled(tasks.map((task) => outcomeOf(url, task)));
    for (const [index, outcome] of outcomes.entries()) {
      if (outcome.status === "rejected") t.diagnostic(`lost the acknowledged task ${tasks[index]?.taskId}: ${outcome.reason}`);
      else assert.equal(outcome.value.content?.[0]?.text, `Finished ${labels[index]} after ${(index % 3) * 2} s.`);
    }
    t.diagnostic(`of 60 acknowledged tasks, ${outcomes.filter(({ status }) => status === "rejected").length} were lost`);
  });
  // Replication is asynchronous, so a failover may lose a task that has just ended.
  assert.deepEqual(failures.filter((failure) => !UNAVAILABLE.test(failure) && !failure.includes("There is no task")), []);
  assert.equal(await next(), "notifications/tools/list_changed", "a listener is told to refresh");
  assert.deepEqual(await underLoad(t, url, async () => {}), [], "afterwards nothing fails");
}

/** What the primaries have done so far, without their own upkeep and the replicas' pings. */
async function workOf(primaries: Daemon[]) {
  const info = (await Promise.all(primaries.map((each) => cli(each, "INFO", "commandstats", "stats")))).join("");
  const sum = (pattern: RegExp) => [...info.matchAll(pattern)].reduce((total, [, count]) => total + Number(count), 0);
  return { commands: sum(/cmdstat_(?:get|set|eval|s?publish):calls=(\d+)/gu), messages: sum(/cmdstat_s?publish:calls=(\d+)/gu) };
}

/** Counts the messages on the channel that all replicas get. */
function overhear(t: TestContext, nodes: Daemon[]) {
  const listener = spawn("valkey-cli", ["-c", "-p", `${nodes[0]?.port}`, "SSUBSCRIBE", "mcp:bus:0"], { env: { ...process.env, REDISCLI_AUTH: PASSWORD } });
  t.after(() => listener.kill());
  let heard = "";
  listener.stdout.on("data", (text) => (heard += text));
  return { isReady: async () => heard.includes("ssubscribe"), count: () => heard.split("smessage").length - 1 };
}

const KINDS: Record<string, (url: string, word: string, other: string) => Promise<unknown>> = {
  "a stateless call": (url, word) => CALLS.plain(url, word),
  "an answer": CALLS.session,
  "a cancellation": cancelled,
  async "a task"(url, word, other) {
    const task = await compute(url, word, 1, TASKS);
    await setTimeout(1500);
    await outcomeOf(other, task);
  },
  async "a cancelled task"(url, word, other) {
    const { taskId } = await compute(url, word, 60, TASKS);
    await setTimeout(300);
    await stateless(other, "tasks/cancel", { taskId }, TASKS);
  },
};

test("on a cluster of three primaries with their standbys", options, async (parent) => {
  const nodes = await valkeyCluster(parent);
  const primaries = nodes.slice(0, 3);
  // The replicas learn the other nodes from this one, which is also the one that is killed.
  const seed = urlOf(nodes[0]);

  await parent.test("the store's work for a call does not grow with the replicas", async (outer) => {
    const toAll = overhear(outer, nodes);
    await until("the listener has subscribed", toAll.isReady);
    const commands = new Map<string, number>();
    for (const size of [2, SIZE]) {
      await outer.test(`${size} replicas`, async (t) => {
        const urls = (await fleet(t, seed, size)).replicas.map(endpoint);
        for (const [kind, call] of Object.entries(KINDS)) {
          const before = await workOf(primaries);
          await Promise.all(Array.from({ length: 40 }, (_, at) => call(urls[at % size] ?? "", crypto.randomUUID(), urls[(at + 1) % size] ?? "")));
          await setTimeout(500);
          const after = await workOf(primaries);
          const [each, messages] = [(after.commands - before.commands) / 40, (after.messages - before.messages) / 40];
          t.diagnostic(`${kind}: ${each} commands, of which ${messages} are messages`);
          assert.ok(each <= 1.25 * (commands.get(kind) ?? each), kind);
          commands.set(kind, each);
        }
        assert.equal(toAll.count(), 0, "no message has gone to all");
      });
    }
    await stateless(endpoint(await replica(outer, { MCP_REDIS_URL: seed })), "tools/call", { name: "test_trigger_prompt_change" });
    await until("a change notification goes to all", async () => toAll.count() === 1);
  });

  const { url, replicas } = await fleet(parent, seed, SIZE);
  await parent.test("nothing fails at rest", async (t) => {
    assert.deepEqual(await underLoad(t, url, async () => {}), []);
  });
  await parent.test("a killed primary fails only what needs the store", async (t) => {
    const hasRecovered = async () => (await Promise.all(nodes.slice(3).map(isPrimary))).includes(true);
    await failOver(t, url, nodes[0], hasRecovered);
  });
  await parent.test("a killed replica fails only what it was running", async (t) => {
    const failures = await underLoad(t, url, async () => replicas[7]?.stop("SIGKILL"));
    const expected = /connection lost|HTTP 502|No replica has taken this answer|that ran this task has stopped/u;
    assert.deepEqual(failures.filter((failure) => !expected.test(failure)), []);
    assertNoneRanTwice(t, replicas);
  });
});

test("under Sentinel", options, async (t) => {
  const { primary, standby, sentinels } = await underSentinel(t);
  const all = sentinels.map(urlOf).join(",");
  await assert.rejects(replica(t, { MCP_REDIS_URL: all }), /it is a sentinel; add `\?sentinel=NAME`/u);
  const { url, replicas } = await fleet(t, `${all}?sentinel=main&sentinel_password=${PASSWORD}`, 3);
  await failOver(t, url, primary, () => isPrimary(standby));
  assertNoneRanTwice(t, replicas);
});

test("an upgrade from release 0.1, one replica at a time", options, async (t) => {
  const store = await valkey(t, await freePort()).start();
  const released = process.env.RELEASED ?? assert.fail("RELEASED is not set");
  const { url, replicas, env } = await fleet(t, `redis://127.0.0.1:${store.port}`, SIZE, released);
  const finished = await compute(url, "old", 0, TASKS);
  const upgraded: Daemon[] = [];
  const failures = await underLoad(t, url, async () => {
    for (const old of replicas) {
      assert.equal(await old.stop("SIGTERM"), 0);
      upgraded.push(await replica(t, env, undefined, old.port));
    }
  });
  // Release 0.1 does not know the ids of new sessions. A client then starts another.
  assert.deepEqual(failures.filter((failure) => !failure.startsWith("session: HTTP 404")), []);
  assert.equal((await outcomeOf(url, finished)).content?.[0]?.text, "Finished old after 0 s.");
  assertNoneRanTwice(t, [...replicas, ...upgraded]);
});
