"""The table `[verify]` of the settings."""

from pydantic import NonNegativeInt, PositiveFloat

from tarloop import Section


class VerifySettings(Section):
    """What a workspace sets counts as it was at the start, so a change cannot loosen it."""

    table = "verify"
    from_workspace = frozenset({"test_files", "source_files", "checks"})

    retries: NonNegativeInt = 3
    """How often a model, or a hook's host, is sent back to work."""
    tool_seconds: PositiveFloat | None = None
    """The time that a run's own calls may take together."""
    test_files: tuple[str, ...] = ()
    """More files that belong to the tests. `*` matches `/` too."""
    source_files: tuple[str, ...] = ()
    """More files that belong to the product, whatever the manifest or their names say."""
    checks: tuple[str, ...] = ()
    """The project's own check commands, each a line for the shell."""
