"""What a model without tools is told."""

import re

from tar_toolkit.text import decode
from tarloop import Message, clip

from ..bundles import Bundle
from ..trees import LINK
from .attempts import CLAIM

MAX_SHOWN = 200_000
"""Characters of files."""

INSTRUCTIONS = f"""\
You solve a task in a software project, without tools. Think step by step, then give each change. \
Write "File: PATH" and a code block with the whole new file, or "Edit: PATH" and a code block \
that replaces one piece of it, as in the examples. {CLAIM}"""

EXAMPLES = (
    Message("user", "File: size.py\n```\n```\n\nWrite area(w, h) in size.py."),
    Message(
        "assistant",
        "An area is width times height.\n\n"
        "File: size.py\n```\ndef area(w, h):\n    return w * h\n```\n\nStatus: solved",
    ),
    Message(
        "user",
        "File: last.js\n```\nexport function last(items) {\n  return items[items.length];\n}\n```"
        "\n\nlast([1, 2]) gives undefined. Fix it.",
    ),
    Message(
        "assistant",
        "Indexes start at 0, so the last is length - 1.\n\nEdit: last.js\n```\n"
        "<<<<<<< OLD\n  return items[items.length];\n=======\n  return items[items.length - 1];\n"
        ">>>>>>> NEW\n```\n\nStatus: solved",
    ),
    Message(
        "user",
        'File: api/api.go\n```\npackage api\n\nimport _ "shop/store"\n```\n\n'
        "May package store import package api?",
    ),
    Message(
        "assistant",
        "api/api.go imports store. The reverse would close a cycle, which Go forbids.\n\n"
        "No: move what both need into a third package.\n\nStatus: solved",
    ),
)


def question(bundle: Bundle) -> str:
    """The relevant files, then the task. With none named, those that share most words with it."""
    texts = {
        path: decode(file.data)
        for path in bundle.task.relevant or bundle.codebase
        if (file := bundle.codebase.get(path)) and file.mode != LINK and b"\0" not in file.data
    }
    paths = list(texts)
    if not bundle.task.relevant and sum(map(len, texts.values())) > MAX_SHOWN:
        paths = _ranked(texts, bundle.task.description)
    parts, room = [], MAX_SHOWN
    for path in paths:
        if room < min(len(texts[path]), 2000):
            break
        text = clip(texts[path], room).removesuffix("\n")
        room -= len(text)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        parts.append(f"File: {path}\n{fence}\n{text}\n{fence}")
    if left_out := len(paths) - len(parts):
        parts.append(f"{left_out:,} more files are not shown.")
    return "\n\n".join([*parts, bundle.task.description])


def _ranked(texts: dict[str, str], description: str) -> list[str]:
    """Rare words count for more."""
    scores = dict.fromkeys(texts, 0.0)
    for word in sorted(set(re.findall(r"[^\W\d]\w{3,}", description)))[:200]:
        holders = [path for path, text in texts.items() if word in path or word in text]
        for path in holders:
            scores[path] += 1 / len(holders)
    return sorted(texts, key=lambda path: (-scores[path], path))
