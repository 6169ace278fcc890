// Views in the Inspector, directly and behind the gateway. `SCREENSHOTS` names a folder for pictures.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import type { Frame } from "playwright-core";

import { startInspector } from "./inspector.ts";
import { example, python, root, serve, tenon } from "./servers.ts";

const inspector = await startInspector();
after(() => inspector.stop());
const slow = { timeout: 240_000 };

function shows(view: Frame, selector: string, text: string) {
  return view.locator(selector).getByText(text, { exact: true }).waitFor();
}

function write(name: string, text: string): string {
  const path = join(tmpdir(), name);
  writeFileSync(path, text);
  return path;
}

async function zoomsIn(view: Frame) {
  await shows(view, "footer", "x from −10 to 10");
  const before = await view.locator("#curve").getAttribute("d");
  await view.getByLabel("Zoom in").click();
  await shows(view, "footer", "x from −5 to 5");
  assert.notEqual(await view.locator("#curve").getAttribute("d"), before);
}

for (const theme of ["light", "dark"] as const) {
  test(`plot draws and zooms in a ${theme} theme`, slow, async (t) => {
    const url = `${await serve(t, "plot")}/mcp`;
    const { page, view } = await inspector.open(url, "plot", { expression: "sin(3*x) * exp(-x^2 / 20)" }, theme);
    await shows(view, "footer", "x from −10 to 10");
    if (process.env.SCREENSHOTS) {
      await view.locator("body").screenshot({ path: join(process.env.SCREENSHOTS, `plot-${theme}.png`) });
    }
    await zoomsIn(view);
    const paper = await view.evaluate("getComputedStyle(document.body).backgroundColor");
    assert.equal(Number(/\d+/.exec(String(paper))?.[0]) > 128, theme === "light", String(paper));
    await page.close();
  });
}

test("a caller's text stays text", slow, async (t) => {
  const expression = "<img src=x onerror=\"document.title='ran'\">";
  const { page, view } = await inspector.open(`${await serve(t, "plot")}/mcp`, "plot", { expression });
  await shows(view, "header", `y = ${expression}`);
  await shows(view, "body", "Error at position 1: expected a number, a name or `(`, found `<`.");
  assert.equal(await view.locator("img").count(), 0);
  await page.close();
});

/** A counter's page on the official package, whose bundle is a module that exports `App`. */
function officialPage(): string {
  const bundle = readFileSync(new URL(import.meta.resolve("@modelcontextprotocol/ext-apps/app-with-deps")), "utf8");
  return `<!doctype html>
    <h1>SERVER_NAME</h1> <button>Bump</button> <output></output>
    <script type="module">
      ${bundle}
      const counter = new ${/([\w$]+) as App[,}]/.exec(bundle)?.[1]}({ name: "counter", version: "1" });
      const showCount = (result) => (document.querySelector("output").textContent = result.content[0].text);
      counter.ontoolresult = showCount;
      document.querySelector("button").onclick = () => counter.callServerTool({ name: "bump" }).then(showCount);
      await counter.connect();
    </script>`;
}

test("behind the gateway each view reaches its own server", slow, async (t) => {
  const html = write("counter.html", officialPage());
  const app = (name: string) => ({ command: python(2), args: [join(root, ".ci/interop/servers/python_app.py"), name, html] });
  const config = (name: string, mcpServers: object) => ["--config", write(name, JSON.stringify({ mcpServers }))];
  const inner = { command: tenon, args: ["gateway", ...config("inner.json", { p: { command: example("plot") } })] };
  const flags = config("outer.json", { a: app("a"), b: app("b"), inner });
  const url = `${await serve(t, "tenon gateway", {}, flags)}/mcp`;

  for (const name of ["b", "a"]) {
    const { page, view } = await inspector.open(url, `${name}__counter`, {});
    await shows(view, "body", `${name} is ready`);
    assert.equal(await view.locator("h1").textContent(), name);
    assert.equal(await view.evaluate("document.compatMode"), "CSS1Compat");
    for (const count of [1, 2]) {
      await view.getByText("Bump").click();
      await shows(view, "body", `${name} has counted ${count}`);
    }
    await page.close();
  }
  const { page, view } = await inspector.open(url, "inner__p__plot", { expression: "sin(x)" });
  await zoomsIn(view);
  await page.close();
});

/** Runs in a page as a host that sends what the Inspector cannot be made to. Gives what it heard. */
async function scriptedHost(script: string) {
  const heard: { id?: number; method?: string; params?: unknown }[] = [];
  const [frame, stranger] = [document.createElement("iframe"), document.createElement("iframe")];
  const send = (message: object) => frame.contentWindow?.postMessage({ jsonrpc: "2.0", ...message }, "*");
  const next = (isWanted: (message: (typeof heard)[0]) => boolean) =>
    new Promise<(typeof heard)[0]>((resolve) => {
      window.addEventListener("message", ({ data }) => isWanted(data) && resolve(data));
    });
  window.addEventListener("message", ({ data }) => heard.push(data));
  frame.sandbox.add("allow-scripts");
  frame.srcdoc = `<!doctype html><body style="margin: 0; height: var(--tall, 40px)"><script>${script}</script><script>
    const errors = [];
    const app = tenon.connect({
      onError: (text) => errors.push(text),
      onTeardown: () => app.sendMessage([...errors, document.documentElement.dataset.theme].join()),
    });</script>`;
  document.body.append(frame);
  send({ id: (await next((it) => it.method === "ui/initialize")).id, result: { hostContext: { theme: "light" } } });
  await next((it) => it.method === "ui/notifications/size-changed");
  const forged = { jsonrpc: "2.0", method: "ui/notifications/tool-cancelled", params: { reason: "forged" } };
  stranger.srcdoc = `<script>parent.frames[0].postMessage(${JSON.stringify(forged)}, "*")</script>`;
  await new Promise((loaded) => document.body.appendChild(stranger).addEventListener("load", loaded));
  send({ method: "ui/notifications/host-context-changed", params: { theme: "dark", styles: { variables: { "--tall": "90px" } } } });
  await next((it) => it.method === "ui/notifications/size-changed");
  send({ method: "ui/notifications/tool-cancelled", params: { reason: "stopped" } });
  send({ id: 77, method: "ui/resource-teardown", params: {} });
  send({ id: (await next((it) => it.method === "ui/message")).id, result: {} });
  await next((it) => it.id === 77);
  return heard.slice(1).map(({ method, params }) => [method ?? "reply", params ?? null]);
}

test("the script follows its host's theme, size, cancellation and teardown", slow, async () => {
  const page = await inspector.browser.newPage();
  const script = readFileSync(join(root, "mcp-core/src/apps/view.js"), "utf8");
  assert.deepEqual(await page.evaluate(scriptedHost, script), [
    ["ui/notifications/initialized", {}],
    ["ui/notifications/size-changed", { width: 300, height: 40 }],
    ["ui/notifications/size-changed", { width: 300, height: 90 }],
    ["ui/message", { role: "user", content: [{ type: "text", text: "stopped,dark" }] }],
    ["reply", null],
  ]);
});
