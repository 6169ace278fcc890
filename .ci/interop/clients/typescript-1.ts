// Follows a plan with `@modelcontextprotocol/sdk` 1.x.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { follow, readPlan, user } from "./plan.ts";

const plan = readPlan();
const transport: Transport = {
  stdio: () => new StdioClientTransport({ command: plan.target, env: plan.env }),
  http: () => new StreamableHTTPClientTransport(new URL(plan.target)),
  sse: () => new SSEClientTransport(new URL(plan.target)),
}[plan.transport]();

// This client tells only its transport which revision was agreed.
let revision: string | undefined;
const tell = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (agreed) => {
  revision = agreed;
  tell?.(agreed);
};

const client = new Client({ name: "interop", version: "1" });
if (plan.answers.length > 0) {
  client.registerCapabilities({ elicitation: {} });
  client.setRequestHandler(ElicitRequestSchema, user(plan));
}
await client.connect(transport);
await follow(plan, client, revision);
