"""An MCP server that deletes files in the folder that it is given."""

import sys
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("files")


@server.tool()
def delete_file(path: str) -> str:
    """Delete a file."""
    (Path(sys.argv[1]) / Path(path).name).unlink()
    return "Deleted."


if __name__ == "__main__":
    server.run()
