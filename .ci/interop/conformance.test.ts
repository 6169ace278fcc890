// The official conformance suite passes: for a server, for a proxy in front of it, and for a client.
import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { CLIENT, conform, conformTo, covered, listed, SERVER } from "./conformance.ts";
import { CLOSES_STREAMS, resumes } from "./resumption.ts";
import { example, serve } from "./servers.ts";

const options = { timeout: 300_000 };
// One scenario makes a tool panic.
const QUIET = { RUST_BACKTRACE: "0" };

for (const requirements of SERVER) {
  test(`a server conforms to ${requirements.revision}`, options, async (t) => {
    const origin = await serve(t, "everything", QUIET);
    await conform(t, { url: `${origin}/mcp` }, requirements);
  });

  test(`a proxy conforms to ${requirements.revision}`, options, async (t) => {
    const upstream = await serve(t, "everything", QUIET);
    const origin = await serve(t, "tenon gateway", {}, ["--url", `${upstream}/mcp`]);
    await conform(t, { url: `${origin}/mcp` }, requirements);
  });
}

test("a server that closes its streams is polled", options, async (t) => {
  await resumes(t, `${await serve(t, "everything", CLOSES_STREAMS)}/mcp`);
});

test("a proxy that closes its streams is polled", options, async (t) => {
  const upstream = await serve(t, "everything");
  await resumes(t, `${await serve(t, "tenon gateway", CLOSES_STREAMS, ["--url", `${upstream}/mcp`])}/mcp`);
});

for (const requirements of CLIENT) {
  test(`a client conforms to ${requirements.revision}`, options, (t) =>
    conform(t, { command: example("everything-client") }, requirements),
  );
}

async function servesSkills(t: TestContext, origin: string) {
  const scenarios = ["enumeration", "manifest", "directory"].map((name) => `sep-2640-skills-${name}`);
  await Promise.all(scenarios.map((scenario) => conformTo(t, { url: `${origin}/mcp` }, scenario)));
}

test("a server serves skills", options, async (t) => servesSkills(t, await serve(t, "everything")));

test("a proxy passes skills on", options, async (t) => {
  const upstream = await serve(t, "everything");
  await servesSkills(t, await serve(t, "tenon gateway", {}, ["--url", `${upstream}/mcp`]));
});

test("a host's proxy passes skills on", options, async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "skills-"));
  t.after(() => rm(folder, { recursive: true }));
  const config = join(folder, "mcp.json");
  await writeFile(config, JSON.stringify({ mcpServers: { all: { command: example("everything") } } }));
  await servesSkills(t, await serve(t, "tenon gateway", {}, ["--config", config]));
});

test("a client verifies skills", options, async (t) => {
  const client = { command: example("everything-client") };
  await conformTo(t, client, "sep-2640-client-no-prefetch");
  await conformTo(t, client, "sep-2640-client-verify-digest", /does not have the digest in its entry/);
  await conformTo(t, client, "sep-2640-client-verify-size", /has \d+ bytes, and its entry says \d+/);
  await conformTo(t, client, "sep-2640-client-verify-frontmatter", /differs from its entry in `description`/);
});

test("no scenario is left out", async (t) => {
  assert.deepEqual([...covered].toSorted(), (await listed(t)).toSorted());
});
