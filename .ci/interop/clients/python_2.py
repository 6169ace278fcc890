"""Follows a plan with `mcp` 2.x."""

import asyncio

from mcp import Client, StdioServerParameters
from plan import Plan, User, read_plan, report


async def follow(plan: Plan) -> None:
    is_program = plan.transport == "stdio"
    server = StdioServerParameters(command=plan.target, env=plan.env) if is_program else plan.target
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
