// The official clients use the calculator, each in a process of its own.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import type { Plan, Report } from "./clients/plan.ts";
import { example, root, serve } from "./servers.ts";

const node = process.execPath;
const python = (major: number) => join(root, `.ci/tools/python-${major}/bin/python`);

const CLIENTS: [string, string, Plan["mode"], string, Plan["transport"][]][] = [
  [node, "typescript-1.ts", "legacy", "2025-11-25", ["stdio", "http", "sse"]],
  [node, "typescript-2.ts", "legacy", "2025-11-25", ["stdio", "http"]],
  [node, "typescript-2.ts", "auto", "2026-07-28", ["stdio", "http"]],
  [python(1), "python_1.py", "legacy", "2025-11-25", ["stdio", "http", "sse"]],
  [python(2), "python_2.py", "legacy", "2025-11-25", ["stdio", "http"]],
  [python(2), "python_2.py", "auto", "2026-07-28", ["stdio", "http"]],
];

const CALLS = [
  { name: "calculate", arguments: { expression: "10 * 2 + 3" }, text: "23" },
  { name: "calculate", arguments: { expression: "(15 - 3) * 4" }, text: "48" },
  { name: "add", arguments: { a: 2, b: 0.5 }, text: "2.5" },
  {
    name: "calculate",
    arguments: { expression: "1 / 0" },
    text: "Error at position 3: division by zero.",
    isError: true,
  },
];
const CLOCK = "dynamic://server/current_time";
const PATHS = { http: "/mcp", sse: "/sse" };

function check(report: Report, revision: string, started: number) {
  assert.equal(report.revision, revision);
  assert.deepEqual(
    Object.fromEntries(report.tools.map((tool) => [tool.name, tool.inputSchema.required])),
    { calculate: ["expression"], add: ["a", "b"] },
  );
  assert.deepEqual(
    report.results.map(({ content, isError = false }) => ({ content, isError })),
    CALLS.map(({ text, isError = false }) => ({ content: [{ type: "text", text }], isError })),
  );
  assert.deepEqual(report.resources.map(({ uri }) => uri), [CLOCK]);
  const text = report.contents[0]?.text ?? "";
  assert.deepEqual(report.contents, [{ uri: CLOCK, mimeType: "text/plain", text }]);
  // The resource gives whole seconds.
  assert.ok(started - 1000 < Date.parse(text) && Date.parse(text) <= Date.now(), text);
}

for (const [program, script, mode, revision, transports] of CLIENTS) {
  for (const transport of transports) {
    test(`${script} speaks ${revision} over ${transport}`, { timeout: 120_000 }, async (t) => {
      const target =
        transport === "stdio"
          ? example("calculator")
          : (await serve(t, "calculator")) + PATHS[transport];
      const calls = CALLS.map((call) => ({ name: call.name, arguments: call.arguments }));
      const plan: Plan = { transport, target, mode, calls, uri: CLOCK };
      const args = [join(import.meta.dirname, "clients", script), JSON.stringify(plan)];
      const started = Date.now();
      const { stdout, stderr } = await promisify(execFile)(program, args, { signal: t.signal });
      check(JSON.parse(stdout) as Report, revision, started);
      assert.equal(stderr, "", "neither side has anything to complain of");
    });
  }
}
