// A bundle of `tenon pack`, checked and unpacked by the format's own tool, and run as a host runs it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { example, tenon } from "./servers.ts";

test("a bundle is valid, and runs even without its execute bit", { timeout: 120_000 }, async (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "a bundle-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const flags = ["--output", "c.mcpb", "--author", "Ada", "--env", "MCP_TOOL_SEARCH"];
  execFileSync(tenon, ["pack", ...flags, "--", example("calculator"), "--read-only"], { cwd });
  execFileSync("mcpb", ["unpack", "c.mcpb", "unpacked"], { cwd });
  execFileSync("mcpb", ["validate", "unpacked/manifest.json"], { cwd });

  const extensionPath = join(cwd, "unpacked");
  const manifest = JSON.parse(readFileSync(join(extensionPath, "manifest.json"), "utf8"));
  chmodSync(join(extensionPath, manifest.server.entry_point), 0o644);
  const userConfig = { MCP_TOOL_SEARCH: "on" };
  const launch = await getMcpConfigForManifest({ manifest, extensionPath, systemDirs: {}, userConfig, pathSeparator: "/" });
  const client = new Client({ name: "host", version: "1" });
  t.after(() => client.close());
  await client.connect(new StdioClientTransport(launch ?? assert.fail("it cannot be configured")));
  const sum = await client.callTool({ name: "call_read_only_tool", arguments: { name: "add", arguments: { a: 1, b: 2 } } });
  assert.deepEqual(sum.content, [{ type: "text", text: "3" }]);
  const { tools } = await client.listTools();
  assert.deepEqual(tools.map(({ name }) => name), ["search_tools", "call_read_only_tool"]);
});
