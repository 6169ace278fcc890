"""Follows a plan with `mcp` 1.x."""

import asyncio

from closing import Transport, read_to_the_end
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from plan import Plan, User, read_plan, report
from pydantic import AnyUrl


def connect(plan: Plan) -> Transport:
    match plan.transport:
        case "stdio":
            return stdio_client(StdioServerParameters(command=plan.target, env=plan.env))
        case "http":
            return streamable_http_client(plan.target)
        case "sse":
            return sse_client(plan.target)


async def follow(plan: Plan) -> None:
    user = User(plan)
    answer = user if plan.answers else None
    async with (
        read_to_the_end(connect(plan)) as (reader, writer),
        ClientSession(reader, writer, elicitation_callback=answer) as client,
    ):
        report(
            str((await client.initialize()).protocolVersion),
            tools=(await client.list_tools()).tools,
            results=[await client.call_tool(call.name, call.arguments) for call in plan.calls],
            questions=user.questions,
            resources=(await client.list_resources()).resources,
            contents=(await client.read_resource(AnyUrl(plan.uri))).contents,
        )


asyncio.run(follow(read_plan()))
