"""MCP and the packs' routes over HTTP. Only serving that way imports this."""
