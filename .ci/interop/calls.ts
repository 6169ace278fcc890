// Calls of `everything` whose results repeat a word that only their own caller knows.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

/** A refusal or a lost connection, as opposed to a wrong answer or a silence. */
export class Failure extends Error {}

interface Message {
  id?: string | number;
  method?: string;
  error?: { code: number; message: string };
  result?: Result;
}

interface Result {
  content?: { text: string }[];
  requestState?: string;
  taskId?: string;
  status?: string;
  statusMessage?: string;
  result?: Result;
}

/** A request that takes longer has got neither an answer nor a prompt error. */
const PATIENCE_MS = 10_000;
const FORMS = { elicitation: {} };
export const TASKS = { extensions: { "io.modelcontextprotocol/tasks": {} } };
const GREET = "test_input_required_result_elicitation";

/** Node reports a broken connection as a `TypeError`. */
function asFailure(error: unknown): never {
  throw error instanceof TypeError ? new Failure("connection lost") : error;
}

async function post(url: string, headers: Record<string, string>, message: object): Promise<Response> {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
    body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    signal: AbortSignal.timeout(headers["mcp-method"] === "subscriptions/listen" ? 3 * PATIENCE_MS : PATIENCE_MS),
  }).catch(asFailure);
  if (response.ok) return response;
  const text = await response.text().catch(asFailure);
  const cause = text.startsWith("{") ? `: ${(JSON.parse(text) as Message).error?.message}` : "";
  throw new Failure(`HTTP ${response.status}${cause}`);
}

async function* messages(response: Response): AsyncGenerator<Message> {
  try {
    if (response.headers.get("content-type") === "application/json") {
      yield (await response.json()) as Message;
      return;
    }
    let unread = "";
    for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      const lines = (unread + text).split("\n");
      unread = lines.pop() ?? "";
      for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6)) as Message;
    }
  } catch (error) {
    asFailure(error);
  }
}

async function resultOf(response: Response, id: string, onRequest?: (request: Message) => Promise<unknown>) {
  for await (const message of messages(response)) {
    if (message.method) {
      if (message.id !== undefined) await onRequest?.(message);
      continue;
    }
    assert.equal(message.id, id, "the reply is to this request");
    if (!message.result) throw new Failure(message.error?.message);
    return message.result;
  }
  throw new Failure("connection lost");
}

function postStateless(url: string, id: string, method: string, params: Record<string, unknown>, capabilities = {}) {
  const revision = "2026-07-28";
  const headers = { "mcp-protocol-version": revision, "mcp-method": method, "mcp-name": `${params.name ?? params.taskId}` };
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": revision,
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  };
  return post(url, headers, { id, method, params: { ...params, _meta } });
}

export async function stateless(url: string, method: string, params: Record<string, unknown>, capabilities = {}) {
  const id = crypto.randomUUID();
  return resultOf(await postStateless(url, id, method, params, capabilities), id);
}

/** Listens for changes of the tools and prompts. The function gives the method of the next notice. */
export async function listen(url: string): Promise<() => Promise<string | undefined>> {
  const notifications = { toolsListChanged: true, promptsListChanged: true };
  const stream = messages(await postStateless(url, "listen", "subscriptions/listen", { notifications }));
  const next = async () => ((await stream.next()).value as Message | undefined)?.method;
  assert.equal(await next(), "notifications/subscriptions/acknowledged");
  return next;
}

export function compute(url: string, label: string, seconds: number, capabilities = {}): Promise<Result> {
  return stateless(url, "tools/call", { name: "slow_compute", arguments: { seconds, label } }, capabilities);
}

/** Polls a task to its end, through failures as a client would. */
export async function outcomeOf(url: string, { taskId }: Result, deadline = Date.now() + 45_000): Promise<Result> {
  assert.ok(Date.now() < deadline, "the task ends");
  await setTimeout(200);
  const task = await stateless(url, "tasks/get", { taskId }, TASKS).catch((error: unknown) => {
    if (error instanceof Failure && !error.message.startsWith("There is no task")) return undefined;
    throw error;
  });
  if (task?.status === "completed" && task.result) return task.result;
  if (task?.status === "failed") throw new Failure(task.statusMessage);
  return outcomeOf(url, { taskId }, deadline);
}

function expectText(result: Result, text: string) {
  assert.equal(result.content?.[0]?.text, text, "the reply is this caller's");
}

/** Gives the header of a new session. */
async function openSession(url: string) {
  const params = { protocolVersion: "2025-11-25", capabilities: FORMS };
  const opened = await post(url, {}, { id: "open", method: "initialize", params });
  await resultOf(opened, "open");
  return { "mcp-session-id": opened.headers.get("mcp-session-id") ?? "" };
}

/** Starts a slow call at `url`, and cancels it at `other`. */
export async function cancelled(url: string, label: string, other: string) {
  const session = await openSession(url);
  const params = { name: "slow_compute", arguments: { seconds: 5, label } };
  const outcome = post(url, session, { id: label, method: "tools/call", params }).then((response) => resultOf(response, label));
  const ends = assert.rejects(outcome, (error) => error instanceof Failure || error instanceof SyntaxError);
  await setTimeout(300);
  await post(other, session, { method: "notifications/cancelled", params: { requestId: label } });
  await ends;
}

/** Each gives nothing for the right answer, and throws a `Failure` for a prompt error. */
export const CALLS = {
  async plain(url: string, word: string) {
    expectText(await compute(url, word, 0), `Finished ${word} after 0 s.`);
  },

  async slow(url: string, word: string) {
    expectText(await compute(url, word, 1), `Finished ${word} after 1 s.`);
  },

  async rounds(url: string, name: string) {
    const { requestState } = await stateless(url, "tools/call", { name: GREET }, FORMS);
    const inputResponses = { user_name: { action: "accept", content: { name } } };
    expectText(await stateless(url, "tools/call", { name: GREET, requestState, inputResponses }, FORMS), `Hello, ${name}!`);
  },

  async session(url: string, name: string, other = url) {
    const session = await openSession(url);
    const asking = await post(url, session, { id: name, method: "tools/call", params: { name: GREET } });
    const answer = ({ id }: Message) => post(other, session, { id, result: { action: "accept", content: { name } } });
    expectText(await resultOf(asking, name, answer), `Hello, ${name}!`);
  },

  async task(url: string, word: string) {
    expectText(await outcomeOf(url, await compute(url, word, 1, TASKS)), `Finished ${word} after 1 s.`);
  },
};
