// Checks a server that closes its streams early. With its defaults a server keeps them open, and
// the suite's `server-sse-polling` then passes without resuming one.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { scratchFolder } from "./cluster.ts";

/** `test_reconnection` replies 3 s into its stream, and so on the stream's second connection. */
export const CLOSES_STREAMS = { MCP_CLOSE_STREAMS_AFTER: "2" };

const SUITE = join(import.meta.dirname, "node_modules/.bin/conformance");

export async function resumes(parent: TestContext, url: string) {
  await parent.test("by the suite", async (t) => {
    const folder = await scratchFolder(t);
    const args = [SUITE, "server", "--url", url, "--scenario", "server-sse-polling", "--output-dir", folder];
    await promisify(execFile)(process.execPath, args, { signal: t.signal });
    const [run = ""] = await readdir(folder);
    const text = await readFile(join(folder, run, "checks.json"), "utf8");
    const checks = (JSON.parse(text) as { id: string; status: string }[]).filter(({ status }) => status !== "INFO");
    assert.deepEqual(checks.filter(({ status }) => status !== "SUCCESS"), []);
    assert.ok(checks.some(({ id }) => id === "server-sse-disconnect-resume"), "the stream was resumed");
  });

  await parent.test("by the TypeScript client", async () => {
    const errors: unknown[] = [];
    const client = new Client({ name: "poller", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    Object.assign(client, { onerror: (error: Error) => errors.push(error) });
    try {
      const { content } = await client.callTool({ name: "test_reconnection" });
      assert.deepEqual([content, errors], [[{ type: "text", text: "Done." }], []]);
    } finally {
      await client.close();
    }
  });
}
