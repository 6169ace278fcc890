"""An app on `mcp` 2.x: a counter with a button. Its arguments are its name and its page's file."""

import itertools
import sys
from pathlib import Path

from mcp.server.apps import Apps
from mcp.server.mcpserver import MCPServer

name, page = sys.argv[1:]
VIEW = "ui://counter/view.html"
counts = itertools.count(1)
apps = Apps()
apps.add_html_resource(VIEW, Path(page).read_text().replace("SERVER_NAME", name))


@apps.tool(resource_uri=VIEW)
def counter() -> str:
    """Shows the counter."""
    return f"{name} is ready"


@apps.tool(resource_uri=VIEW, visibility=["app"])
def bump() -> str:
    """Adds one."""
    return f"{name} has counted {next(counts)}"


MCPServer(name, log_level="CRITICAL", extensions=[apps]).run()
