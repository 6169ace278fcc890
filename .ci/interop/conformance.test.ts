// The `everything` example passes the official conformance suite.
import { test } from "node:test";

import { conform, SERVER } from "./conformance.ts";
import { serve } from "./servers.ts";

for (const requirements of SERVER) {
  test(`a server conforms to ${requirements.revision}`, { timeout: 300_000 }, async (t) => {
    // One scenario makes a tool panic.
    const origin = await serve(t, "everything", { RUST_BACKTRACE: "0" });
    await conform(t, { url: `${origin}/mcp` }, requirements);
  });
}
