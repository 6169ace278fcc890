// Follows a plan with `@modelcontextprotocol/client` 2.x.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { follow, readPlan, user } from "./plan.ts";

const plan = readPlan();
const client = new Client(
  { name: "interop", version: "1" },
  { versionNegotiation: { mode: plan.mode } },
);
if (plan.answers.length > 0) {
  client.registerCapabilities({ elicitation: {} });
  client.setRequestHandler("elicitation/create", user(plan));
}
await client.connect(
  plan.transport === "stdio"
    ? new StdioClientTransport({ command: plan.target, env: plan.env })
    : new StreamableHTTPClientTransport(new URL(plan.target)),
);
await follow(plan, client, client.getNegotiatedProtocolVersion());
