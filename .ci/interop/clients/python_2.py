"""Follows a plan with `mcp` 2.x."""

import asyncio

from mcp import Client
from plan import Plan, User, read_plan, report
from transport import connect


async def follow(plan: Plan) -> None:
    user = User(plan)
    answer = user if plan.answers else None
    async with Client(connect(plan), mode=plan.mode, elicitation_callback=answer) as client:
        report(
            client.protocol_version,
            tools=(await client.list_tools()).tools,
            results=[await client.call_tool(call.name, call.arguments) for call in plan.calls],
            questions=user.questions,
            resources=(await client.list_resources()).resources,
            contents=(await client.read_resource(plan.uri)).contents,
        )


asyncio.run(follow(read_plan()))
