"""The examples under five real hosts, with a scripted model."""

import base64
import json
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "target/debug/examples"
TENON = ROOT / "target/debug/tenon"
PIXEL = base64.b64encode((ROOT / "examples/everything/pixel.png").read_bytes()).decode()

TERMS = {"a": 1200000, "b": 34567}
FIXTURE_TOOLS = {"sum", "years", "find", "picture", "fail", "files.read", "awkward", "erase"}

# Where each host puts an image for the model. In a text its data would be of no use.
IMAGES = {
    "claude": f'"media_type": "image/png", "data": "{PIXEL}"',
    "codex": f'"image_url": "data:image/png;base64,{PIXEL}"',
    "gemini": f'"inlineData": {{"data": "{PIXEL}"',
    "opencode": f'"media_type": "image/png", "data": "{PIXEL}"',
    "inspector": f'"type": "image", "data": "{PIXEL}"',
}
# How each host marks a failed call. Codex does not.
FAILURES = {
    "claude": '"is_error": true',
    "gemini": '"response": {"error":',
    "opencode": '"is_error": true',
    "inspector": '"isError": true',
}


def check(host, transport, server, calls, *flags):
    """Gives the tools that the model saw, and the JSON of each result."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).with_name("check.py"), host, transport, server]
        for name, arguments in calls:
            command += ["--call", name, json.dumps(arguments)]
        run = subprocess.run(
            [*command, *flags, "--keep", f"{folder}/run"],
            capture_output=True,
            text=True,
            check=False,
        )
        assert run.returncode == 0, run.stdout + run.stderr
        seen = json.loads(Path(folder, "run/seen.json").read_text())
    return seen["tools"], [json.dumps(result) for result in seen["results"]]


def script(folder, command):
    program = Path(folder, "server.sh")
    program.write_text(f"#!/bin/sh\nexec {command}\n")
    program.chmod(0o700)
    return program


def running(folder, *words):
    """A program that runs `tenon` with its own flags after the first of these words."""
    start, rest = shlex.join([str(TENON), words[0]]), shlex.join(map(str, words[1:]))
    return script(folder, f'{start} "$@" {rest}')


def behind_gateway(folder, server):
    """The gateway hides the host's name from `server`."""
    return running(folder, "gateway", "--", EXAMPLES / server)


class InEachHost:
    host = None

    def expect(self, server, tools, steps):
        """Each step is a tool, its arguments, a part of its result, and whether it fails."""
        for transport in ["stdio", "http"]:
            with self.subTest(transport):
                calls = [step[:2] for step in steps]
                listed, results = check(self.host, transport, EXAMPLES / server, calls)
                self.assertEqual(set(listed), tools)
                for (_, _, expected, fails), result in zip(steps, results, strict=True):
                    self.assertIn(expected, result)
                    if self.host in FAILURES:
                        self.assertEqual(FAILURES[self.host] in result, fails, result)

    def test_the_readmes_server(self):
        steps = [("add", TERMS, "1234567", False), ("echo", {"text": "1815"}, "1815", False)]
        self.expect("minimal", {"add", "echo"}, steps)

    def test_the_calculator(self):
        steps = [
            ("calculate", {"expression": "1111 * 1111"}, "1234321", False),
            ("calculate", {"expression": "1 / 0"}, "division by zero", True),
        ]
        self.expect("calculator", {"calculate", "add"}, steps)

    def test_each_kind_of_result(self):
        renames = self.host in ["claude", "codex", "opencode"]
        tools = {name.replace(".", "_") for name in FIXTURE_TOOLS} if renames else FIXTURE_TOOLS
        steps = [
            ("sum", TERMS | {"wait_for_previous": True}, "1234567", False),
            ("years", {}, "[1815,1852]", False),
            ("find", {"exists": True}, "https://example.com/?a[]=1", False),
            ("find", {"exists": False}, r"{\"result\":null}", False),
            ("picture", {}, IMAGES[self.host], False),
            ("fail", {"in_words": True}, "The engine is jammed.", True),
            ("fail", {"in_words": False}, "50417", True),
        ]
        self.expect("host-fixture", tools, steps)


class InEachAgent(InEachHost):
    def test_tenon_dev_after_tenon_install(self):
        with tempfile.TemporaryDirectory() as folder:
            server = running(folder, "dev", "--watch", folder, "--", EXAMPLES / "minimal")
            _, [result] = check(self.host, "stdio", server, [("add", TERMS)], "--tenon", TENON)
            self.assertIn("1234567", result)


class ClaudeCode(InEachAgent, unittest.TestCase):
    host = "claude"

    def test_a_fastapi_application_through_its_document(self):
        python, app = ROOT / ".ci/tools/python-2/bin/python", ROOT / ".ci/hosts/fastapi_app.py"
        command = [python, "-B", app, TENON, "openapi", "http://127.0.0.1:8000/openapi.json"]
        lines = [{"price": 600000, "count": 2}, {"price": 34000}]
        order = {"path_id": 1, "body_id": 2, "lines": lines, "fees": [500, 67]}
        calls = [
            ("price_order", order),
            ("price_order", order | {"body_id": 1}),
            ("upload", {"file": base64.b64encode(b"Ada").decode(), "times": 2}),
        ]
        with tempfile.TemporaryDirectory() as folder:
            server = script(folder, f"env OPENAPI_KEY=open-sesame {shlex.join(map(str, command))}")
            tools, results = check(self.host, "stdio", server, calls)
        self.assertEqual(set(tools), {"price_order", "upload"})
        for result, part in zip(results, ["1234567", "HTTP 409", "AdaAda"], strict=True):
            self.assertIn(part, result)


class Codex(InEachAgent, unittest.TestCase):
    host = "codex"

    def test_it_cannot_confirm_by_itself(self):
        unattended = ["--sandbox=danger-full-access", "--config=approval_policy=never"]
        flags = [f"--host-arg={flag}" for flag in unattended]
        with tempfile.TemporaryDirectory() as folder:
            for server in [EXAMPLES / "host-fixture", behind_gateway(folder, "host-fixture")]:
                for transport in ["stdio", "http"]:
                    with self.subTest(server.name, transport=transport):
                        _, [result] = check("codex", transport, server, [("erase", {})], *flags)
                        self.assertIn("It is kept.", result)


class GeminiCli(InEachAgent, unittest.TestCase):
    host = "gemini"

    def test_a_number_through_the_gateway(self):
        with tempfile.TemporaryDirectory() as folder:
            server = behind_gateway(folder, "minimal")
            _, [result] = check("gemini", "http", server, [("add", TERMS)])
            self.assertIn(r"\n1234567\n", result)


class Opencode(InEachAgent, unittest.TestCase):
    host = "opencode"


class Inspector(InEachHost, unittest.TestCase):
    host = "inspector"

    def test_nothing_as_a_result_on_the_stateless_revision(self):
        calls, era = [("find", {"exists": False})], "--host-arg=--protocol-era=modern"
        _, [result] = check("inspector", "stdio", EXAMPLES / "host-fixture", calls, era)
        self.assertIn('"structuredContent": {"result": null}', result)
