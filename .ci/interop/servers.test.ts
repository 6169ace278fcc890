// `tenon` uses servers that are built on the official SDKs.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { originOf, python, tenon } from "./servers.ts";

interface Result {
  revision: string;
  problems: string[];
  warnings: { message: string; tools: string[] }[];
  tools: { name: string }[];
  content: unknown;
  structuredContent: unknown;
  isError?: boolean;
  contents: { text: string }[];
  messages: unknown;
}

const options = { timeout: 120_000 };

/** Runs `tenon --json` on `server`, and expects the exit code `code`. */
function inspector(t: TestContext, server: string[]) {
  return async (action: string[], code = 0) => {
    const args = ["--json", ...action, ...server];
    const [exit, stdout, stderr] = await new Promise<[unknown, string, string]>((resolve) => {
      execFile(tenon, args, { signal: t.signal }, (error, ...output) =>
        resolve([error ? error.code : 0, ...output]),
      );
    });
    assert.equal(exit, code, stdout + stderr);
    return JSON.parse(stdout) as Result;
  };
}

const text = (words: string) => ({ type: "text", text: words });

test("tenon uses server-everything over stdio", options, async (t) => {
  const program = join(import.meta.dirname, "node_modules/.bin/mcp-server-everything");
  const inspect = inspector(t, ["--", process.execPath, program]);
  const report = await inspect(["doctor"]);
  assert.deepEqual([report.revision, report.problems], ["2025-11-25", []]);
  assert.ok((await inspect(["list"])).tools.some(({ name }) => name === "echo"));
  const echo = await inspect(["call", "echo", '{"message": "你好"}']);
  assert.deepEqual(echo.content, [text("Echo: 你好")]);
  assert.equal((await inspect(["call", "echo", "{}"], 1)).isError, true);
  const { contents } = await inspect(["read", "demo://resource/dynamic/text/7"]);
  assert.match(contents[0]?.text ?? "", /^Resource 7: /);
  const { messages } = await inspect(["prompt", "args-prompt", '{"city": "Oslo"}']);
  assert.deepEqual(messages, [{ role: "user", content: text("What's weather in Oslo?") }]);
});

const PYTHON = [
  [1, "stdio", "2025-11-25"],
  [1, "http", "2025-11-25"],
  [1, "sse", "2025-11-25"],
  [2, "stdio", "2026-07-28"],
  [2, "http", "2026-07-28"],
  [2, "sse", "2025-11-25"],
] as const;

for (const [major, transport, revision] of PYTHON) {
  test(`tenon uses a server on mcp ${major} over ${transport}`, options, async (t) => {
    const args = [join(import.meta.dirname, `servers/python_${major}.py`), transport];
    let target = ["--", python(major), ...args];
    if (transport !== "stdio") {
      const server = spawn(python(major), args, { stdio: ["ignore", "inherit", "pipe"] });
      const closed = once(server, "close");
      t.after(() => server.kill("SIGKILL") && closed);
      target = ["--url", `${await originOf(server)}/${transport === "sse" ? "sse" : "mcp"}`];
    }
    const inspect = inspector(t, target);

    const report = await inspect(["doctor"]);
    assert.deepEqual([report.revision, report.problems], [revision, []]);
    assert.deepEqual(
      report.warnings.map(({ message, tools }) => [message.split(".")[0], tools]),
      [["an argument can be null", ["divide"]]],
    );
    const quotient = await inspect(["call", "divide", '{"a": 17, "b": 5}']);
    assert.deepEqual(quotient.structuredContent, { whole: 3, rest: 2 });
    // Over stdio each run starts Python anew, which takes a second or two.
    if (transport === "stdio") return;
    assert.equal((await inspect(["call", "divide", '{"a": 1, "b": 0}'], 1)).isError, true);
    assert.equal((await inspect(["read", "greeting://Ada"])).contents[0]?.text, "Hello, Ada!");
    const { messages } = await inspect(["prompt", "greeting", '{"name": "Ada"}']);
    assert.deepEqual(messages, [{ role: "user", content: text("Hello, Ada!") }]);
  });
}
