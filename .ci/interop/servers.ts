// Finds and starts servers.
import assert from "node:assert/strict";
import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";

export const root = join(import.meta.dirname, "../..");

export function example(name: string): string {
  return join(root, "target/debug/examples", name);
}

export const tenon = join(root, "target/debug/tenon");

export function python(major: number): string {
  return join(root, `.ci/tools/python-${major}/bin/python`);
}

/** Serves an example, or a command such as `tenon gateway`, on loopback until the test ends, and gives its origin. */
export function serve(
  test: TestContext,
  name: string,
  env: NodeJS.ProcessEnv = {},
  flags: string[] = [],
  address = "127.0.0.1:0",
) {
  const [program, ...words] = name.startsWith("tenon ") ? [tenon, name.slice("tenon ".length)] : [example(name)];
  const server = spawn(program, [...words, "--http", address, ...flags], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "inherit", "pipe"],
  });
  const closed = once(server, "close");
  test.after(async () => {
    server.kill();
    assert.deepEqual(await closed, [0, null], `${name} exits cleanly on SIGTERM`);
  });
  return originOf(server);
}

/** The origin that a server names on stderr. Its other lines are passed on. */
export function originOf(server: ChildProcessByStdio<null, null, Readable>) {
  return new Promise<string>((resolve, reject) => {
    createInterface(server.stderr).on("line", (line) => {
      const address = /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(line)?.[1];
      if (address) resolve(address);
      else console.error(line);
    });
    server.on("error", reject);
    server.on("close", () => reject(new Error(`${server.spawnfile} ended before it listened`)));
  });
}
