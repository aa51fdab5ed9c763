"""The browser viewer, its export and its MCP App."""
