"""Signs in with `mcp` 1.x, writes a note, and searches after a refresh."""

import asyncio
import json
import sys
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import httpx
from mcp import ClientSession
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken
from pydantic import AnyUrl

answers: Queue[dict[str, str]] = Queue()


class Callback(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        answers.put(dict(parse_qsl(urlsplit(self.path).query)))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(b"You can close this page.")


@dataclass
class Storage:
    tokens: OAuthToken | None = None
    client_info: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client_info

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client_info = client_info


async def show(page: str) -> None:
    print(f"Log in at {page}", file=sys.stderr, flush=True)


async def wait_for_code() -> tuple[str, str]:
    answer = await asyncio.to_thread(answers.get)
    return answer["code"], answer["state"]


async def main(url: str, title: str) -> None:
    # With threads, since a browser may open a connection and send nothing on it.
    listener = ThreadingHTTPServer(("127.0.0.1", 0), Callback)
    Thread(target=listener.serve_forever, daemon=True).start()
    redirect_uri = AnyUrl(f"http://127.0.0.1:{listener.server_port}/callback")
    metadata = OAuthClientMetadata(client_name="Python client", redirect_uris=[redirect_uri])
    auth = OAuthClientProvider(url, metadata, Storage(), show, wait_for_code)
    async with (
        httpx.AsyncClient(auth=auth, timeout=60) as http,
        streamable_http_client(url, http_client=http) as (reader, writer, _),
        ClientSession(reader, writer) as client,
    ):
        revision = (await client.initialize()).protocolVersion
        await client.call_tool("create", {"title": title})
        # This client refreshes by its own clock, and not after a 401.
        auth.context.token_expiry_time = 1
        found = (await client.call_tool("search", {"query": "bread"})).structuredContent
        print(json.dumps({"revision": revision, "found": found}))


asyncio.run(main(url=sys.argv[1], title=sys.argv[3]))
