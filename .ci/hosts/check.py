#!/usr/bin/env python3
"""Runs an MCP server under a real host, with a scripted model in place of a real one.

By default the model calls the calculator's `add`. The exit code is 0 only if the sum reaches the
model and the host leaves no stdio server behind.

The host comes from npm. It runs in network and process namespaces of its own, with only loopback,
an empty environment, a fresh home and a dummy key. That needs Linux, `unshare`, and Node 22 with
npm on the PATH. A host may repeat a call's arguments in an error, so `--expect` something that
only the result holds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hosts import HOSTS, Host
from model import Call, Json, Model, own_name
from sandbox import Sandbox, run_isolated

CACHE = Path(__file__).resolve().parent.parent / "tools" / "hosts"


def prefix(host: Host) -> Path:
    return CACHE / f"{host.program}-{host.version}"


def program(host: Host) -> Path:
    return prefix(host) / "node_modules" / ".bin" / host.program


def install(host: Host) -> None:
    if not program(host).exists():
        flags = ["--prefix", str(prefix(host)), "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *flags, f"{host.package}@{host.version}"], check=True)


def finish_install(host: Host, box: Sandbox) -> None:
    """Runs the package's install script. That may start the host, so it needs the sandbox."""
    finished = prefix(host) / "finished"
    if not finished.exists():
        flags = ["--prefix", str(prefix(host)), "--offline", "--silent"]
        command = ["npm", "rebuild", *flags, host.package]
        subprocess.run(command, env=box.env, cwd=prefix(host), check=True)
        finished.touch()


def converse(
    host: Host, box: Sandbox, calls: list[Call], extra: list[str]
) -> tuple[dict[str, Json], list[Any]]:
    """Gives the server's tools and the results of the calls, as the model saw them."""
    if host.agent:
        model = Model(host.agent.api, calls, box.folder / "model.jsonl")
        box.run_host(*host.agent.set_up(box, model.url), *extra)
        tools = {own: tool for name, tool in model.tools.items() if (own := own_name(name))}
        return tools, model.results
    # The Inspector has no model, so its output is what counts.
    ask = ["--cli", box.target, *extra, "--method"]
    listed = json.loads(box.run_host(*ask, "tools/list") or '{"tools": []}')["tools"]
    results = []
    for name, arguments in calls:
        call = ["tools/call", "--tool-name", name, "--tool-args-json", json.dumps(arguments)]
        results.append(json.loads(box.run_host(*ask, *call) or "null"))
    return {tool["name"]: tool for tool in listed}, results


def inside(options: argparse.Namespace) -> None:
    host = HOSTS[options.host]
    env = dict(pair.split("=", 1) for pair in options.env)
    box = Sandbox(options.keep, program(host), options.server, options.transport, env)
    box.tenon = options.tenon
    finish_install(host, box)
    calls = [(name, json.loads(text)) for name, text in options.call]
    tools, results = converse(host, box, calls, options.host_arg)
    seen = json.dumps({"tools": tools, "results": results}, indent=1)
    (box.folder / "seen.json").write_text(seen)
    print(f"{len(tools)} tools")
    for (name, _), result in zip(calls, results, strict=False):
        print(f"{name}: {json.dumps(result)[:1000]}")
    if len(results) < len(calls) or None in results or options.expect not in json.dumps(results):
        print((box.folder / "host.log").read_text()[-3000:], file=sys.stderr)
        sys.exit("FAILED: a result did not reach the model.")
    if not box.url and box.server_is_left():
        sys.exit("FAILED: the server outlived its host.")
    print("ok")


def outside(options: argparse.Namespace) -> None:
    host = HOSTS[options.host]
    install(host)
    print(options.host, host.version, options.transport, flush=True)
    with tempfile.TemporaryDirectory(prefix="mcp-host-") as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=not options.keep)
        again = [sys.executable, __file__, *sys.argv[1:], "--inside", "--keep", str(folder)]
        sys.exit(run_isolated(again))


def parse() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("host", choices=HOSTS)
    add("transport", choices=["stdio", "http"])
    add("server", type=path)
    add("--call", nargs=2, action="append", metavar=("TOOL", "JSON"), help="in place of `add`")
    add("--expect", default="", metavar="TEXT", help="what the results must contain")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="for the host")
    add("--host-arg", action="append", default=[], metavar="ARG", help="one more for the host")
    add("--tenon", type=path, metavar="PATH", help="add the server with this `tenon install`")
    add("--keep", type=path, metavar="DIR", help="a new folder for logs and what the model saw")
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.call:
        options.call, options.expect = [("add", '{"a": 1200000, "b": 34567}')], "1234567"
    return options


if __name__ == "__main__":
    options = parse()
    (inside if options.inside else outside)(options)
