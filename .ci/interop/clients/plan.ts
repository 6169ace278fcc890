/** What a client is asked to do. It gets this as JSON, in its only argument. */
export interface Plan {
  transport: "stdio" | "http" | "sse";
  /** A program or a URL. */
  target: string;
  /** Whether a client that knows both eras looks for the stateless one. */
  mode: "legacy" | "auto";
  calls: { name: string; arguments: Record<string, unknown> }[];
  uri: string;
}

/** What a client saw, in the protocol's own spelling. It prints this as JSON. */
export interface Report {
  revision: string | undefined;
  tools: { name: string; inputSchema: { required?: string[] } }[];
  results: { content?: unknown; isError?: unknown }[];
  resources: { uri: string }[];
  contents: { uri: string; mimeType?: string; text?: string }[];
}

/** The part that both generations of the TypeScript client share. */
interface Client {
  listTools(): Promise<Pick<Report, "tools">>;
  callTool(call: Plan["calls"][number]): Promise<Record<string, unknown>>;
  listResources(): Promise<Pick<Report, "resources">>;
  readResource(params: { uri: string }): Promise<Pick<Report, "contents">>;
  close(): Promise<void>;
}

export function readPlan(): Plan {
  return JSON.parse(process.argv[2] ?? "") as Plan;
}

export async function follow(plan: Plan, client: Client, revision: string | undefined) {
  const report: Report = {
    revision,
    tools: (await client.listTools()).tools,
    results: await Promise.all(plan.calls.map((call) => client.callTool(call))),
    resources: (await client.listResources()).resources,
    contents: (await client.readResource({ uri: plan.uri })).contents,
  };
  await client.close();
  console.log(JSON.stringify(report));
}
