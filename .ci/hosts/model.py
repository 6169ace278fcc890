"""A scripted model behind the APIs of Anthropic, OpenAI and Google."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Protocol

Json = dict[str, Any]
Call = tuple[str, Json]

SERVER_NAME = "tenon"


class Api(Protocol):
    """One maker's API."""

    route: str

    def tools(self, request: Json) -> dict[str, Json]:
        """The tools that a request offers, by name."""

    def results(self, request: Json) -> list[Any]:
        """The results of the calls so far."""

    def events(self, step: int, call: Call | None) -> list[Json]:
        """The events of an answer that is a tool call, or else a last word."""


class Anthropic:
    route = r"/messages(\?|$)"

    def tools(self, request: Json) -> dict[str, Json]:
        return {tool["name"]: tool for tool in request.get("tools", [])}

    def results(self, request: Json) -> list[Any]:
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return [block for block in blocks if block["type"] == "tool_result"]

    def events(self, step: int, call: Call | None) -> list[Json]:
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "Done."}
        if call:
            block = {"type": "tool_use", "id": f"toolu_{step}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{step}", "type": "message", "role": "assistant", "model": "mock"}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAi:
    route = r"/responses$"

    def tools(self, request: Json) -> dict[str, Json]:
        # Tools also come in items of the input, and in namespaces.
        found: dict[str, Json] = {}
        for holder in [request, *request["input"]]:
            for tool in holder.get("tools", []):
                if tool["type"] == "namespace":
                    found |= {f"{tool['name']}/{each['name']}": each for each in tool["tools"]}
                else:
                    found[tool.get("name", tool["type"])] = tool
        return found

    def results(self, request: Json) -> list[Any]:
        return [item for item in request["input"] if item.get("type") == "function_call_output"]

    def events(self, step: int, call: Call | None) -> list[Json]:
        item: Json = {"type": "message", "role": "assistant"}
        item |= {"content": [{"type": "output_text", "text": "Done."}]}
        if call:
            namespace, _, name = call[0].rpartition("/")
            item = {"type": "function_call", "call_id": f"call_{step}", "name": name}
            item |= {"arguments": json.dumps(call[1]), "namespace": namespace or None}
        return [
            {"type": "response.created", "response": {"id": f"resp_{step}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{step}"}},
        ]


class Google:
    route = r":streamGenerateContent"

    def tools(self, request: Json) -> dict[str, Json]:
        groups = [group.get("functionDeclarations", []) for group in request.get("tools", [])]
        return {tool["name"]: tool for group in groups for tool in group}

    def results(self, request: Json) -> list[Any]:
        turns = [turn["parts"] for turn in request["contents"]]
        return [parts for parts in turns if any("functionResponse" in part for part in parts)]

    def events(self, step: int, call: Call | None) -> list[Json]:
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def own_name(listed: str) -> str | None:
    """A tool's name without the host's prefix. The host's own tools have none."""
    found = re.search(f"{SERVER_NAME}[_/]+(.+)", listed)
    return found[1] if found else None


class Model(ThreadingHTTPServer):
    """Makes the calls one after the other, and keeps what it is shown."""

    def __init__(self, api: Api, calls: list[Call], log: Path) -> None:
        super().__init__(("127.0.0.1", 0), ModelRequest)
        self.api, self.calls, self.log = api, calls, log
        self.tools: dict[str, Json] = {}
        self.results: list[Any] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request: Json) -> list[Json]:
        tools = self.api.tools(request)
        if not tools:  # The host wants a title or the like.
            return self.api.events(0, None)
        self.tools, self.results = tools, self.api.results(request)
        step = len(self.results)
        if step >= len(self.calls):
            return self.api.events(step, None)
        wanted, arguments = self.calls[step]
        # A tool that the host has dropped is called all the same, so that its error shows.
        name = next((name for name in tools if own_name(name) == wanted), wanted)
        return self.api.events(step, (name, arguments))


class ModelRequest(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not re.search(self.server.api.route, self.path):
            self.send_error(404)
            return
        request = json.loads(body)
        with self.server.log.open("a") as log:
            print(json.dumps(request), file=log)
        events = self.server.answer(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the requests out of the output."""
