"""Lets a client close while the server still sends notices."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from anyio.abc import ObjectReceiveStream

Transport = AbstractAsyncContextManager[tuple[Any, ...]]


@asynccontextmanager
async def read_to_the_end(transport: Transport) -> AsyncIterator[tuple[Any, Any]]:
    """Keeps both streams open past the session: the SDKs fail on a message for a closed one."""
    async with asyncio.TaskGroup() as tasks, transport as (reader, writer, *_):
        rest = reader.clone()
        yield reader, writer.clone()
        tasks.create_task(discard(rest))


async def discard(messages: ObjectReceiveStream[object]) -> None:
    async with messages:
        async for _ in messages:
            pass
