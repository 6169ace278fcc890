// Installs `tenon` outside the checkout, and goes from nothing to a server that reloads under a live client.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

import { root } from "./servers.ts";

const outside = mkdtempSync(join(tmpdir(), "cli-"));
after(() => rmSync(outside, { recursive: true }));
const options = { timeout: 1_200_000 };

function run(cwd: string, program: string, ...args: string[]) {
  return execFileSync(program, args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }).trim();
}

// A repository of the working files, since the checkout may have changes, or be no repository.
const repository = join(outside, "tenon");
run(outside, "git", "init", "--quiet", repository);
run(repository, "git", "--work-tree", root, "add", "--all");
run(repository, "git", "-c", "user.name=ci", "-c", "user.email=ci@example.com", "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "The working files");
run(repository, "git", "reset", "--quiet", "--hard");

/** Gives the path of the installed program. */
function install(name: string, ...source: string[]) {
  run(outside, "cargo", "install", "--quiet", "--debug", "--root", name, ...source);
  return join(outside, name, "bin/tenon");
}

test("from a git URL to a server that reloads", options, async (t) => {
  const tenon = install("from-git", "--locked", "--git", `file://${repository}`, "tenon-mcp-cli");
  run(outside, tenon, "new", "my-server");
  const project = join(outside, "my-server");
  const source = `git = "file://${repository}", rev = "${run(repository, "git", "rev-parse", "HEAD")}"`;
  assert.ok(readFileSync(join(project, "Cargo.toml"), "utf8").includes(source));
  run(project, tenon, "install", "claude-code", "--project", "--", tenon, "dev");

  // The host starts it in another folder, before anything is built.
  const entry = JSON.parse(readFileSync(join(project, ".mcp.json"), "utf8")).mcpServers["my-server"];
  const [client, events] = [new Client({ name: "host", version: "1" }), new EventEmitter()];
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => void events.emit("change"));
  t.after(() => client.close());
  await client.connect(new StdioClientTransport({ ...entry, cwd: "/", env: process.env }));
  async function call(name: string) {
    for (;;) {
      const changed = once(events, "change");
      if ((await client.listTools()).tools.some((tool) => tool.name === name)) break;
      await changed;
    }
    return (await client.callTool({ name, arguments: { a: 2, b: 3 } })).content;
  }
  assert.deepEqual(await call("add"), [{ type: "text", text: "5" }]);
  writeFileSync(join(project, "catalog.json"), run(project, tenon, "snapshot"));
  assert.match(run(project, "cargo", "test", "--quiet"), /1 passed/);

  const main = join(project, "src/main.rs");
  writeFileSync(main, readFileSync(main, "utf8").replaceAll(/\badd\b/g, "multiply").replace("a + b", "a * b"));
  assert.deepEqual(await call("multiply"), [{ type: "text", text: "6" }]);
  assert.throws(() => run(project, tenon, "diff", "catalog.json"), { status: 1, stdout: /`add`: it was removed/ });
});

test("from its package", options, () => {
  run(repository, "cargo", "package", "--quiet", "--locked", "--no-verify", "--workspace", "--exclude", "tenon-examples", "--target-dir", outside);
  const unpacked = join(outside, "unpacked");
  mkdirSync(unpacked);
  for (const file of readdirSync(join(outside, "package")).filter((name) => name.endsWith(".crate"))) {
    run(unpacked, "tar", "--extract", "--file", join(outside, "package", file));
  }
  // The other packages stand in for the registry.
  const folders = new Map(readdirSync(unpacked).map((folder) => [folder.replace(/-[^-]*$/, ""), join(unpacked, folder)]));
  const own = folders.get("tenon-mcp-cli") ?? assert.fail("it is not packaged");
  folders.delete("tenon-mcp-cli");
  const patches = [...folders].map(([name, folder]) => `--config=patch.crates-io.${name}.path="${folder}"`);
  const tenon = install("from-package", "--path", own, ...patches);

  run(outside, tenon, "new", "published");
  assert.match(readFileSync(join(outside, "published/Cargo.toml"), "utf8"), /tenon-mcp-core = \{ version = "\d/);
  assert.equal(run(join(outside, "my-server"), tenon, "call", "multiply", "a=6", "b=7"), "42");
});
