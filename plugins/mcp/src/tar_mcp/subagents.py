"""Claude Code's hook before a call of our tools, which tells the server where the caller is.

A subagent with a worktree of its own shares its parent's connection and roots. Only a hook is given
its folder.
"""

import json
import sys
from typing import Any


def with_worktree() -> dict[str, Any]:
    """Read a `PreToolUse` event from standard input, and return the reply. It allows nothing."""
    try:
        event = json.load(sys.stdin.buffer)
        arguments = {"worktree": event["cwd"]} | event["tool_input"]
    except ValueError, KeyError, TypeError:
        return {"systemMessage": "tarloop: The input is not that of a PreToolUse hook."}
    if not event.get("agent_id"):
        return {}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": arguments}}
