// A real authorization server issues the tokens with which our client and an official one call `notes`.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";

import {
  Client,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { listen, logIn, startIssuer } from "./issuer.ts";
import { serve, tenon } from "./servers.ts";

const options = { timeout: 120_000 };
const SECRET = "a secret: with & and +";
const key = generateKeyPairSync("rsa", { modulusLength: 2048 });
const machine = { grant_types: ["client_credentials"], response_types: [], redirect_uris: [] };
const CLIENTS = [
  { ...machine, client_id: "by-secret", client_secret: SECRET },
  {
    ...machine,
    client_id: "by-key",
    token_endpoint_auth_method: "private_key_jwt" as const,
    jwks: { keys: [key.publicKey.export({ format: "jwk" })] },
  },
];

async function start(t: TestContext) {
  const home = await mkdtemp(join(tmpdir(), "login-"));
  t.after(() => rm(home, { recursive: true }));
  // The audience is the URL of `notes`, so that must be known before it starts.
  const placeholder = createServer();
  const origin = await listen(placeholder);
  const url = `${origin}/mcp`;
  const issuer = await startIssuer(t, url, CLIENTS);
  await once(placeholder.close(), "close");
  const env = { NOTES_DB: join(home, "notes.db"), OAUTH_ISSUER: issuer.url, OAUTH_AUDIENCE: url };
  await serve(t, "notes", env, [], new URL(origin).host);

  /** Runs `tenon`, and logs in as `user` if it asks. */
  async function inspect(args: string[], user?: string) {
    const child = spawn(tenon, [...args, "--json", "--url", url], {
      env: { HOME: home, BROWSER: "/bin/true", OAUTH_CLIENT_SECRET: SECRET },
      signal: t.signal,
    });
    const [stdout, closed] = [text(child.stdout), once(child, "close")];
    let stderr = "";
    for await (const line of createInterface(child.stderr)) {
      const page = /^Log in at (.*)/.exec(line)?.[1];
      if (page) await fetch(await logIn(page, user ?? assert.fail("it asks for a login")));
      else stderr += line;
    }
    return { code: (await closed)[0] as number, stdout: await stdout, stderr };
  }
  async function call(args: string[], user?: string) {
    const { code, stdout, stderr } = await inspect(args, user);
    assert.equal(code, 0, stderr);
    return stdout;
  }
  return { home, url, issuer, inspect, call };
}

async function recordIn(home: string) {
  const folder = join(home, ".tenon/tokens");
  return join(folder, (await readdir(folder)).find((name) => name.endsWith(".json")) ?? "");
}

/** Changes one member of a stored login, and gives the text from before. */
async function spoil(file: string, member: RegExp, value: string) {
  const record = await readFile(file, "utf8");
  await writeFile(file, record.replace(member, value));
  return record;
}

const newClient = (mode: "legacy" | "auto") =>
  new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode } });
const create = (title: string) => ["call", "create", JSON.stringify({ title })];
const SEARCH = ["call", "search", '{"query": "bread"}'];
const LOGIN = ["--login", "--scope", "notes"];

test("tenon logs in, refreshes once for several processes, and logs out", options, async (t) => {
  const { home, issuer, inspect, call } = await start(t);
  const refused = await inspect(SEARCH);
  assert.equal(refused.code, 1);
  assert.match(refused.stderr, /HTTP 401.*--login/);

  await call([...create("Ada's bread"), ...LOGIN], "ada");
  assert.match(await call([...SEARCH, ...LOGIN, "--revision", "2025-11-25"]), /Ada's bread/);
  assert.deepEqual(issuer.grants, ["authorization_code"]);

  // This issuer ends a login whose refresh token is used twice.
  const file = await recordIn(home);
  const searchSideBySide = async () => {
    const results = await Promise.all([1, 2, 3, 4].map(() => call([...SEARCH, ...LOGIN])));
    for (const result of results) assert.match(result, /Ada's bread/);
  };
  await spoil(file, /"renew_at":\d+/, '"renew_at":0');
  await searchSideBySide();
  await spoil(file, /"access":"[^"]+"/, '"access":"revoked"');
  await searchSideBySide();
  assert.deepEqual(issuer.grants, ["authorization_code", "refresh_token", "refresh_token"]);

  // A copy of the login is of no use afterwards, so Bo has to log in.
  const copy = (await readFile(file, "utf8")).replace(/"access":"[^"]+"/, '"access":"revoked"');
  assert.deepEqual(await inspect(["logout"]), { code: 0, stdout: "", stderr: "" });
  assert.match((await inspect(["logout"])).stderr, /no tokens were kept/);
  await writeFile(file, copy, { mode: 0o600 });
  assert.doesNotMatch(await call([...SEARCH, ...LOGIN], "bo"), /Ada's bread/);
});

test("tenon uses client credentials, by secret and by signed JWT", options, async (t) => {
  const { home, issuer, inspect, call } = await start(t);
  const pem = join(home, "key.pem");
  await writeFile(pem, key.privateKey.export({ format: "pem", type: "pkcs8" }));
  const as = (id: string) => ["--client-credentials", "--issuer", issuer.url, "--client-id", id];
  await call([...create("Secret bread"), ...as("by-secret")]);
  assert.match(await call([...SEARCH, ...as("by-secret")]), /Secret bread/);
  assert.doesNotMatch(await call([...SEARCH, ...as("by-key"), "--client-key", pem]), /Secret bread/);
  assert.match((await inspect([...SEARCH, ...as("by-key")])).stderr, /invalid_client/);
  assert.deepEqual(issuer.grants, Array(3).fill("client_credentials"));
});

test("tenon has flags for an issuer that hides PKCE and refuses `resource`", options, async (t) => {
  const server = createServer((request, response) => {
    if (request.url !== "/.well-known/oauth-authorization-server") return void response.writeHead(401).end();
    response.end(JSON.stringify({ issuer, authorization_endpoint: `${issuer}/page`, token_endpoint: `${issuer}/token` }));
  });
  const issuer: string = await listen(server);
  t.after(() => server.close().closeAllConnections());
  const home = await mkdtemp(join(tmpdir(), "login-"));
  t.after(() => rm(home, { recursive: true }));
  async function firstLine(...flags: string[]) {
    const args = ["list", "--url", `${issuer}/mcp`, ...LOGIN, "--issuer", issuer, "--client-id", "c", ...flags];
    const child = spawn(tenon, args, { env: { HOME: home, BROWSER: "/bin/true" } });
    const closed = once(child, "close");
    const [line] = await once(createInterface(child.stderr), "line");
    child.kill();
    await closed;
    return line as string;
  }
  assert.match(await firstLine(), /--assume-pkce/);
  assert.match(await firstLine("--assume-pkce"), /^Log in at .*method=S256.*&resource=/);
  assert.match(await firstLine("--assume-pkce", "--omit-resource"), /^Log in at (?!.*resource=)/);
});

test("the gateway shares that login, and logs no token", options, async (t) => {
  const { home, url, call } = await start(t);
  await call([...create("Ada's bread"), ...LOGIN], "ada");
  const file = await recordIn(home);
  const before = await spoil(file, /"renew_at":\d+/, '"renew_at":0');
  const config = join(home, "mcp.json");
  await writeFile(config, JSON.stringify({ mcpServers: { notes: { url } } }));
  const transport = new StdioClientTransport({
    command: tenon,
    args: ["gateway", "--config", config, ...LOGIN, "--log-level", "trace"],
    env: { HOME: home, BROWSER: "/bin/true" },
    stderr: "pipe",
  });
  // In the other mode it would first start a gateway that it kills after a second, refresh or not.
  const [client, logged] = [newClient("legacy"), text(transport.stderr as Readable)];
  t.after(() => client.close());
  await client.connect(transport);
  const found = await client.callTool({ name: "notes__search", arguments: { query: "bread" } });
  assert.match(JSON.stringify(found.structuredContent), /Ada's bread/);
  await client.close();

  const [log, after] = [await logged, await readFile(file, "utf8")];
  const tokens = new Set((before + after).match(/(?<="(?:access|refresh)":")[^"]+/g));
  assert.equal(tokens.size, 4);
  assert.match(log, /TRACE/);
  assert.deepEqual([...tokens].filter((token) => log.includes(token)), []);
});

type Kept<Name extends "tokens" | "clientInformation" | "discoveryState"> = Awaited<
  ReturnType<Required<OAuthClientProvider>[Name]>
>;

for (const [mode, revision] of [["legacy", "2025-11-25"], ["auto", "2026-07-28"]] as const) {
  test(`the official client logs in on ${revision}, and finds the same user's note`, options, async (t) => {
    const { url, issuer, call } = await start(t);
    await call([...create("Ada's bread"), ...LOGIN], "ada");

    // `logIn` stops at this URL, so nothing listens there.
    const redirectUrl = "http://127.0.0.1/callback";
    let tokens: Kept<"tokens">, registration: Kept<"clientInformation">, discovered: Kept<"discoveryState">;
    let [verifier, answer] = ["", ""];
    const authProvider: OAuthClientProvider = {
      redirectUrl,
      clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none", scope: "notes" },
      clientInformation: () => registration,
      saveClientInformation: (value) => void (registration = value),
      discoveryState: () => discovered,
      saveDiscoveryState: (value) => void (discovered = value),
      tokens: () => tokens,
      saveTokens: (value) => void (tokens = value),
      codeVerifier: () => verifier,
      saveCodeVerifier: (value) => void (verifier = value),
      redirectToAuthorization: async (page) => void (answer = await logIn(page.href, "ada")),
    };
    const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
    const first = newTransport();
    await assert.rejects(newClient(mode).connect(first), UnauthorizedError);
    await first.finishAuth(new URL(answer).searchParams);

    const client = newClient(mode);
    await client.connect(newTransport());
    const found = await client.callTool({ name: "search", arguments: { query: "bread" } });
    assert.equal(client.getNegotiatedProtocolVersion(), revision);
    await client.close();
    assert.match(JSON.stringify(found.structuredContent), /Ada's bread/);
    assert.deepEqual(issuer.grants, ["authorization_code", "authorization_code"]);
  });
}
