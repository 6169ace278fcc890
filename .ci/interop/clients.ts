// Runs the official clients, each in a process of its own.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { promisify } from "node:util";

import type { Plan, Report } from "./clients/plan.ts";
import { example, python, serve } from "./servers.ts";

const node = process.execPath;

const CLIENTS: [string, string, Plan["mode"], string, Plan["transport"][]][] = [
  [node, "typescript-1.ts", "legacy", "2025-11-25", ["stdio", "http", "sse"]],
  [node, "typescript-2.ts", "legacy", "2025-11-25", ["stdio", "http"]],
  [node, "typescript-2.ts", "auto", "2026-07-28", ["stdio", "http"]],
  [python(1), "python_1.py", "legacy", "2025-11-25", ["stdio", "http", "sse"]],
  [python(2), "python_2.py", "legacy", "2025-11-25", ["stdio", "http"]],
  [python(2), "python_2.py", "auto", "2026-07-28", ["stdio", "http"]],
];

const PATHS = { http: "/mcp", sse: "/sse" };
/** The flag overrides a test's variable, which may keep the server quiet on stdio. */
const SAYS_ITS_ADDRESS = ["--log-level", "info"];

/** Starts the example, has the client use it, and gives what the client saw. */
type Use = (steps: Omit<Plan, "transport" | "target" | "mode">) => Promise<Report>;

/** Declares a test of the example `name` for each client, era and transport. */
export function withEachClient(name: string, body: (use: Use, t: TestContext) => Promise<void>) {
  for (const [program, script, mode, revision, transports] of CLIENTS) {
    for (const transport of transports) {
      const title = `${script} uses ${name} on ${revision} over ${transport}`;
      test(title, { timeout: 120_000 }, (t) =>
        body(async (steps) => {
          const target =
            transport === "stdio"
              ? example(name)
              : (await serve(t, name, steps.env, SAYS_ITS_ADDRESS)) + PATHS[transport];
          const plan: Plan = { transport, target, mode, ...steps };
          const args = [join(import.meta.dirname, "clients", script), JSON.stringify(plan)];
          const { stdout, stderr } = await promisify(execFile)(program, args, { signal: t.signal });
          assert.equal(stderr, "", "neither side has anything to complain of");
          const report = JSON.parse(stdout) as Report;
          assert.equal(report.revision, revision);
          return report;
        }, t),
      );
    }
  }
}
