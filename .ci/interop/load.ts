// A bounded load of every kind of call.
import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

import { CALLS, Failure } from "./calls.ts";
import type { Daemon } from "./cluster.ts";

const CALLERS_OF_EACH_KIND = 6;

/** Runs every kind of call during `event`, and a little before and after. Gives the failures. */
export async function underLoad(t: TestContext, url: string, event: () => Promise<unknown>): Promise<string[]> {
  const counts = new Map<string, number>();
  let isOver = false;
  const caller = async (kind: keyof typeof CALLS): Promise<void> => {
    const outcome = await CALLS[kind](url, crypto.randomUUID()).then(
      () => `${kind}: right`,
      (error: unknown) => {
        if (!(error instanceof Failure)) throw error;
        return `${kind}: ${error.message.replace(/`\w+`/u, "…")}`;
      },
    );
    counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
    await setTimeout(10);
    return isOver ? undefined : caller(kind);
  };
  const kinds = Object.keys(CALLS) as (keyof typeof CALLS)[];
  const callers = kinds.flatMap((kind) => Array.from({ length: CALLERS_OF_EACH_KIND }, () => caller(kind)));
  const timeline = async () => {
    await setTimeout(1500);
    await event();
    await setTimeout(1500);
  };
  await Promise.all([timeline().finally(() => (isOver = true)), ...callers]);

  const outcomes = [...counts.keys()].toSorted();
  for (const outcome of outcomes) t.diagnostic(`${counts.get(outcome)} ${outcome}`);
  for (const kind of kinds) assert.ok(counts.has(`${kind}: right`), `a call of the kind ${kind} succeeds`);
  return outcomes.filter((outcome) => !outcome.endsWith(": right"));
}

export function endpoint({ port }: Daemon): string {
  return `http://127.0.0.1:${port}/mcp`;
}
