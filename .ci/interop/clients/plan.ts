/** What a client is asked to do. It gets this as JSON, in its only argument. */
export interface Plan {
  transport: "stdio" | "http" | "sse";
  /** A program or a URL. */
  target: string;
  /** Whether a client that knows both eras looks for the stateless one. */
  mode: "legacy" | "auto";
  /** The variables of a program that the client starts. */
  env: Record<string, string>;
  /** Made one after the other. */
  calls: { name: string; arguments: Record<string, unknown> }[];
  /** What the user does with each question. With none, the client says that it cannot be asked. */
  answers: ("accept" | "decline" | "cancel")[];
  uri: string;
}

/** What a client saw, in the protocol's own spelling. It prints this as JSON. */
export interface Report {
  revision: string | undefined;
  tools: { name: string; inputSchema: { required?: string[] } }[];
  results: { content?: unknown; isError?: unknown }[];
  questions: { message: string }[];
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

const questions: Report["questions"] = [];

/** Handles `elicitation/create`. */
export function user(plan: Plan) {
  return ({ params }: { params: { message: string } }) => {
    const action = plan.answers[questions.push(params) - 1];
    if (!action) throw new Error("there are more input requests than answers");
    return { action };
  };
}

export async function follow(plan: Plan, client: Client, revision: string | undefined) {
  const { tools } = await client.listTools();
  const results = [];
  for (const call of plan.calls) results.push(await client.callTool(call));
  const report: Report = {
    revision,
    tools,
    results,
    questions,
    resources: (await client.listResources()).resources,
    contents: (await client.readResource({ uri: plan.uri })).contents,
  };
  await client.close();
  console.log(JSON.stringify(report));
}
