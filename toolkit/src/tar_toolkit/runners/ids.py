"""A test's id: its path from the workspace's root, `::`, and its name."""

import re

MAX_SELECTOR = 2000
_MARKS = re.compile(r"/|::|\[| > ")


def file_of(test: str) -> str:
    """The path in a test's id. It is a folder or a group's name where the runner gave no file."""
    return test.partition("::")[0]


def selectors(test: str) -> list[str]:
    """All that selects a test: its id, and each folder, file, class or group that holds it."""
    name = len(file_of(test))
    ends = (mark.start() for mark in _MARKS.finditer(test, 0, MAX_SELECTOR))
    return [test, *(test[:end] for end in ends if end >= name or test[end] == "/")]


def within(path: str, folder: str) -> bool:
    """Whether a relative path is a folder or lies in it. The workspace's root is "."."""
    return folder in (".", path) or path.startswith(folder + "/")
