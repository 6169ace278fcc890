// The official conformance suite passes: for a server, for a proxy in front of it, and for a client.
import { test } from "node:test";

import { CLIENT, conform, SERVER } from "./conformance.ts";
import { example, serve } from "./servers.ts";

const options = { timeout: 300_000 };
// One scenario makes a tool panic.
const QUIET = { RUST_BACKTRACE: "0" };

for (const requirements of SERVER) {
  test(`a server conforms to ${requirements.revision}`, options, async (t) => {
    const origin = await serve(t, "everything", QUIET);
    await conform(t, { url: `${origin}/mcp` }, requirements);
  });

  test(`a proxy conforms to ${requirements.revision}`, options, async (t) => {
    const upstream = await serve(t, "everything", QUIET);
    const origin = await serve(t, "gateway", {}, ["--url", `${upstream}/mcp`]);
    await conform(t, { url: `${origin}/mcp` }, requirements);
  });
}

for (const requirements of CLIENT) {
  test(`a client conforms to ${requirements.revision}`, options, (t) =>
    conform(t, { command: example("everything-client") }, requirements),
  );
}
