// Follows a plan with `@modelcontextprotocol/client` 2.x.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { follow, readPlan } from "./plan.ts";

const plan = readPlan();
const client = new Client(
  { name: "interop", version: "1" },
  { versionNegotiation: { mode: plan.mode } },
);
await client.connect(
  plan.transport === "stdio"
    ? new StdioClientTransport({ command: plan.target })
    : new StreamableHTTPClientTransport(new URL(plan.target)),
);
await follow(plan, client, client.getNegotiatedProtocolVersion());
