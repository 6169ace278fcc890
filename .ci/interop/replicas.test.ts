// Two replicas behind nginx in round robin: conformance, failures under load, and Redis settings.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { CALLS, compute, listen, outcomeOf, stateless, TASKS } from "./calls.ts";
import { cluster, type Daemon, freePort, relay, replica, scratchFolder, valkey } from "./cluster.ts";
import { conform, SERVER } from "./conformance.ts";
import { endpoint, underLoad } from "./load.ts";
import { CLOSES_STREAMS, resumes } from "./resumption.ts";

const options = { timeout: 300_000 };

for (const requirements of SERVER) {
  test(`two replicas conform to ${requirements.revision}`, options, async (t) => {
    await conform(t, { url: (await cluster(t)).url }, requirements);
  });
}

test("replicas resume streams if nginx routes by session", options, async (t) => {
  await resumes(t, (await cluster(t, "hash $http_mcp_session_id consistent;", CLOSES_STREAMS)).url);
});

async function roll(daemon: Daemon) {
  assert.equal(await daemon.stop("SIGTERM"), 0);
  await daemon.start();
  await setTimeout(1000);
}

test("failures under load", options, async (parent) => {
  const { url, store, replicas } = await cluster(parent);
  const [first, second] = replicas;

  await parent.test("a killed replica fails only what it was running", async (t) => {
    const finished = await compute(endpoint(first), "short", 0, TASKS);
    const running = await compute(endpoint(first), "long", 600, TASKS);
    const lost = "The server process that ran this task has stopped. The task may have done a part of its work.";
    const failures = await underLoad(t, url, async () => {
      await first.stop("SIGKILL");
      const killed = Date.now();
      await setTimeout(2000);
      await first.start();
      await assert.rejects(outcomeOf(url, running), { message: lost });
      t.diagnostic(`its task failed after ${Math.round((Date.now() - killed) / 1000)} s`);
    });
    const expected = ["connection lost", "HTTP 502", "No replica has taken this answer", lost];
    assert.deepEqual(failures.filter((failure) => !expected.some((cause) => failure.includes(cause))), []);
    assert.equal((await outcomeOf(url, finished)).content?.[0]?.text, "Finished short after 0 s.");
  });

  await parent.test("a restart of Valkey fails only what needs it", async (t) => {
    const failures = await underLoad(t, url, async () => {
      await store.stop("SIGKILL");
      await setTimeout(2000);
      await store.start();
    });
    assert.deepEqual(failures.filter((failure) => !/^(?:session|task): /u.test(failure)), []);
    assert.ok(failures.some((failure) => failure.includes("shared store is unavailable")));
  });

  await parent.test("afterwards, a rolling restart fails nothing", async (t) => {
    assert.deepEqual(await underLoad(t, url, () => roll(first).then(() => roll(second))), []);
  });
});

test("TLS, a password and a prefix", options, async (t) => {
  const [folder, port] = [await scratchFolder(t), await freePort()];
  const [key, certificate] = [join(folder, "key.pem"), join(folder, "certificate.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=valkey";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  execFileSync("openssl", [...`${request} ${extensions}`.split(" "), "-keyout", key, "-out", certificate], { stdio: "pipe" });
  const tls = ["--port", "0", "--tls-port", `${port}`, "--tls-auth-clients", "no"];
  const files = ["--tls-cert-file", certificate, "--tls-key-file", key];
  await valkey(t, port, [...tls, ...files, "--requirepass", "hunter@2"]).start();
  const env = { MCP_REDIS_URL: `rediss://:hunter%402@127.0.0.1:${port}`, MCP_REDIS_PREFIX: "ours:", SSL_CERT_FILE: certificate, MCP_LOG_LEVEL: "trace" };

  const [one, other, stranger] = [await replica(t, env), await replica(t, env), await replica(t, { ...env, MCP_REDIS_PREFIX: "theirs:" })];
  const task = await compute(endpoint(one), "it", 0, TASKS);
  assert.equal((await outcomeOf(endpoint(other), task)).content?.[0]?.text, "Finished it after 0 s.");
  await assert.rejects(outcomeOf(endpoint(stranger), task), /There is no task/u);
  assert.doesNotMatch(one.log + other.log, /hunter/u);

  const fails = (changes: NodeJS.ProcessEnv, cause: RegExp) =>
    assert.rejects(replica(t, { ...env, ...changes }), ({ message }: Error) => {
      assert.match(message, /^exit 1: /u);
      assert.match(message, cause);
      assert.doesNotMatch(message, /hunter/u);
      return true;
    });
  await fails({ MCP_REDIS_URL: `rediss://:hunter3@127.0.0.1:${port}` }, /cannot be used.*WRONGPASS/u);
  await fails({ MCP_REDIS_URL: `rediss://127.0.0.1:${port}` }, /cannot be used.*NOAUTH/u);
  await fails({ MCP_REDIS_URL: env.MCP_REDIS_URL.replace("127.0.0.1", "localhost") }, /cannot be used.*certificate/u);
  await fails({ MCP_REDIS_URL: "hunter2" }, /the Redis URL is not one such as/u);
  await fails({ MCP_STATE_KEY: undefined }, /all replicas need the same MCP_STATE_KEY/u);
});

test("a read replica fails the start-up, and eviction is reported there", options, async (t) => {
  const [evicting, copy] = [await freePort(), await freePort()];
  await valkey(t, evicting, ["--port", `${evicting}`, "--maxmemory-policy", "volatile-lru"]).start();
  await valkey(t, copy, ["--port", `${copy}`, "--replicaof", "127.0.0.1", `${evicting}`, "--dir", await scratchFolder(t)]).start();
  await assert.rejects(replica(t, { MCP_REDIS_URL: `redis://127.0.0.1:${copy}` }), /cannot be used.*read only replica/u);
  const started = await replica(t, { MCP_REDIS_URL: `redis://127.0.0.1:${evicting}` });
  await CALLS.task(endpoint(started), "now");
  assert.match(started.log, /Redis evicts keys.*volatile-lru/u);
});

test("a replica starts while Valkey is away, and uses it once it is there", options, async (t) => {
  const store = valkey(t, await freePort());
  const url = endpoint(await replica(t, { MCP_REDIS_URL: `redis://127.0.0.1:${store.port}` }));
  await CALLS.plain(url, "now");
  await assert.rejects(CALLS.task(url, "now"), /HTTP 503: The server's shared store is unavailable/u);
  await store.start();
  await CALLS.task(url, "later");
});

test("after connections to Valkey have vanished, listeners refresh and tasks work", options, async (t) => {
  const { port, vanish } = await relay(t, (await valkey(t, await freePort()).start()).port);
  const env = { MCP_REDIS_URL: `redis://127.0.0.1:${port}` };
  const [one, other] = [endpoint(await replica(t, env)), endpoint(await replica(t, env))];
  const next = await listen(one);
  const changePrompts = () => stateless(other, "tools/call", { name: "test_trigger_prompt_change" });
  await changePrompts();
  assert.equal(await next(), "notifications/prompts/list_changed");

  vanish();
  await assert.rejects(CALLS.task(other, "now"), /shared store is unavailable/u);
  assert.deepEqual([await next(), await next()], ["notifications/tools/list_changed", "notifications/prompts/list_changed"]);
  await changePrompts();
  assert.equal(await next(), "notifications/prompts/list_changed");
  await CALLS.task(other, "later");
});
