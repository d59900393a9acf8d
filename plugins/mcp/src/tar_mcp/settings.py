"""The table `[mcp]`. A workspace can set none of it."""

from pathlib import Path

from pydantic import PositiveFloat, field_validator

from tarloop import Section


class McpSettings(Section):
    table = "mcp"

    structured: bool | None = None
    """Whether results have structured content. By default that depends on the host."""
    idle_s: PositiveFloat = 300
    """The server's run ends after this long without a call."""
    journal_mb: PositiveFloat = 32
    """How much of servers' traces is kept whole. Of older ones, only the changes are kept."""
    servers_file: Path | None = None
    """A JSON file with more `mcpServers`."""
    connect: bool = True
    """Whether the servers that the settings name are used."""

    @field_validator("servers_file")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        if path and not (path := path.expanduser()).is_absolute():
            raise ValueError("give a full path, or any workspace could supply the file")
        return path
