// Replicas of `everything` behind nginx, with Valkey. All listen on loopback.
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

import { example, root } from "./servers.ts";

/** A program on a fixed port, which can be stopped and started again. */
export class Daemon {
  readonly port: number;
  log = "";
  #spawn: () => ChildProcess;
  #child?: ChildProcess;

  constructor(test: TestContext, port: number, command: string, args: string[], env: NodeJS.ProcessEnv = {}) {
    this.port = port;
    this.#spawn = () => spawn(command, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    test.after(() => this.stop("SIGTERM"));
  }

  /** Returns once it takes connections. Fails with its log if it ends instead. */
  async start(): Promise<this> {
    const child = (this.#child = this.#spawn());
    for (const output of [child.stdout, child.stderr]) output?.on("data", (text) => (this.log += text));
    const ended = once(child, "close").then(([code]) => new Error(`exit ${code}: ${this.log}`));
    const waitForPort = async (): Promise<void> => {
      const socket = connect(this.port, "127.0.0.1");
      const opened = once(socket, "connect").then(
        () => true,
        () => setTimeout(20, false),
      );
      const outcome = await Promise.race([ended, opened]);
      socket.destroy();
      if (outcome instanceof Error) throw outcome;
      return outcome ? undefined : waitForPort();
    };
    await waitForPort();
    return this;
  }

  /** Gives its exit code. */
  async stop(signal: NodeJS.Signals): Promise<number | null> {
    const child = this.#child;
    if (child?.kill(signal)) await once(child, "close");
    return child?.exitCode ?? null;
  }
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export async function scratchFolder(test: TestContext): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "replicas-"));
  test.after(() => rm(folder, { recursive: true }));
  return folder;
}

/** A Valkey that keeps nothing over a restart. It is not started yet. */
export function valkey(test: TestContext, port: number, args = ["--port", `${port}`]): Daemon {
  return new Daemon(test, port, "valkey-server", ["--bind", "127.0.0.1", "--save", "", ...args]);
}

const STATE_KEY = randomBytes(32).toString("hex");

export async function replica(test: TestContext, env: NodeJS.ProcessEnv, program = example("everything"), port = 0) {
  port ||= await freePort();
  const settings = { MCP_STATE_KEY: STATE_KEY, RUST_BACKTRACE: "0", ...env };
  return new Daemon(test, port, program, ["--http", `${port}`], settings).start();
}

/** nginx with the configuration of the manual, but for its ports and the number of replicas. */
export async function nginx(test: TestContext, port: number, replicas: Daemon[], routing: string): Promise<Daemon> {
  const folder = await scratchFolder(test);
  let site = /^```nginx$(.*?)^```/msu.exec(await readFile(join(root, "docs/scaling.md"), "utf8"))?.[1] ?? "";
  for (const [index, actual] of [port, ...replicas.slice(0, 2).map((daemon) => daemon.port)].entries()) {
    assert.ok(site.includes(`127.0.0.1:808${index}`), `the manual names port 808${index}`);
    site = site.replace(`127.0.0.1:808${index}`, `127.0.0.1:${actual}`);
  }
  const more = replicas.slice(2).map((daemon) => `server 127.0.0.1:${daemon.port} max_fails=0;`);
  site = site.replace("upstream mcp {", (start) => start + routing + more.join(""));
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const http = `http { access_log off; ${paths.join(" ")} ${site} }`;
  await writeFile(join(folder, "nginx.conf"), `daemon off; master_process off; pid pid; events {} ${http}`);
  return new Daemon(test, port, "nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]).start();
}

/** `routing` is a directive for nginx's `upstream`, and `settings` are variables for the replicas. */
export async function cluster(test: TestContext, routing = "", settings: NodeJS.ProcessEnv = {}) {
  const store = await valkey(test, await freePort()).start();
  const port = await freePort();
  const env = { MCP_REDIS_URL: `redis://127.0.0.1:${store.port}`, MCP_ALLOWED_ORIGINS: `http://127.0.0.1:${port}` };
  const replicas: [Daemon, Daemon] = [
    await replica(test, { ...env, ...settings }),
    await replica(test, { ...env, ...settings }),
  ];
  await nginx(test, port, replicas, routing);
  return { url: `http://127.0.0.1:${port}/mcp`, store, replicas };
}

/** Forwards a port to `target`. After `vanish` the connections so far are silent, and never reset. */
export async function relay(test: TestContext, target: number) {
  const sockets: Socket[] = [];
  const server = createServer((near) => {
    const far = connect(target, "127.0.0.1");
    sockets.push(near, far);
    for (const socket of [near, far]) socket.on("error", () => socket.destroy());
    near.pipe(far).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  test.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const vanish = () => sockets.forEach((socket) => socket.unpipe());
  return { port: (server.address() as AddressInfo).port, vanish };
}
