"""Follows a plan with `mcp` 2.x."""

import asyncio

from closing import Transport, read_to_the_end
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from plan import Plan, User, read_plan, report


def connect(plan: Plan) -> Transport:
    if plan.transport == "stdio":
        return stdio_client(StdioServerParameters(command=plan.target, env=plan.env))
    return streamable_http_client(plan.target)


async def follow(plan: Plan) -> None:
    server = read_to_the_end(connect(plan))
    user = User(plan)
    answer = user if plan.answers else None
    async with Client(server, mode=plan.mode, elicitation_callback=answer) as client:
        report(
            client.protocol_version,
            tools=(await client.list_tools()).tools,
            results=[await client.call_tool(call.name, call.arguments) for call in plan.calls],
            questions=user.questions,
            resources=(await client.list_resources()).resources,
            contents=(await client.read_resource(plan.uri)).contents,
        )


asyncio.run(follow(read_plan()))
