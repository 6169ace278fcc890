// `tenon openapi` on the documents of `@readme/oas-examples`.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { Readable } from "node:stream";

import { tenon } from "./servers.ts";

const folder = join(import.meta.dirname, "node_modules/@readme/oas-examples");
const METHODS = new Set(["get", "put", "post", "delete", "options", "head", "patch"]);

/** The client compiles each output schema with Ajv. */
async function toolsOf(file: string) {
  const transport = new StdioClientTransport({ command: tenon, args: ["openapi", file, "--output-schemas"], stderr: "pipe" });
  const [client, log] = [new Client({ name: "host", version: "1" }), text(transport.stderr as Readable)];
  await client.connect(transport);
  const { tools } = client.getServerCapabilities()?.tools ? await client.listTools() : { tools: [] };
  await client.close();
  assert.deepEqual((await log).match(/skipped (?!TRACE).*/g), null, file);
  return tools;
}

test("each operation of each document is a tool that hosts accept", { timeout: 300_000 }, async () => {
  const files = globSync("3.[01]/{json,yaml}/*.{json,yaml}", { cwd: folder });
  assert.ok(files.length > 100, `only ${files.length} documents`);
  for (const file of files) {
    const tools = await toolsOf(join(folder, file));
    const paths: Record<string, Record<string, unknown>> = JSON.parse(readFileSync(join(folder, file.replaceAll("yaml", "json")), "utf8")).paths ?? {};
    const operations = Object.values(paths).flatMap(Object.keys).filter((key) => METHODS.has(key));
    assert.ok(tools.length >= operations.length, `${file}: ${tools.length} tools for ${operations.length} operations`);
    for (const { name, inputSchema } of tools) {
      assert.match(name, /^[\w-]{1,64}$/);
      assert.doesNotMatch(JSON.stringify(inputSchema), /"(\$ref|allOf|oneOf|nullable|readOnly)":["[t]/, `${file}: ${name}`);
    }
  }
});
