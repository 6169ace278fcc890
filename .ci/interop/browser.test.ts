// A page in headless Chromium uses a server on another origin.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test, type TestContext } from "node:test";

import { chromium } from "playwright-core";

import { serve } from "./servers.ts";

/** Serves an empty page on an origin of its own. */
async function site(t: TestContext): Promise<string> {
  const server = createServer((_, response) => {
    response.writeHead(200, { "Content-Type": "text/html" }).end("<!doctype html>");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Runs in the page: one session from start to end, and then one stateless call. */
async function useServer(url: string) {
  const post = (method: string, params: object, headers: Record<string, string>) =>
    fetch(url, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        Accept: "application/json, text/event-stream",
        ...headers,
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    });
  const add = async (params: object, headers: Record<string, string>) => {
    const response = await post("tools/call", { name: "add", ...params }, headers);
    // A reply is plain JSON or, if the call was slow, the one event of a stream.
    const json = /\{.*\}/.exec(await response.text())?.[0] ?? "";
    return (JSON.parse(json) as { result: { content: { text: string }[] } }).result.content[0]?.text;
  };

  const clientInfo = { name: "page", version: "1" };
  const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
  const session = (await post("initialize", hello, {})).headers.get("Mcp-Session-Id") ?? "";
  const headers = { "Mcp-Session-Id": session, "MCP-Protocol-Version": "2025-11-25" };
  const inSession = await add({ arguments: { a: 2, b: 3 } }, headers);
  const deleted = (await fetch(url, { method: "DELETE", headers })).ok;

  const meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const stateless = await add(
    { arguments: { a: 4, b: 5 }, _meta: meta },
    { "MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "add" },
  );
  return { session, inSession, deleted, stateless };
}

test("only a page on an allowed origin can call a tool", { timeout: 120_000 }, async (t) => {
  const executablePath = process.env.CHROMIUM;
  assert.ok(executablePath, "set CHROMIUM to the browser's path");
  const browser = await chromium.launch({ executablePath });
  t.after(() => browser.close());
  const [allowed, foreign] = [await site(t), await site(t)];
  const url = `${await serve(t, "minimal", { MCP_ALLOWED_ORIGINS: allowed })}/mcp`;
  const page = await browser.newPage();

  await page.goto(allowed);
  const { session, ...outcome } = await page.evaluate(useServer, url);
  assert.match(session, /^[!-~]{16,}$/);
  assert.deepEqual(outcome, { inSession: "5", deleted: true, stateless: "9" });

  await page.goto(foreign);
  await Promise.all([
    page.waitForEvent("console", (message) => message.text().includes("blocked by CORS policy")),
    assert.rejects(page.evaluate(useServer, url), /Failed to fetch/),
  ]);
});
