// Runs the official conformance suite. Its exit code overlooks unscored scenarios and its server
// summary overlooks warnings, so this reads the summary's rows and the checks behind them.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";

/** One side's scenarios for one revision. */
export interface Requirements {
  revision: string;
  /** The suite to run, for a revision that has no list of requirements. */
  suite?: string;
  /** How many scenarios must pass. */
  scenarios: number;
  /** Scenarios that the suite runs without checking anything. */
  withoutChecks?: string[];
  /** For a scenario, the checks that it skips because they do not apply to this revision. */
  skipped?: Record<string, string[]>;
  /** For a scenario in which the client must give up, the error with which it does. */
  refusals?: Record<string, RegExp>;
}

export const SERVER: Requirements[] = [
  { revision: "2025-11-25", scenarios: 33 },
  { revision: "2026-07-28", scenarios: 50, withoutChecks: ["tasks-status-notifications"] },
];

const WRONG_ISS = /the login's answer does not name "[^"]+" as its `iss`/;
const refusals = {
  "auth/scope-retry-limit": /HTTP 403 Forbidden.*insufficient_scope/,
  "auth/resource-mismatch": /metadata is for the resource/,
  "auth/metadata-issuer-mismatch": /is that of the issuer/,
  "auth/iss-supported-missing": WRONG_ISS,
  "auth/iss-wrong-issuer": WRONG_ISS,
  "auth/iss-unexpected": WRONG_ISS,
  "auth/iss-normalized": WRONG_ISS,
};

export const CLIENT: Requirements[] = [
  { revision: "2025-03-26", suite: "backcompat", scenarios: 2 },
  { revision: "2025-11-25", scenarios: 25, refusals },
  {
    revision: "2026-07-28",
    scenarios: 39,
    refusals,
    // This revision has no handshake.
    skipped: {
      "http-standard-headers": [
        "ClientMcpMethodHeader_initialize",
        "ClientMcpMethodHeader_notifications_initialized",
      ],
    },
  },
];

type Expectations = Pick<Requirements, "skipped" | "refusals">;

/** A server's URL, or the command that starts a client. */
export type Subject = { url: string } | { command: string };

export interface Check {
  id: string;
  name: string;
  status: "SUCCESS" | "FAILURE" | "WARNING" | "SKIPPED" | "INFO";
  description: string;
  errorMessage?: string;
}

export const SUITE = join(import.meta.dirname, "node_modules/.bin/conformance");
const ROW = /^(?<mark>[✓✗-]) (?<scenario>\S+): (?:(?<passed>\d+) passed|skipped).*$/gmu;

/** The scenarios that have run in this process, each as its side and its name. */
export const covered = new Set<string>();

async function runSuite(test: TestContext, args: string[]) {
  const suite = spawn(process.execPath, [SUITE, ...args], { signal: test.signal, stdio: "pipe" });
  const [output, errors, [code]] = await Promise.all([
    text(suite.stdout),
    text(suite.stderr),
    once(suite, "close"),
  ]);
  return { output, errors, code: code as number };
}

/** Every scenario that the suite has for a server or a client, as `covered` names them. */
export async function listed(test: TestContext): Promise<string[]> {
  const sides = ["server", "client"].map(async (side) => {
    const { output } = await runSuite(test, ["list", `--${side}`]);
    return [...output.matchAll(/^ {2}- (\S+)/gm)].map(([, scenario]) => `${side} ${scenario}`);
  });
  return (await Promise.all(sides)).flat();
}

/** Runs the scenarios that `choice` names against `subject`. */
async function run(test: TestContext, subject: Subject, choice: string[], wanted: Expectations) {
  const folder = await mkdtemp(join(tmpdir(), "conformance-"));
  test.after(() => rm(folder, { recursive: true }));
  const side =
    "url" in subject ? ["server", "--url", subject.url] : ["client", "--command", subject.command];
  const outcome = await runSuite(test, [...side, ...choice, "--output-dir", folder]);
  const remarks = await readRemarks(folder, "url" in subject ? "server-" : "", wanted);
  for (const scenario of remarks.keys()) covered.add(`${side[0]} ${scenario}`);
  return { ...outcome, remarks };
}

/** Runs the suite against `subject`, with a subtest for each scenario. */
export async function conform(test: TestContext, subject: Subject, wanted: Requirements) {
  const choice = wanted.suite ? ["--suite", wanted.suite, "--spec-version"] : ["--requirements"];
  const { output, errors, code, remarks } = await run(test, subject, [...choice, wanted.revision], wanted);
  const summary = output.split(/^=== (?:SUITE )?SUMMARY ===$/m)[1];
  assert.ok(summary, `the suite printed no summary:\n${output}${errors}`);
  const rows = [...summary.matchAll(ROW)].map((row) => row.groups ?? {});
  await Promise.all(
    rows.map(({ mark, scenario = "", passed }) =>
      test.test(scenario, () => {
        const found = remarks.get(scenario);
        assert.ok(found, `the scenario did not finish:\n${errors}`);
        if (wanted.withoutChecks?.includes(scenario)) {
          assert.deepEqual([mark, passed], ["✓", "0"], "it has checks now, and must pass them");
        } else {
          assert.deepEqual(found, []);
          assert.equal(mark, "✓");
          assert.ok(Number(passed) > 0, "nothing was checked");
        }
      }),
    ),
  );
  assert.equal(rows.length, wanted.scenarios, "the number of scenarios");
  assert.equal(code, 0, "the suite's exit code");
}

/** Runs one scenario that no revision requires, such as an extension's, as a subtest. */
export function conformTo(test: TestContext, subject: Subject, scenario: string, refusal?: RegExp) {
  return test.test(scenario, async () => {
    const wanted = { refusals: refusal ? { [scenario]: refusal } : {} };
    const { output, errors, code, remarks } = await run(test, subject, ["--scenario", scenario], wanted);
    assert.deepEqual(remarks.get(scenario), [], `${output}${errors}`);
    assert.match(`${output}${errors}`, /^Passed: [1-9]/m, "nothing was checked");
    assert.equal(code, 0, "the suite's exit code");
  });
}

/** For each scenario that ran to its end: failed, skipped and warning checks, and a client's error. */
async function readRemarks(folder: string, prefix: string, wanted: Expectations) {
  const paths = await readdir(folder, { recursive: true });
  const read = async (path: string): Promise<[string, string[]]> => {
    const scenario = path.slice(prefix.length).replace(/-\d{4}-\d\d-\d\dT[\d-]+Z\/checks\.json$/, "");
    const checks = JSON.parse(await readFile(join(folder, path), "utf8")) as Check[];
    const remarks = checks
      .filter(({ status }) => status !== "SUCCESS" && status !== "INFO")
      .filter(({ status, name }) => !(status === "SKIPPED" && wanted.skipped?.[scenario]?.includes(name)))
      .map((check) => `${check.status} ${check.id}: ${check.errorMessage ?? check.description}`);
    // The suite overlooks a client that fails after its last check.
    const stderr = path.replace(/checks\.json$/, "stderr.txt");
    const error = paths.includes(stderr) ? await readFile(join(folder, stderr), "utf8") : "";
    const refusal = wanted.refusals?.[scenario];
    if (refusal) return [scenario, refusal.test(error) ? remarks : [...remarks, `not ${refusal}: ${error}`]];
    return [scenario, error ? [...remarks, error] : remarks];
  };
  return new Map(await Promise.all(paths.filter((path) => path.endsWith("/checks.json")).map(read)));
}
