"""What the servers on both generations of `mcp` offer, and how they listen."""

import socket
import sys

import uvicorn
from pydantic import BaseModel
from starlette.applications import Starlette


class Quotient(BaseModel):
    whole: int
    rest: int


def divide(a: int, b: int | None = None) -> Quotient:
    """Divides with a remainder, by default by 2."""
    whole, rest = divmod(a, 2 if b is None else b)
    return Quotient(whole=whole, rest=rest)


def greeting(name: str) -> str:
    return f"Hello, {name}!"


def listen(app: Starlette) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
