"""The settings, and the gate before a commit. A gate blocks regressions, and reports the rest."""

import re
import shlex

import yaml

from tar_toolkit.worktrees import has_settings

from .edits import Edit, with_lines
from .repository import Repository

# As flags, since a workspace's settings count only from the commit after the one that adds them.
AT_A_STOP = "--affected --allow untested --allow still-failing"
AT_A_COMMIT = f"--staged {AT_A_STOP} --allow tests-changed"
"""Git lets a hook ask nothing, so a test that had to change is shown, and left to the review."""

_SETTINGS = """\
# tarloop's settings for this project. They count from the commit after the one that changes them.

[verify]
# Doubts that `tarloop verify` and `tarloop run` only report. The gates name their own.
# allow = ["untested"]
# Checks besides those that `tarloop init` shows.
# checks = ["make lint"]

[tr]
# In place of the test runner that `tarloop init` shows.
# command = "make test"
"""
_SHELL = re.compile(r"#!\S*(/env\s+|/)(ba|da|z|k)?sh\b.*\n?")


def settings(repository: Repository) -> Edit:
    """Return the edit that gives a project settings, unless it has any."""

    def apply(text: str) -> str:
        return text if has_settings(repository.workspace) else _SETTINGS

    return Edit(repository.workspace / "tarloop.toml", "the project's settings", apply)


def commit_gate(repository: Repository) -> Edit:
    """Return the edit for pre-commit or husky if the project uses one, or else for git's hook."""
    folder = f" -C {shlex.quote(repository.folder)}" * (repository.folder != ".")
    command, purpose = f"tarloop verify{folder} {AT_A_COMMIT}", "judges each commit"
    is_there = re.compile(
        rf"tarloop verify{re.escape(folder)} .*--staged|id: *['\"]?tarloop['\"]?\s"
    ).search

    def in_config(text: str) -> str:
        return text if is_there(text) else _with_local_hook(text, command, repository.folder)

    def in_script(text: str) -> str:
        if is_there(text):
            return text
        text = text or "#!/bin/sh\n"
        first = _SHELL.match(text)
        if (text.startswith("#!") and not first) or "lefthook" in text:
            raise ValueError(f"it is another program's. Have that run: {command}")
        # It comes first, since the script may end in `exec`, or give its last command's status.
        return with_lines(text, f"{command} || exit\n", first.end() if first else 0)

    if (config := repository.top / ".pre-commit-config.yaml").exists():
        return Edit(config, purpose, in_config)
    husky = repository.top / ".husky"
    hooks = husky if husky.is_dir() else repository.hooks
    return Edit(hooks / "pre-commit", purpose, in_script, is_program=True)


def _with_local_hook(text: str, command: str, folder: str) -> str:
    """Add an entry at the end of `repos`, after the hooks that format files."""
    hook = {
        "id": "tarloop" if folder == "." else f"tarloop-in-{folder}",
        "name": "tarloop verify",
        "entry": command,
        "language": "system",
        "pass_filenames": False,
        "always_run": True,
        "verbose": True,
        "stages": ["pre-commit"],
    }
    entry = {"repo": "local", "hooks": [hook]}
    try:
        root, old = yaml.compose(text, yaml.SafeLoader), yaml.safe_load(text)
        if not (isinstance(old, dict) and isinstance(old.get("repos"), list)):
            raise ValueError("it has no list of repos")
        assert root
        repos = {key.value: value for key, value in root.value}.get("repos")
        if repos is None or (repos.flow_style and repos.value):
            raise ValueError(f"its repos are no plain list. Add a local hook that runs: {command}")
        if repos.value:
            column, end = repos.start_mark.column, repos.end_mark.index
        else:
            start, end = repos.start_mark.index, repos.end_mark.index
            head = text[:start].rstrip(" ")
            column, text, end = 2, head + text[end:], len(head + text[end:].partition("\n")[0]) + 1
        # Comments and blank lines after the last entry may be about the key that follows.
        lines = text[:end].splitlines(keepends=True)
        while not lines[-1].strip() or lines[-1].startswith("#"):
            lines.pop()
        dumped = yaml.dump([entry], Dumper=_Indented, sort_keys=False, width=1000)
        added = "".join(" " * column + line for line in dumped.splitlines(keepends=True))
        new = with_lines(text, added, len("".join(lines)))
        if yaml.safe_load(new) != old | {"repos": [*old["repos"], entry]}:
            raise ValueError(f"its layout is unusual. Add a local hook that runs: {command}")
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    return new


class _Indented(yaml.SafeDumper):
    """Sets a list in beneath its key, as formatters of YAML do."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)
