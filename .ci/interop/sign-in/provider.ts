// `oidc-provider` on loopback, as a provider at which no client can register itself.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import type { TestContext } from "node:test";

import { Provider } from "oidc-provider";

import { listen } from "../issuer.ts";

export const CLIENT = { client_id: "notes", client_secret: "a secret: with & and +" };
/** The one user whose address the provider has not verified. */
export const UNVERIFIED = "unverified@example.com";

const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;

/** Runs until the test ends. A user's login is their address. `grants` lists those that it has made. */
export async function startProvider(test: TestContext, redirectUri: string) {
  const server = createServer();
  const url = await listen(server);
  test.after(() => server.close().closeAllConnections());
  const provider = new Provider(url, {
    clients: [{ ...CLIENT, redirect_uris: [redirectUri], grant_types: ["authorization_code", "refresh_token"] }],
    jwks: { keys: [signingKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    claims: { openid: ["sub"], email: ["email", "email_verified"] },
    findAccount: (_, accountId) => ({
      accountId,
      claims: () => ({ sub: accountId, email: accountId, email_verified: accountId !== UNVERIFIED }),
    }),
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    pkce: { required: () => true },
    rotateRefreshToken: true,
    features: { registration: { enabled: false } },
  });
  const grants: unknown[] = [];
  provider.on("grant.success", (context) => grants.push(context.oidc.params?.grant_type));
  server.on("request", provider.callback());
  return { url, grants };
}
