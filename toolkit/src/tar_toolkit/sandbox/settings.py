"""The `[sandbox]` table. A workspace can set none of it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from tarloop import Section

from ..text import os_text

BackendName = Literal["bubblewrap", "namespaces", "landlock"]


def _split(value: object) -> object:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


Word = Annotated[str, Field(min_length=1), AfterValidator(os_text)]
Words = Annotated[tuple[Word, ...], BeforeValidator(_split)]
Ports = Annotated[tuple[Annotated[int, Field(ge=1, le=65535)], ...], BeforeValidator(_split)]


class SandboxSettings(Section):
    """The `[sandbox]` table of the settings: its limits and the user's grants."""

    table = "sandbox"

    enabled: bool = True
    backend: BackendName | None = None
    """By default, the first that works."""
    readable: Words = ()
    """Paths, absolute or from the workspace. Naming a secret file uncovers it."""
    writable: Words = ()
    hidden: Words = ()
    """Absolute paths that stay out of reach even inside a toolchain or a granted folder."""
    variables: Words = ()
    """Names of variables to pass on, or patterns such as `PG*`."""
    ports: Ports = ()
    """TCP ports of the host's loopback."""
    hosts: Words = ()
    """Further hosts that a resolver may reach: `host`, `host:port` or `*.domain`."""
    timeout_s: PositiveFloat = 600
    """For a command whose tool sets no limit."""
    memory_mb: PositiveInt | None = None
    """For all the processes of one command together. By default, half of the machine's."""
    max_processes: PositiveInt = 1024
    """Of one command, at one time."""
    disk_mb: PositiveInt | None = None
    """What one command may add to a disk. By default, half of what is free when it starts."""
    max_output: PositiveInt = 4_000_000
    """Bytes kept of each stream, where the tool sets no limit."""


def grant(cause: str, setting: str) -> str:
    return f"The sandbox {cause}. The user can add `{setting}` under [sandbox] in their settings."
