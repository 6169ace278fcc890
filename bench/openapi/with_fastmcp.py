"""Serves the document `argv[1]` with FastMCP on stdio, for the API at `argv[2]`."""

import json
import sys
from pathlib import Path

import httpx2
from fastmcp import FastMCP

document = json.loads(Path(sys.argv[1]).read_text())
client = httpx2.AsyncClient(base_url=sys.argv[2], trust_env=False)
FastMCP.from_openapi(document, client=client).run(show_banner=False)
