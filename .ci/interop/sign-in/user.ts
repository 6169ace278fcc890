// A user at headless Chromium.
import assert from "node:assert/strict";
import type { TestContext } from "node:test";

import { type Browser, chromium, type Page } from "playwright-core";

const LOOPBACK = ["127.0.0.1", "localhost"];

/** The provider's pages ask for fonts from the internet, so this browser can reach only loopback. */
export function launch() {
  const executablePath = process.env.CHROMIUM;
  assert.ok(executablePath, "set CHROMIUM to the browser's path");
  // Unlike a route, these rules hold for redirects and for the browser's own requests too.
  const rules = ["MAP * ~NOTFOUND", ...LOOPBACK.map((host) => `EXCLUDE ${host}`)].join(", ");
  return chromium.launch({ executablePath, args: ["--no-proxy-server", `--host-resolver-rules=${rules}`] });
}

/** A tab that has no cookies yet. */
export async function newTab(test: TestContext, browser: Browser) {
  const page = await browser.newPage({ viewport: { width: 800, height: 680 } });
  test.after(() => page.close());
  await page.route(
    (url) => !LOOPBACK.includes(url.hostname),
    (route) => route.abort(),
  );
  return page;
}

const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

/** Waits until the browser is at the redirect URI that the consent page shows, and gives the answer. */
async function answerAfter(page: Page, steps: () => Promise<void>) {
  const shown = await page.locator("code").innerText();
  const [response] = await Promise.all([page.waitForResponse((it) => it.url().startsWith(`${shown}?`)), steps()]);
  return new URL(response.url()).searchParams;
}

/** On the consent page, presses "Allow", and then signs in at the provider. */
export function allow(page: Page, address: string) {
  return answerAfter(page, async () => {
    await press(page, "Allow");
    await page.locator("[name=login]").fill(address);
    await page.locator("[name=password]").fill("any");
    await press(page, "Sign-in");
    await press(page, "Continue");
  });
}

export function deny(page: Page) {
  return answerAfter(page, () => press(page, "Deny"));
}
