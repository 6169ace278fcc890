"""A server on `mcp` 2.x. Its argument is `stdio`, `http` or `sse`."""

import sys

from mcp.server.mcpserver import MCPServer
from offer import divide, greeting, listen

server = MCPServer("python-2", log_level="CRITICAL")
server.tool()(divide)
server.resource("greeting://{name}")(greeting)
server.prompt()(greeting)

if sys.argv[1] == "stdio":
    server.run()
else:
    listen(server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app())
