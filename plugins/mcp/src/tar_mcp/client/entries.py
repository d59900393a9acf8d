"""`mcpServers`, in the form that MCP hosts share."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from stat import S_ISREG
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from tarloop import Settings, UsageError

from ..settings import McpSettings

MAX_FILE_BYTES = 32 << 20
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


def listed(settings: Settings, named: dict[str, Any]) -> dict[str, Any]:
    """Each enabled server's entry, not yet checked, so that a wrong one costs only itself."""
    own = settings.section(McpSettings)
    if not own.connect:
        return {}
    entries = (_read(own.servers_file) if own.servers_file else {}) | named
    return {name: entry for name, entry in sorted(entries.items()) if not _is_off(entry)}


def _is_off(entry: object) -> bool:
    return isinstance(entry, dict) and (
        entry.get("disabled") is True or entry.get("enabled") is False
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        if not S_ISREG((found := path.stat()).st_mode) or found.st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is not a file of at most {MAX_FILE_BYTES >> 20} MiB")
        document = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path} as JSON: {error}.") from None
    entries = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise UsageError(f'{path} has no object "mcpServers".')
    return entries


class Entry(BaseModel):
    """Other keys are other hosts' own, and are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = "~"
    """Not the workspace: `npx` and `python -m` would run the repository's code, unsandboxed."""
    url: str = ""
    headers: dict[str, str] = {}
    startup_timeout_s: PositiveFloat = 30

    @classmethod
    def of(cls, values: object, variables: Variables) -> Self:
        try:
            entry = cls.model_validate(variables.expand(values))
        except ValidationError as error:  # Its own text quotes the values, which may be secret.
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "its entry"
            raise UsageError(f"{where}: {first['msg']}.") from None
        if bool(entry.command) == bool(entry.url):
            raise UsageError("its entry needs either `command` or `url`.")
        return entry


class Variables:
    """Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`, and remembers what it gave out."""

    def __init__(self, workspace: Path, withheld: Sequence[str]) -> None:
        self._places = {"workspaceFolder": str(workspace), "userHome": str(Path.home())}
        self._withheld = withheld
        self._given: dict[str, str] = {}

    def expand(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self.expand(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.expand(each) for each in value]
        return _VARIABLE.sub(self._value, value) if isinstance(value, str) else value

    def hide(self, text: str) -> str:
        for value, name in self._given.items():
            text = text.replace(value, f"${{{name}}}")
        return text

    def _value(self, found: re.Match[str]) -> str:
        name, default = found.groups()
        if name in self._places:
            return self._places[name]
        if not (value := os.environ.get(name)):
            if default is None:
                raise UsageError(f"the variable {name} is not set.")
            return default
        if value in self._withheld:
            raise UsageError(f"{name} holds tarloop's own key. Give the server one of its own.")
        if len(value) >= 8:
            self._given[value] = name
        return value
