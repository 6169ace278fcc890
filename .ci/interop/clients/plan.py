"""The plan that a client gets and the report that it prints; `plan.ts` describes both."""

import json
import sys
from collections.abc import Sequence
from typing import Any, Literal

from mcp.types import ElicitRequestParams, ElicitResult
from pydantic import BaseModel


class Call(BaseModel):
    name: str
    arguments: dict[str, Any]


class Plan(BaseModel):
    transport: Literal["stdio", "http", "sse"]
    target: str
    mode: Literal["legacy", "auto"]
    env: dict[str, str]
    calls: list[Call]
    answers: list[Literal["accept", "decline", "cancel"]]
    uri: str


class User:
    """Answers questions as the plan says, and remembers them."""

    def __init__(self, plan: Plan) -> None:
        self.answers = iter(plan.answers)
        self.questions: list[ElicitRequestParams] = []

    async def __call__(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        self.questions.append(params)
        return ElicitResult(action=next(self.answers))


def read_plan() -> Plan:
    return Plan.model_validate_json(sys.argv[1])


def report(revision: str, **lists: Sequence[BaseModel]) -> None:
    spelled = {
        name: [item.model_dump(mode="json", by_alias=True, exclude_none=True) for item in items]
        for name, items in lists.items()
    }
    print(json.dumps({"revision": revision, **spelled}))
