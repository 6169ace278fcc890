// Real clients sign in to `notes` through a real browser, at a provider where they cannot register.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test, type TestContext } from "node:test";

import type { Page } from "playwright-core";

import { type Check, SUITE } from "./conformance.ts";
import { listen } from "./issuer.ts";
import { python, serve, tenon } from "./servers.ts";
import { CLIENT, startProvider, UNVERIFIED } from "./sign-in/provider.ts";
import { allow, deny, launch, newTab } from "./sign-in/user.ts";

const options = { timeout: 120_000 };
const node = process.execPath;
const [ADA, BO] = ["ada@example.com", "bo@example.org"];
const SEARCH = ["call", "search", '{"query": "bread"}'];
/** How a client, or the conformance suite, asks for a browser. */
const PAGE = /^(?:Log in at )?(http:\S+)$/;

const browser = await launch();
after(() => browser.close());

/** What a user does on the consent page. It gives the answer that reaches the client. */
type User = (page: Page) => Promise<URLSearchParams>;
const as = (address: string) => (page: Page) => allow(page, address);

async function freePort() {
  const placeholder = createServer();
  const { port } = new URL(await listen(placeholder));
  await once(placeholder.close(), "close");
  return port;
}

async function start(t: TestContext) {
  const home = await mkdtemp(join(tmpdir(), "sign-in-"));
  const port = await freePort();
  // The provider is at 127.0.0.1. So it is another site to the browser, whose rules for cookies then apply.
  const origin = `http://localhost:${port}`;
  const url = `${origin}/mcp`;
  const provider = await startProvider(t, `${origin}/oauth/callback`);
  const env = {
    NOTES_DB: join(home, "notes.db"),
    PUBLIC_URL: origin,
    SIGN_IN_ISSUER: provider.url,
    SIGN_IN_CLIENT_ID: CLIENT.client_id,
    SIGN_IN_CLIENT_SECRET: CLIENT.client_secret,
    SIGN_IN_ALLOW: `${BO},@example.com`,
  };
  const listening = serve(t, "notes", env, [], `127.0.0.1:${port}`);
  t.after(() => rm(home, { recursive: true }));
  await listening;

  /** Runs a client to its end. It must ask for a browser once if there is a user, and otherwise never. */
  async function run(program: string, args: string[], user?: User) {
    const child = spawn(program, args, { env: { HOME: home, BROWSER: "/bin/true" } });
    t.after(() => child.kill());
    const closed = once(child, "close");
    const answers: URLSearchParams[] = [];
    const read = async (stream: NodeJS.ReadableStream) => {
      let rest = "";
      for await (const line of createInterface(stream)) {
        const address = PAGE.exec(line)?.[1];
        if (address) {
          assert.ok(user && answers.length === 0, "it asks for one sign-in too many");
          const page = await newTab(t, browser);
          await page.goto(address);
          answers.push(await user(page));
        } else rest += `${line}\n`;
      }
      return rest;
    };
    const [stdout, stderr, [code]] = await Promise.all([read(child.stdout), read(child.stderr), closed]);
    assert.equal(answers.length, user ? 1 : 0, stdout + stderr);
    return { code: code as number, stdout, stderr, answer: answers[0] };
  }
  const inspect = (args: string[], user?: User) =>
    run(tenon, [...args, "--json", "--url", url, "--login"], user);
  return { home, origin, url, provider, run, inspect };
}

function outputOf({ code, stdout, stderr }: { code: number; stdout: string; stderr: string }) {
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

const CLIENTS = [
  { program: node, script: "typescript-1.ts", mode: "legacy", revision: "2025-11-25", refreshes: 2 },
  { program: node, script: "typescript-2.ts", mode: "legacy", revision: "2025-11-25", refreshes: 2 },
  { program: node, script: "typescript-2.ts", mode: "auto", revision: "2026-07-28", refreshes: 2 },
  { program: python(1), script: "python_1.py", mode: "legacy", revision: "2025-11-25", refreshes: 1 },
  { program: python(2), script: "python_2.py", mode: "legacy", revision: "2025-11-25", refreshes: 1 },
  { program: python(2), script: "python_2.py", mode: "auto", revision: "2026-07-28", refreshes: 1 },
];

for (const { program, script, mode, revision, refreshes } of CLIENTS) {
  test(`${script} signs in on ${revision}, writes and reads`, options, async (t) => {
    const { url, provider, run } = await start(t);
    const args = [join(import.meta.dirname, "sign-in", script), url, mode, "Ada's bread"];
    const outcome = await run(program, args, async (page) => {
      assert.match(await page.getByRole("heading").innerText(), /^Allow (TypeScript|Python) client to use /);
      return allow(page, ADA);
    });
    const report = JSON.parse(outputOf(outcome)) as { revision: string; found: unknown };
    assert.equal(outcome.stderr, "", "the client has nothing to complain of");
    assert.equal(report.revision, revision);
    assert.match(JSON.stringify(report.found), /Ada's bread/);
    // At each refresh of a client, the server asks the provider whether the user is still there.
    assert.deepEqual(provider.grants, ["authorization_code", ...Array<string>(refreshes).fill("refresh_token")]);
  });
}

test("tenon signs in and stays so, and each user has their own notes", options, async (t) => {
  const { inspect } = await start(t);
  outputOf(await inspect(["call", "create", JSON.stringify({ title: "Ada's bread" })], as(ADA)));
  assert.match(outputOf(await inspect([...SEARCH, "--revision", "2025-11-25"])), /Ada's bread/);
  outputOf(await inspect(["logout"]));
  assert.doesNotMatch(outputOf(await inspect(SEARCH, as(BO))), /Ada's bread/);
  outputOf(await inspect(["logout"]));
  assert.match(outputOf(await inspect(SEARCH, as(ADA))), /Ada's bread/);
});

/** Checks that the page's policy lets its style apply, in light and in dark. */
async function look(page: Page, colorScheme: "light" | "dark") {
  await page.emulateMedia({ colorScheme });
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `consent-${colorScheme}.png`) });
  return page.evaluate(() => getComputedStyle(document.body).backgroundColor);
}

test('"Deny" tells the client, and never leads to the provider', options, async (t) => {
  const { provider, inspect } = await start(t);
  const visited: string[] = [];
  const { code, stderr, answer } = await inspect(SEARCH, async (page) => {
    page.on("request", (request) => visited.push(new URL(request.url()).origin));
    assert.notEqual(await look(page, "light"), await look(page, "dark"));
    return deny(page);
  });
  assert.deepEqual([code, answer?.get("error"), answer?.get("code")], [1, "access_denied", null]);
  assert.match(stderr, /access_denied/);
  assert.ok(visited.length > 0 && !visited.includes(provider.url), visited.join());
});

for (const address of ["eve@example.org", UNVERIFIED]) {
  test(`${address} signs in at the provider, and is not let in`, options, async (t) => {
    const { provider, inspect } = await start(t);
    const { code, stderr, answer } = await inspect(SEARCH, as(address));
    assert.deepEqual([code, answer?.get("error"), answer?.get("code")], [1, "access_denied", null]);
    assert.match(stderr, /access_denied/);
    assert.deepEqual(provider.grants, ["authorization_code"]);
  });
}

test("the authorization server conforms", options, async (t) => {
  const { home, origin, url, run } = await start(t);
  const [port, folder] = [await freePort(), join(home, "results")];
  const registration = await fetch(`${origin}/oauth/register`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ redirect_uris: [`http://127.0.0.1:${port}/callback`] }),
  });
  const { client_id } = (await registration.json()) as { client_id: string };
  const flags = ["--url", origin, `--client-id=${client_id}`, "--port", port, "--resource", url];
  outputOf(await run(node, [SUITE, "authorization", ...flags, "--output-dir", folder], as(ADA)));

  // The exit code overlooks warnings and skipped checks.
  const paths = (await readdir(folder, { recursive: true })).filter((path) => path.endsWith("checks.json"));
  const files = await Promise.all(paths.map((path) => readFile(join(folder, path), "utf8")));
  const checks = files.flatMap((file) => JSON.parse(file) as Check[]);
  assert.equal(files.length, 2, "the number of scenarios");
  assert.deepEqual(checks.map(({ id, status, errorMessage }) => `${id}: ${errorMessage ?? status}`).toSorted(), [
    "authorization-code-grant: SUCCESS",
    "authorization-server-metadata-cimd: SUCCESS",
    "authorization-server-metadata: SUCCESS",
  ]);
});
