"""MCP, both ways: a server of our tools, and a client of other servers."""
