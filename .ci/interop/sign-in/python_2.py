"""Signs in with `mcp` 2.x, writes a note, searches after a refresh, and revokes."""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.oauth import BrowserAuth


async def show(page: str) -> None:
    print(f"Log in at {page}", file=sys.stderr, flush=True)


async def main(url: str, mode: str, title: str) -> None:
    auth = BrowserAuth("Python client", open_url=show)
    async with Client(url, auth=auth, mode=mode) as client:
        await client.call_tool("create", {"title": title})
        await auth.for_server(url).refresh()
        found = (await client.call_tool("search", {"query": "bread"})).structured_content
        print(json.dumps({"revision": client.protocol_version, "found": found}))
    assert await auth.for_server(url).delete_tokens(), "the server revokes the tokens"


asyncio.run(main(*sys.argv[1:]))
