// Finds and starts the example servers.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";

export const root = join(import.meta.dirname, "../..");

export function example(name: string): string {
  return join(root, "target/debug/examples", name);
}

/** Serves an example on a free loopback port until the test ends, and gives its origin. */
export function serve(test: TestContext, name: string, env: NodeJS.ProcessEnv = {}) {
  const server = spawn(example(name), ["--http", "127.0.0.1:0"], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "inherit", "pipe"],
  });
  const closed = once(server, "close");
  test.after(async () => {
    server.kill();
    assert.deepEqual(await closed, [0, null], `${name} exits cleanly on SIGTERM`);
  });
  return new Promise<string>((resolve, reject) => {
    createInterface(server.stderr).on("line", (line) => {
      const address = /127\.0\.0\.1:[1-9]\d*/.exec(line);
      if (address) resolve(`http://${address[0]}`);
      else console.error(line);
    });
    closed.then(() => reject(new Error(`${name} ended before it listened`)), reject);
  });
}
