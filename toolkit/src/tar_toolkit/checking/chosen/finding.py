"""Finds the checkers that a project has chosen, from the text of its files alone."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...languages import Language
from ..checkers import installed_checkers
from .known import KnownChecker, ProjectCheck, Script
from .scripts import (
    WORKFLOWS,
    common_scripts,
    document,
    mapping,
    mappings,
    text_of,
    word,
    workflow_steps,
)
from .shell import Step, steps

MAX_COMMANDS = 4
"""Of one checker in one folder."""
_UNRESOLVED = re.compile(r"\$[\w{(]|\{[\w:\[\]]*\}")
_NO_CHECK = re.compile(r"--(version|help|watch|init)")
_PROGRAM = re.compile(r"(?:.*/|\$\{\w+\})?([^@=]*).*", re.S)
_VERSION = re.compile(r"v?(\d+\.\d+[\w.-]*)")


def find_checks(files: Mapping[str, str], folders: Iterable[str] = ()) -> list[ProjectCheck]:
    """Return the checks that a project has chosen. It blocks, and runs nothing.

    For each checker and folder, the best evidence counts: the commands of the first file that
    checks with it, else a hook, else a command that fixes with it, else its settings.

    Args:
        files: The text of each of the workspace's files, by its path.
        folders: Those to look in besides the root, such as the projects of a monorepo.
    """
    finder = _Finder(files)
    folders = list(dict.fromkeys((".", *folders)))
    commands = [check for folder in folders for check in finder.in_scripts(folder)]
    commands += finder.in_workflows()
    commands += finder.in_hooks()
    best: dict[object, list[ProjectCheck]] = {}
    for check in sorted(commands, key=lambda one: not one.enforced):
        alike = best.setdefault((check.name, check.folder), [check])
        is_peer = check.enforced and check.source == alike[0].source
        if is_peer and check not in alike and len(alike) < MAX_COMMANDS:
            alike.append(check)
    found = [check for alike in best.values() for check in alike]
    for folder in folders:
        for check in finder.in_settings(folder):
            alike = [one for one in found if one.name == check.name]
            if not any(_overlap(check, one) for one in alike):
                found.append(check)
    return found


def _overlap(one: ProjectCheck, other: ProjectCheck) -> bool:
    return any(a.inside(f"{b.folder}/") is not None for a, b in ((one, other), (other, one)))


class _Finder:
    def __init__(self, files: Mapping[str, str]) -> None:
        self._files, self._packs = files, installed_checkers()
        self._known = [(pack, one) for pack, own in self._packs.items() for one in own.known]
        programs = (one.command.split()[0] for _, one in self._known)
        self._mentions = re.compile(rf"\b({'|'.join(map(re.escape, programs))})\b").search

    def in_scripts(self, folder: str) -> Iterator[ProjectCheck]:
        for checkers in self._packs.values():
            with suppress(ValueError, TypeError, AttributeError, SyntaxError, RecursionError):
                # The project's own tool will say what is wrong with a file.
                for script in checkers.scripts(self._files, folder):
                    yield from self._in_script(script)
        for script in common_scripts(self._files, folder):
            yield from self._in_script(script)

    def _in_script(self, script: Script) -> Iterator[ProjectCheck]:
        for step in steps(script) if self._mentions(script.text) else ():
            if not step.may_fail and not re.search(r"^/|^\.\.|\$", step.folder):
                yield from self._in_step(step, script.source)

    def _in_step(self, step: Step, source: str) -> Iterator[ProjectCheck]:
        programs = [_PROGRAM.sub(r"\1", one, count=1) for one in step.words]
        for pack, checker in self._known:
            program, *subcommand = checker.command.split()
            for at in (at for at, one in enumerate(programs[:20]) if one == program):
                rest = [one for one in step.words[at + 1 :] if not one.startswith("+")]
                launcher = " ".join([*programs[:1], *step.words[1:]][:at])
                is_launched = not at or re.fullmatch(self._packs[pack].launchers, launcher)
                if is_launched and rest[: len(subcommand)] == subcommand:
                    made = _made(pack, checker, rest[len(subcommand) :], step.folder, source)
                    plain = tuple(pair for pair in step.variables if "$" not in pair[1])
                    yield from (replace(check, variables=plain) for check in made)
                    break

    def in_workflows(self) -> Iterator[ProjectCheck]:
        for path in sorted(one for one in self._files if one.startswith(WORKFLOWS)):
            text = text_of(self._files, ".", path)[1] if path.endswith((".yml", ".yaml")) else ""
            for step, folder in workflow_steps(text) if self._mentions(text) else ():
                yield from self._in_script(Script(path, word(step, "run"), folder))
                if not re.search(r"^/|^\.\.|\$", folder):
                    yield from self._in_action(step, folder, path)

    def _in_action(self, step: dict[str, Any], folder: str, source: str) -> Iterator[ProjectCheck]:
        action, inputs = word(step, "uses").partition("@")[0], mapping(step.get("with"))
        for pack, checker in self._known:
            if action in checker.actions:
                words = word(inputs, "args").split() or checker.arguments.split()
                for check in _made(pack, checker, words, folder, source):
                    yield replace(check, version=_version(word(inputs, "version")))

    def in_hooks(self) -> Iterator[ProjectCheck]:
        source, text = text_of(self._files, ".", ".pre-commit-config.yaml")
        config = document(text) if self._mentions(text) else {}
        for repository in mappings(config.get("repos")):
            for hook in mappings(repository.get("hooks")):
                filters = [(word(c, "files"), word(c, "exclude", "^$")) for c in (config, hook)]
                with suppress(re.error, ValueError, RecursionError):
                    for pattern in (pattern for pair in filters for pattern in pair):
                        re.compile(pattern)
                    for check in self._in_hook(hook, word(repository, "rev"), source):
                        takes_files = word(hook, "pass_filenames").lower() != "false"
                        if check.checker.per_file or check.checker.hook_takes_files:
                            check = replace(check, files=tuple(filters) if takes_files else ())
                        # By itself, a hook sees fewer packages than the project's environment has.
                        is_apart = check.version and not check.checker.per_file
                        is_manual = hook.get("stages") == ["manual"]
                        yield replace(check, enforced=not (is_apart or is_manual))

    def _in_hook(self, hook: dict[str, Any], rev: str, source: str) -> Iterator[ProjectCheck]:
        given = hook.get("args")
        words = [one for one in given if isinstance(one, str)] if isinstance(given, list) else None
        if entry := word(hook, "entry"):
            yield from self._in_script(Script(source, f"{entry} {shlex.join(words or ())}"))
            return
        for pack, checker in self._known:
            if (default := checker.hooks.get(word(hook, "id"))) is not None:
                arguments = default.split() if words is None else words
                for check in _made(pack, checker, arguments, ".", source):
                    yield replace(check, version=_version(rev))

    def in_settings(self, folder: str) -> Iterator[ProjectCheck]:
        for pack, checker in self._known:
            for name, _, mark in (one.partition(" ") for one in checker.settings):
                path = posixpath.normpath(f"{folder}/{name}")
                if path in self._files and mark in self._files[path]:
                    arguments = self._packs[pack].default_arguments(checker, self._files[path])
                    yield ProjectCheck(pack, checker, folder, tuple(arguments), path, False)
                    break


def _made(
    pack: Language, checker: KnownChecker, words: Sequence[str], folder: str, source: str
) -> Iterator[ProjectCheck]:
    """The check that these arguments stand for, if any."""
    line = " ".join(words)
    if any(map(_NO_CHECK.fullmatch, words)) or re.search(checker.no_check or "(?!)", line):
        return
    kept, waiting = [], list(words)
    while waiting:
        option = waiting.pop(0)
        if not option or not re.fullmatch(checker.dropped, option.partition("=")[0]):
            kept.append(option)
        elif waiting and re.fullmatch(checker.valued, option):
            waiting.pop(0)
    enforced = not re.search(checker.rewrites or "(?!)", line)
    if any(map(_UNRESOLVED.search, kept)):
        kept, enforced = checker.arguments.split(), False
    yield ProjectCheck(pack, checker, folder, tuple(filter(None, kept)), source, enforced)


def _version(text: str) -> str:
    return found[1] if (found := _VERSION.fullmatch(text)) else ""
