"""Usage: compare.py TENON NODE_MODULES, with a Python that has `fastmcp`.

Compares `tenon openapi` with FastMCP: on GitHub's document, and in the requests that they send.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

ROUNDS = 5
SEARCHES = {
    "merge a pull request": "pulls_merge",
    "create an issue": "issues_create",
    "list the branches of a repository": "repos_list-branches",
    "star a repository": "activity_star-repo-for-authenticated-user",
    "cancel a workflow run": "actions_cancel-workflow-run",
    "get the contents of a file": "repos_get-content",
    "add labels to an issue": "issues_add-labels",
    "delete a release": "repos_delete-release",
    "comment on an issue": "issues_create-comment",
    "fork a repository": "repos_create-fork",
    # The ranking has not been tuned on these.
    "open a new pull request": "pulls_create",
    "list the commits of a repository": "repos_list-commits",
    "lock an issue": "issues_lock",
    "search for code": "search_code",
    "re-run a workflow": "actions_re-run-workflow",
    "get the latest release": "repos_get-latest-release",
    "add a collaborator to a repository": "repos_add-collaborator",
    "create a gist": "gists_create",
    "follow a user": "users_follow",
    "close an issue": "issues_update",
}
VALUES: dict[str, Any] = {"string": "a b/c", "array": ["x", "y"], "object": {"R": 1, "G": True}}
STYLES = {
    "path": ["simple", "label", "matrix"],
    "query": ["form", "spaceDelimited", "pipeDelimited", "deepObject"],
    "header": ["simple"],
    "cookie": ["form"],
}


class Server:
    """A server on stdio, after its handshake."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, Any]) -> None:
        assert self.child.stdin
        self.child.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.child.stdin.flush()

    def ask(self, method: str, **params: object) -> bytes:
        assert self.child.stdout
        self.send({"id": 1, "method": method, "params": params})
        return self.child.stdout.readline()

    def end(self) -> float:
        """Gives its peak memory, in MiB."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        self.child.communicate()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


class Recorder(BaseHTTPRequestHandler):
    last = ""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        media_type = self.headers.get("Content-Type", "").split("; boundary=")
        body = body.replace(media_type[-1], "") if len(media_type) > 1 else body
        parts = [self.path, self.headers["v"], self.headers["Cookie"], media_type[0], body]
        Recorder.last = " ".join(" ".join(part for part in parts if part).split())
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def commands(document: Path, url: str) -> dict[str, list[str]]:
    peer = Path(__file__).with_name("with_fastmcp.py")
    return {
        "Tenon": [sys.argv[1], "openapi", str(document), "--base-url", url],
        "FastMCP": [sys.executable, str(peer), str(document), url],
    }


def measure_lists(servers: dict[str, list[str]]) -> None:
    runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in servers}
    for _ in range(ROUNDS):
        for name, command in servers.items():
            started = time.perf_counter()
            server = Server(command)
            reply = server.ask("tools/list")
            seconds = time.perf_counter() - started
            tools = len(json.loads(reply)["result"]["tools"])
            runs[name].append((tools, len(reply) / 1e6, seconds, server.end()))
    print("| Server | Tools | List (MB) | Start to list (s) | Peak memory (MiB) |")
    print("|---|--:|--:|--:|--:|")
    for name, figures in runs.items():
        count, size, seconds, memory = map(statistics.median, zip(*figures, strict=True))
        print(f"| {name} | {count} | {size:.2f} | {seconds:.2f} | {memory:.0f} |")


def measure_search(command: list[str]) -> None:
    server = Server([*command, "--tool-search"])
    print(f"\nWith --tool-search the list has {len(server.ask('tools/list'))} bytes.")
    for query, wanted in SEARCHES.items():
        reply = server.ask("tools/call", name="search_tools", arguments={"query": query})
        names = [tool["name"] for tool in json.loads(reply)["result"]["structuredContent"]["tools"]]
        print(f"- {query}: {f'place {names.index(wanted) + 1}' if wanted in names else 'missed'}")
    server.end()


def cases() -> list[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    """Gives the title, the path, the operation and the arguments of each call."""
    found: list[tuple[str, str, dict[str, Any], dict[str, Any]]] = []
    for place, styles in STYLES.items():
        for style, explode, kind in ((s, e, k) for s in styles for e in (0, 1) for k in VALUES):
            if style == "deepObject" and (kind != "object" or not explode):
                continue
            if style.endswith("Delimited") and (kind == "string" or explode):
                continue
            parameter = {"name": "v", "in": place, "style": style, "explode": bool(explode)}
            parameter |= {"required": True, "schema": {"type": kind}}
            title = f"{place} {style}{'*' * explode} {kind}"
            path = "/{v}" if place == "path" else ""
            found.append((title, path, {"parameters": [parameter]}, {"v": VALUES[kind]}))
    schema = {"type": "object", "properties": {kind: {"type": kind} for kind in VALUES}}
    for media in ["application/json", "application/x-www-form-urlencoded", "multipart/form-data"]:
        found.append((media, "", {"requestBody": {"content": {media: {"schema": schema}}}}, VALUES))
    return found


def compare_requests(document: Path, url: str) -> None:
    paths = {
        f"/{index}{path}": {"post": operation | {"operationId": f"op{index}", "responses": {}}}
        for index, (_, path, operation, _) in enumerate(cases())
    }
    info = {"title": "Styles", "version": "1"}
    document.write_text(json.dumps({"openapi": "3.1.0", "info": info, "paths": paths}))
    servers = [Server(command) for command in commands(document, url).values()]
    print(f"\nOf {len(paths)} calls, these differ (`*` is `explode`):\n")
    print("| Call | Tenon | FastMCP |\n|---|---|---|")
    for index, (title, _, _, arguments) in enumerate(cases()):
        sent = []
        for server in servers:
            Recorder.last = "nothing"
            server.ask("tools/call", name=f"op{index}", arguments=arguments)
            sent.append(Recorder.last.removeprefix(f"/{index}"))
        if sent[0] != sent[1]:
            print(f"| {title} | `{sent[0]}` | `{sent[1]}` |")
    for server in servers:
        server.end()


if __name__ == "__main__":
    api = HTTPServer(("127.0.0.1", 0), Recorder)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{api.server_port}"
    github = commands(Path(sys.argv[2], "@octokit/openapi/generated/api.github.com.json"), origin)
    measure_lists(github)
    measure_search(github["Tenon"])
    with tempfile.TemporaryDirectory() as folder:
        compare_requests(Path(folder, "styles.json"), origin)
