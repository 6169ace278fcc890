// The Inspector as a host of views, in headless Chromium. It needs `hosts/with_inspector.py`.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";

import { chromium, type Frame, type Page } from "playwright-core";

// Any port is free in the namespace.
const [PORT, SANDBOX_PORT, TOKEN] = ["6274", "6275", "t".repeat(32)];

export type Theme = "light" | "dark";

/** Starts the Inspector and a browser. */
export async function startInspector() {
  const { INSPECTOR, CHROMIUM } = process.env;
  assert.ok(INSPECTOR && CHROMIUM, "run this with `bash .ci/run apps`");
  const env = {
    ...process.env,
    HOST: "127.0.0.1",
    CLIENT_PORT: PORT,
    MCP_SANDBOX_PORT: SANDBOX_PORT,
    MCP_INSPECTOR_API_TOKEN: TOKEN,
    MCP_AUTO_OPEN_ENABLED: "false",
    MCP_INSPECTOR_SECRET_STORE: "memory",
  };
  const inspector = spawn(INSPECTOR, ["--web"], { env, stdio: ["ignore", "ignore", "inherit"] });
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const origin = `http://127.0.0.1:${PORT}`;
  await until(() => fetch(origin).catch(() => undefined));

  return {
    browser,
    /** Calls a tool of the server at `url`, and gives the frame of its view. */
    async open(url: string, tool: string, input: object, colorScheme: Theme = "light") {
      const page = await browser.newPage({ colorScheme, viewport: { width: 2000, height: 900 }, deviceScaleFactor: 2 });
      const appArgs = Buffer.from(JSON.stringify(input)).toString("base64url");
      const query = { serverUrl: url, transport: "http", autoConnect: TOKEN, openApp: tool, appArgs };
      await page.goto(`${origin}/?${new URLSearchParams(query)}`);
      await page.getByTestId("open-app").click();
      return { page, view: await viewIn(page) };
    },
    async stop() {
      await browser.close();
      inspector.kill();
      await once(inspector, "exit");
    },
  };
}

function viewIn(page: Page): Promise<Frame> {
  return until(async () => page.frames().find((frame) => frame.url() === "about:srcdoc"));
}

/** Tries for a minute to get a value. */
async function until<T>(attempt: () => Promise<T | undefined>): Promise<T> {
  for (let tries = 0; tries < 600; tries++) {
    const value = await attempt();
    if (value !== undefined) return value;
    await setTimeout(100);
  }
  return assert.fail(`it never came: ${attempt.toString()}`);
}
