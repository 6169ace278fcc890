"""Connects as a plan says, with either version of `mcp`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from anyio.abc import ObjectReceiveStream
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from plan import Plan


def transport(plan: Plan) -> AbstractAsyncContextManager[tuple[Any, ...]]:
    match plan.transport:
        case "stdio":
            return stdio_client(StdioServerParameters(command=plan.target, env=plan.env))
        case "http":
            return streamable_http_client(plan.target)
        case "sse":
            return sse_client(plan.target)


@asynccontextmanager
async def connect(plan: Plan) -> AsyncIterator[tuple[Any, Any]]:
    """Keeps both streams open past the session: the SDKs fail on a message for a closed one."""
    async with asyncio.TaskGroup() as tasks, transport(plan) as (reader, writer, *_):
        rest = reader.clone()
        yield reader, writer.clone()
        tasks.create_task(discard(rest))


async def discard(messages: ObjectReceiveStream[object]) -> None:
    async with messages:
        async for _ in messages:
            pass
