"""ruff, run only on the files that changed since it last saw them."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from tar_toolkit.checking import Check, Diagnostic, Report, Severity, Target, Uncovered
from tar_toolkit.toolchains import own_program, read_toml, setting, stamp, upward
from tarloop import Context, in_thread

from ..toolchain import Python, find_python

_FILES_PER_RUN = 1_000
# An `assert`, and any subprocess without a shell: these flag most tests and the safe way to run.
_NOISE = ("S101", "S603")
# Worth a look, but often meant. The other S rules are errors.
_WARNINGS = re.compile("S(10[4-8]|11[023]|31[01]|60[67])")
# Among ruff's defaults, but a matter of taste in a project that never chose them.
_STYLE = "I,UP,SIM,C4,PIE,FURB,FLY,PLR,RET,RUF,BLE,D,N"


@dataclass
class _Seen:
    """By path, the file's stamp and its findings: None if ruff's settings exclude the file."""

    context: object = None
    files: dict[str, tuple[object, list[Diagnostic] | None]] = field(default_factory=dict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class _Memory:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self.seen: dict[tuple[str, Check], _Seen] = defaultdict(_Seen)


async def run(target: Target, check: Check) -> Report:
    ctx, stamps = target.scope.ctx, target.scope.files.stamps
    python = await find_python(ctx, target.project)
    program = python.find("ruff") or own_program("ruff")
    seen = ctx.service(_Memory).seen[target.project.name, check]
    # Which modules exist decides which imports are the project's own.
    context = (program, stamp(program), target.scope.files.layout)
    async with seen.turn:
        if seen.context != context:
            seen.context, seen.files = context, {}
        known = seen.files
        todo = [p for p in target.files if p not in known or known[p][0] != stamps[p]]
        for start in range(0, len(todo), _FILES_PER_RUN):
            share = todo[start : start + _FILES_PER_RUN]
            # Which files it excludes does not depend on their text.
            listed = all(path in known and known[path][1] is not None for path in share)
            found = await _check(target, python, program, check, share, listed)
            known.update((path, (stamps[path], found.get(path))) for path in share)
        report = Report()
        for path in target.files:
            if (findings := known[path][1]) is None:
                report.uncovered.append(Uncovered(path, check, "excluded by ruff's settings"))
            else:
                report.diagnostics += findings
    files = len(target.files) - len(report.uncovered)
    report.checks.append(target.coverage(check, "ruff", python.description, files))
    return report


async def _check(
    target: Target, python: Python, program: Path, check: Check, paths: list[str], listed: bool
) -> dict[str, list[Diagnostic]]:
    workspace = target.scope.workspace
    argv = [str(program), "check", "--no-cache", "--force-exclude"]
    named = [f"{workspace.root}/{path}" for path in paths]
    options = ["--no-fix", "--no-fix-only", "--exit-zero", "--output-format=json"]
    if check == "security":
        options += ["--select=S", f"--ignore={','.join(_ignored(target))}"]
    elif not _has_settings(target):
        options.append(f"--ignore={_STYLE}")

    async def included() -> list[str]:
        if listed:
            return named
        if (listing := await target.run(python, [*argv, "--show-files", *named])).returncode:
            raise target.failure("ruff", listing)
        lines = set(listing.stdout.split("\n"))
        return [name for name in named if lines.issuperset(name.split("\n"))]

    names, items = await asyncio.gather(
        included(), target.read_json(python, [*argv, *options, *named])
    )
    covered: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for item in items:
        covered.setdefault(item["filename"], []).append(item)
    return await in_thread(
        lambda: {
            workspace.relative(name): _converted(target, name, check, own)
            for name, own in covered.items()
        }
    )


def _converted(
    target: Target, name: str, check: Check, items: list[dict[str, Any]]
) -> list[Diagnostic]:
    if not items:
        return []
    source, found = target.source(name), []
    for item in items:
        code, place = item["code"] or "invalid-syntax", item["location"] or {}
        unread = code in ("invalid-syntax", "E902", "io-error")
        grave = unread or (check == "security" and not _WARNINGS.fullmatch(code))
        severity: Severity = "error" if grave else "warning"
        line, column = place.get("row", 1), place.get("column", 1)
        found.append(source.diagnostic(line, column, severity, check, code, item["message"]))
    return found


def _settings(target: Target) -> dict[str, Any] | None:
    table: dict[str, Any] | None = None
    for folder in upward(target.project.root, target.scope.workspace.root):
        own = [folder / name for name in (".ruff.toml", "ruff.toml") if (folder / name).is_file()]
        shared = setting(read_toml(folder / "pyproject.toml"), dict, "tool", "ruff")
        if (table := read_toml(own[0]) if own else shared) is not None:
            break
    return table


def _has_settings(target: Target) -> bool:
    return _settings(target) is not None or bool(target.scope.files.layout.ending("ruff.toml"))


def _ignored(target: Target) -> list[str]:
    """`--select` overrides the rules that a project ignores, so we name those again."""
    table, rules = _settings(target), list(_NOISE)
    for keys in product(((), ("lint",)), ("ignore", "extend-ignore")) if table else ():
        named = map(str, setting(table, list, *keys[0], keys[1]) or ())
        rules += (rule for rule in named if re.fullmatch(r"S\d+|[a-z][a-z0-9-]+", rule))
    return rules
