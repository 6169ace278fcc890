// What an application adds to either official TypeScript client: storage, and a redirect URI.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export const [url = "", mode = "", title = ""] = process.argv.slice(2);
export const CREATE = { name: "create", arguments: { title } };
export const SEARCH = { name: "search", arguments: { query: "bread" } };

const server = createServer();
await once(server.listen(0, "127.0.0.1"), "listening");
const redirectUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;

/** The query with which the browser comes back. */
export const answer = once(server, "request").then((event) => {
  const [request, response] = event as [IncomingMessage, ServerResponse];
  response.end("You can close this page.", () => server.close().closeAllConnections());
  return new URL(request.url ?? "", redirectUrl).searchParams;
});

export function newAuthProvider<Tokens extends { access_token: string }, Registration, Discovery>() {
  let tokens: Tokens | undefined, registration: Registration | undefined, discovery: Discovery | undefined;
  let verifier = "";
  return {
    redirectUrl,
    clientMetadata: {
      client_name: "TypeScript client",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
    },
    clientInformation: () => registration,
    saveClientInformation: (value: Registration) => void (registration = value),
    discoveryState: () => discovery,
    saveDiscoveryState: (value: Discovery) => void (discovery = value),
    tokens: () => tokens,
    saveTokens: (value: Tokens) => void (tokens = value),
    codeVerifier: () => verifier,
    saveCodeVerifier: (value: string) => void (verifier = value),
    redirectToAuthorization: (page: URL) => console.error(`Log in at ${page.href}`),
    /** The next request gets 401, as it does when the token has expired. */
    spoilAccessToken: () => void (tokens &&= { ...tokens, access_token: "expired" }),
  };
}
