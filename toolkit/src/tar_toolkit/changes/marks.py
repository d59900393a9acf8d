"""The mark of a tool whose changes need not be looked for."""

from tarloop import Tool

_EXACT = "exact"


def exact(tool: Tool) -> Tool:
    """Mark a tool that changes the workspace only through `write_files` or `keep_layer`, or never.

    Whatever else changes during its calls is then known to be somebody else's work.
    """
    tool.marks.add(_EXACT)
    return tool


def is_exact(tool: Tool) -> bool:
    """Whether the tool is marked with `exact`."""
    return _EXACT in tool.marks
