// Signs in with `@modelcontextprotocol/sdk` 1.x, writes a note, and searches after each of two refreshes.
import assert from "node:assert/strict";

import { type OAuthDiscoveryState, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";

import { answer, CREATE, newAuthProvider, SEARCH, url } from "./application.ts";

const authProvider = newAuthProvider<OAuthTokens, OAuthClientInformationMixed, OAuthDiscoveryState>();
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "interop", version: "1" });

const first = newTransport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
await first.finishAuth((await answer).get("code") ?? "");

const [client, transport] = [newClient(), newTransport()];
await client.connect(transport);
await client.callTool(CREATE);
authProvider.spoilAccessToken();
await client.callTool(SEARCH);
authProvider.spoilAccessToken();
const found = (await client.callTool(SEARCH)).structuredContent;
console.log(JSON.stringify({ revision: transport.protocolVersion, found }));
await client.close();
