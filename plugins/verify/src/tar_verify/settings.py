"""The table `[verify]` of the settings."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from tarloop import Section

Kind = Literal["untested", "tests-changed", "still-failing", "flaky", "not-run"]
"""The kinds of doubt."""


class VerifySettings(Section):
    """What a workspace sets counts as it was at the start, so a change cannot loosen it."""

    table = "verify"
    from_workspace = frozenset(
        {"test_files", "source_files", "checks", "allow", "mutants", "mutant_seconds"}
    )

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
    allow: tuple[Kind, ...] = ()
    """The kinds of doubt that do not fail the exit code."""
    mutants: NonNegativeInt = 24
    """How many broken or undone versions of the change a check may try."""
    mutant_seconds: PositiveFloat = 120
    """For how long it may start new ones."""
    ahead: bool = True
    """Whether a run starts its check while the model thinks."""
    wait_seconds: NonNegativeFloat = 5
    """For how long a turn's last change waits for that check, to tell the model what it found."""
    learn: bool = True
    """Whether earlier runs decide which tools a model is told of in full."""
