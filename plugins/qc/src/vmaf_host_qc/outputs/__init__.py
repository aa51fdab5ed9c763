"""The rows as files."""
