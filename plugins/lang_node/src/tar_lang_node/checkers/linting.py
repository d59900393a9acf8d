"""TypeScript and JavaScript: eslint or oxlint for lint and security."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tar_toolkit.checking import (
    Check,
    Diagnostic,
    Files,
    InstalledCode,
    Report,
    Severity,
    Target,
    Uncovered,
)
from tar_toolkit.languages import language_of
from tar_toolkit.toolchains import upward
from tar_toolkit.workspace import Changes
from tarloop import CannotCheck, Context, in_thread

from .. import NODE
from ..toolchain import Node, find_node
from .known import ESLINT_SETTINGS
from .uninstalled import why_uninstalled

_FILES_PER_RUN = 1_000
# Ways to run text as code. Both linters have these rules, and neither turns them all on itself.
_SECURITY_RULES = ("no-eval", "no-implied-eval", "no-new-func", "no-script-url")
_SECURITY_PLUGINS = ("security/", "no-unsanitized/", "react/no-danger", "vue/no-v-html")


class _Memory:
    """A service: each project's last lint report. A rule may read any file, so it seldom lasts."""

    def __init__(self, ctx: Context) -> None:
        self.reports: dict[str, tuple[object, Files, Report]] = {}
        self.installed: dict[str, InstalledCode] = {}

    def close(self) -> None:
        for installed in self.installed.values():
            installed.close()


async def lint(target: Target, checks: Sequence[Check]) -> Report:
    """One run of the project's linter serves both `lint` and `security`."""
    if not target.files:
        return Report()
    scope = target.scope
    node = await find_node(scope.ctx, target.project)
    memory, key = scope.ctx.service(_Memory), (target.files, checks, node.fingerprint())
    name = target.project.name
    if (known := memory.reports.get(name)) and known[0] == key:
        changes = Changes.between(known[1].stamps, scope.files.stamps)
        # Only where the report could be used again is it worth watching the packages.
        if all(language_of(path) not in (None, NODE) for path in changes.paths):
            installed = memory.installed.get(name)
            if not node.modules or (installed and not await in_thread(installed.changed)):
                return known[2]
            memory.reports.pop(name, None)
            if installed:
                installed.close()
            memory.installed[name] = await in_thread(lambda: InstalledCode(node.modules))
    report = await _run_linter(target, node, checks)
    if report.checks and all(row.state == "ran" for row in report.checks):
        memory.reports[name] = key, scope.files, report
    return report


async def _run_linter(target: Target, node: Node, checks: Sequence[Check]) -> Report:
    folders = upward(target.project.root, target.scope.workspace.root)
    configured = any((folder / name).is_file() for folder in folders for name in ESLINT_SETTINGS)
    name = "eslint" if configured else "oxlint"
    # A linter from elsewhere would lack the plugins that the project's settings import.
    program = node.find(name) if node.package(name) or not configured else None
    report = Report()
    try:
        if program:
            for start in range(0, len(target.files), _FILES_PER_RUN):
                files = target.files[start : start + _FILES_PER_RUN]
                report.add(await (_eslint if configured else _oxlint)(target, node, program, files))
            left_out = [file.path for file in report.uncovered]
            covered = len(target.files) - len(left_out)
            return Report(
                [found for found in report.diagnostics if found.check in checks or not found.code],
                [target.coverage(check, name, node.description, covered) for check in checks],
                [replace(file, check=check) for file in report.uncovered for check in checks],
            )
        reason, absent = f"Run: {node.install_command(name)}", True
    except CannotCheck as error:
        if why := await why_uninstalled(target):  # Its settings may import what it lacks.
            return Report(uncovered=[Uncovered(p, c, why) for p in target.files for c in checks])
        reason, absent = str(error), False
    report = Report()
    for check in checks:
        report.add(target.gap(check, name, reason, absent))
    return report


async def _eslint(target: Target, node: Node, program: Path, files: list[str]) -> Report:
    root = target.scope.workspace.root
    rules = json.dumps(dict.fromkeys(_SECURITY_RULES, "error"))
    argv = [str(program), "--format=json", f"--rule={rules}", *(f"{root}/{p}" for p in files)]
    report = Report()
    for file in await target.read_json(node, argv):
        source = target.source(file["filePath"]) if file["messages"] else None
        for item in file["messages"]:
            if item["message"].startswith("File ignored"):
                path = target.scope.workspace.relative(file["filePath"])
                report.uncovered.append(Uncovered(path, "lint", "left out by eslint's settings"))
            elif source:
                severity: Severity = "error" if item["severity"] == 2 else "warning"
                code = item["ruleId"] or ("" if item.get("fatal") else "eslint")
                place = item.get("line") or 1, item.get("column") or 1
                report.diagnostics.append(
                    source.diagnostic(
                        *place, severity, _kind(code), code, item["message"], unit="utf-16-le"
                    )
                )
    return report


async def _oxlint(target: Target, node: Node, program: Path, files: list[str]) -> Report:
    root, report = target.scope.workspace.root, Report()
    denied = [f"--deny={rule}" for rule in _SECURITY_RULES]
    found = await _ask_oxlint(target, node, [program, *denied], files)
    if found["number_of_files"] < len(files):
        reason = "left out by oxlint's settings"
        ignored = await _ignored_by_oxlint(target, node, program, files)
        report.uncovered += (Uncovered(path, "lint", reason) for path in ignored)
    for item in found["diagnostics"]:
        if "filename" in item:
            report.diagnostics.append(_from_oxlint(target, item))
        elif unread := [p for p in files if f"{root}/{p} " in item["message"]]:
            report.uncovered.append(Uncovered(unread[0], "lint", "oxlint reads only UTF-8"))
        else:
            raise CannotCheck(f"oxlint: {item['message']}")
    return report


async def _ask_oxlint(
    target: Target, node: Node, argv: Sequence[str | Path], files: list[str]
) -> Any:
    paths = (target.scope.workspace.root / path for path in files)
    done = await target.run(node, [*argv, "--format=json", *paths])
    with suppress(ValueError):
        if done.returncode in (0, 1):  # A sentence comes first if all the files are ignored.
            return json.loads(done.stdout[done.stdout.index("{") :])
    raise target.failure("oxlint", done)


async def _ignored_by_oxlint(
    target: Target, node: Node, program: Path, files: list[str]
) -> list[str]:
    """It lists the files that it takes since 1.70. Before, it only counts them, so we bisect."""
    workspace = target.scope.workspace
    listing = await target.run(
        node, [program, "--debug=files", *(workspace.root / p for p in files)]
    )
    if not listing.returncode:
        listed = {workspace.relative(target.project.root / n) for n in listing.stdout.splitlines()}
        return [path for path in files if path not in listed]
    ignored, waiting = [], [files]
    while waiting:
        part = waiting.pop()
        taken = (await _ask_oxlint(target, node, [program, "--allow=all"], part))["number_of_files"]
        if not taken:
            ignored += part
        elif taken < len(part):
            waiting += part[len(part) // 2 :], part[: len(part) // 2]
    return ignored


def _from_oxlint(target: Target, item: dict[str, Any]) -> Diagnostic:
    plugin, _, rule = item.get("code", "").removesuffix(")").partition("(")
    code = rule if plugin == "eslint" else f"{plugin.removeprefix('eslint-plugin-')}/{rule}"
    code = code if rule and plugin != "TS" else ""
    span = (item.get("labels") or [{}])[0].get("span", {})
    severity: Severity = "error" if item["severity"] == "error" else "warning"
    place = span.get("line", 1), span.get("column", 1)
    source = target.source(item["filename"])
    return source.diagnostic(*place, severity, _kind(code), code, item["message"], unit="utf-8")


def _kind(code: str) -> Check:
    is_security = code.rpartition("/")[2] in _SECURITY_RULES or code.startswith(_SECURITY_PLUGINS)
    return "security" if is_security else "lint"
