"""What a run is told beyond its selection. Children inherit these, but only a runner heeds them."""

import os

FAIL_FAST = "TARLOOP_TR_FAIL_FAST"
VERBOSE = "TARLOOP_TR_VERBOSE"
"""Failures are to come with their local values and prints."""
IS_PART = "TARLOOP_TR_IS_PART"
"""The run is not the real, whole suite, so no gate on coverage applies."""
IS_SHORT = "TARLOOP_TR_IS_SHORT"
"""So few tests are selected that workers would cost more than they save."""
REPLACED = "TARLOOP_TR_REPLACED"
"""The sources that have other content in this run than in others, one on a line."""


def is_set(name: str) -> bool:
    return name in os.environ


def lift_coverage_gate(command: "list[str]", arguments: "list[str]") -> None:
    """Have a `coverage report` in the project's command pass, if the run is only a part.

    Args:
        command: The whole command line of this process.
        arguments: `sys.argv`.
    """
    names = [os.path.basename(word) for word in command]
    pairs = {("coverage", report) for report in ("report", "xml", "html", "json", "lcov")}
    if is_set(IS_PART) and not pairs.isdisjoint(zip(names[:3], names[1:4])):
        arguments.append("--fail-under=0")
