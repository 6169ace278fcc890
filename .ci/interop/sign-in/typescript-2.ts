// Signs in with `@modelcontextprotocol/client` 2.x, writes a note, and searches after each of two refreshes.
import assert from "node:assert/strict";

import {
  Client,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

import { answer, CREATE, mode, newAuthProvider, SEARCH, url } from "./application.ts";

assert.ok(mode === "legacy" || mode === "auto");
const versionNegotiation = { mode } as const;
const authProvider = newAuthProvider<StoredOAuthTokens, StoredOAuthClientInformation, OAuthDiscoveryState>();
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "interop", version: "1" }, { versionNegotiation });

const first = newTransport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
await first.finishAuth(await answer);

const client = newClient();
await client.connect(newTransport());
await client.callTool(CREATE);
authProvider.spoilAccessToken();
await client.callTool(SEARCH);
authProvider.spoilAccessToken();
const found = (await client.callTool(SEARCH)).structuredContent;
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), found }));
await client.close();
