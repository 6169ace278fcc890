// `oidc-provider` on loopback, and a user who logs in there.
import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

import { type ClientMetadata, errors, Provider } from "oidc-provider";

const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;

/** Listens on a free loopback port, and gives the origin. */
export async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Issues JWTs for `resource` alone, until the test ends. `grants` lists those that it has made. */
export async function startIssuer(test: TestContext, resource: string, clients: ClientMetadata[]) {
  const server = createServer();
  const url = await listen(server);
  test.after(() => server.close().closeAllConnections());
  const provider = new Provider(url, {
    clients,
    jwks: { keys: [signingKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    scopes: ["openid", "offline_access", "notes"],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: 600, ClientCredentials: 600, Grant: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    features: {
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo(_, asked) {
          if (asked !== resource) throw new errors.InvalidTarget();
          return { scope: "notes", accessTokenFormat: "jwt" };
        },
      },
    },
  });
  const grants: unknown[] = [];
  provider.on("grant.success", (context) => grants.push(context.oidc.params?.grant_type));
  server.on("request", provider.callback());
  return { url, grants };
}

/** Fills in the provider's forms for login and consent, and gives the URL that it sends the browser to. */
export async function logIn(page: string, user: string) {
  const cookies = new Map<string, string>();
  async function open(url: URL, body?: URLSearchParams): Promise<string> {
    if (url.origin !== new URL(page).origin) return url.href;
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(cookie.replace(/=.*/, ""), cookie.replace(/;.*/, ""));
    }
    const [html, next] = [await response.text(), response.headers.get("location")];
    if (next) return open(new URL(next, url));
    const prompt = /name="prompt" value="(\w+)"/.exec(html)?.[1];
    assert.ok(prompt && !body, html);
    return open(url, new URLSearchParams({ prompt, login: user, password: "any" }));
  }
  return open(new URL(page));
}
