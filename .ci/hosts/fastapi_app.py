"""A small FastAPI application, which publishes its own OpenAPI document."""

import subprocess
import sys
import threading
import time
from typing import Annotated

import uvicorn
from fastapi import FastAPI, File, Form, HTTPException, Query, Security
from fastapi.security import APIKeyHeader
from pydantic import BaseModel

PORT = 8000  # Any port is free in a host's namespace.
app = FastAPI()


class Line(BaseModel):
    price: int
    count: int = 1


class Order(BaseModel):
    id: int
    lines: list[Line]
    note: str | None = None


@app.put("/orders/{id}", operation_id="price_order")
def price_order(
    id: int,
    order: Order,
    fees: Annotated[list[int], Query()],
    key: Annotated[str, Security(APIKeyHeader(name="X-Key", scheme_name="key"))],
) -> dict[str, int]:
    if key != "open-sesame" or id == order.id:
        raise HTTPException(409, "That order is closed.")
    return {"total": sum(line.price * line.count for line in order.lines) + sum(fees)}


@app.post("/files", operation_id="upload")
def upload(file: Annotated[bytes, File()], times: Annotated[int, Form()]) -> str:
    return file.decode() * times


if __name__ == "__main__":
    # The arguments are a command, which runs on stdio once the application listens.
    server = uvicorn.Server(uvicorn.Config(app, port=PORT, log_level="error"))
    threading.Thread(target=server.run, daemon=True).start()
    while not server.started:
        time.sleep(0.05)
    sys.exit(subprocess.run(sys.argv[1:], check=False).returncode)
