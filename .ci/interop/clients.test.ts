// The official clients use the examples.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { withEachClient } from "./clients.ts";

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

withEachClient("calculator", async (use) => {
  const calls = CALLS.map((call) => ({ name: call.name, arguments: call.arguments }));
  const started = Date.now();
  const report = await use({ env: {}, calls, answers: [], uri: CLOCK });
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
});

withEachClient("notes", async (use, t) => {
  const folder = await mkdtemp(join(tmpdir(), "notes-"));
  t.after(() => rm(folder, { recursive: true }));
  const report = await use({
    env: { NOTES_DB: join(folder, "notes.db") },
    calls: [
      { name: "create", arguments: { title: "Bread", body: "Flour" } },
      { name: "create", arguments: { title: "Rolls" } },
      ...[1, 1, 2].map((id) => ({ name: "delete", arguments: { id } })),
      // The clients hold these results against their output schemas.
      { name: "search", arguments: { query: "flour" } },
      { name: "export", arguments: {} },
    ],
    answers: ["decline", "cancel", "accept"],
    uri: "note://1",
  });
  assert.deepEqual(
    report.questions.map(({ message }) => message),
    ["Delete note 1, “Bread”?", "Delete note 1, “Bread”?", "Delete note 2, “Rolls”?"],
  );
  const kept = "The user did not confirm, so note 1 was kept.";
  assert.deepEqual(
    report.results.slice(2, 5).map(({ content }) => content),
    [kept, kept, "Deleted note 2."].map((text) => [{ type: "text", text }]),
  );
  assert.deepEqual(report.results.filter(({ isError }) => isError), []);
  assert.deepEqual(report.resources.map(({ uri }) => uri), ["note://1"]);
  assert.equal(report.contents[0]?.text, "# Bread\n\nFlour");
});

withEachClient("host-fixture", async (use) => {
  // Each client compiles the output schemas, and holds the results against them.
  const report = await use({
    env: { MCP_LOG_LEVEL: "error" },
    calls: [true, false].map((exists) => ({ name: "find", arguments: { exists } })),
    answers: [],
    uri: "file:///read me.txt",
  });
  const page = { owner: "Lovelace", code: "G-1843", url: "https://example.com/?a[]=1" };
  assert.deepEqual(
    report.results.map(({ content }) => content),
    [page, null].map((result) => [{ type: "text", text: JSON.stringify({ result }) }]),
  );
  assert.equal(report.contents[0]?.text, "Thank you.");
});
