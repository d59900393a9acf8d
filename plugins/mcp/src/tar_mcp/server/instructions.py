"""What the server says of itself. Some hosts show their model nothing else until it asks."""

import re
from collections.abc import Iterable
from pathlib import Path

from tarloop import Tool

MAX_CHARS = 2000
"""Claude Code cuts off what is longer."""


def instructions(workspace: Path, tools: Iterable[Tool]) -> str:
    """Return what the server is for, and the first sentence of each tool's description."""
    text = (
        "tarloop checks code with the project's own compiler, tests and checkers, in a sandbox. "
        "Use it to look things up in place of guessing, and to prove a change before you call it "
        f"done. It works on {workspace}, and always sees the files as they are now. Paths are "
        "relative to that folder, or absolute. Its tools:"
    )
    for tool in tools:
        sentence = re.split(r"(?<=\.) ", " ".join(tool.description.split()))[0]
        if len(longer := f"{text}\n- {tool.name}: {sentence}") <= MAX_CHARS:
            text = longer
    return text
