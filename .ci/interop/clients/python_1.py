"""Follows a plan with `mcp` 1.x."""

import asyncio

from mcp import ClientSession
from plan import Plan, User, read_plan, report
from pydantic import AnyUrl
from transport import connect


async def follow(plan: Plan) -> None:
    user = User(plan)
    answer = user if plan.answers else None
    async with (
        connect(plan) as (reader, writer),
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
