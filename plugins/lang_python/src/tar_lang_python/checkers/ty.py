"""ty, the type checker and language server for Python."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from tar_toolkit.checking import (
    Diagnostic,
    Files,
    LanguageServer,
    Launch,
    Severity,
    workspace_source,
)
from tar_toolkit.languages import is_installed_folder
from tar_toolkit.toolchains import Project, own_program, read_toml, setting, upward
from tar_toolkit.workspace import Changes, Workspace
from tarloop import CannotCheck, Context, ToolError, in_thread

from .. import PYTHON
from ..toolchain import find_python
from . import MAX_PYTHON_BYTES
from .importers import Importers

WORTH_NARROWING = 200
"""With fewer files than this, a pass over all of them is as quick."""
_SEVERITIES: dict[int, Severity] = {1: "error", 2: "warning", 3: "info"}  # 4 is an editor's hint.
# ty holds back its answer for as long as no file's result differs from the one that we name.
_NEVER_CURRENT = {"uri": "file:///nonexistent/tarloop.py", "value": "0"}


def ty_settings(project: Project, workspace: Path) -> tuple[Path, dict[str, Any]]:
    """The folder that ty takes for the project's root, and the settings that it finds there."""
    for folder in upward(project.root, workspace):
        if (folder / "ty.toml").is_file():
            return folder, read_toml(folder / "ty.toml")
        if (table := setting(read_toml(folder / "pyproject.toml"), dict, "tool", "ty")) is not None:
            return folder, table
    return project.root, {}


async def ty_launch(ctx: Context, project: Project) -> Launch:
    python = await find_python(ctx, project)
    root, settings = ty_settings(project, ctx.workspace)
    options = {"python": str(python.executable)}
    argv = (own_program("ty"), "server")
    readable = (*python.folders, *python.site_packages)
    named = (
        root / os.path.expanduser(path) for path in (*python.editables, *_search_paths(settings))
    )
    paths = (root, *(Path(os.path.realpath(path)) for path in named))
    workspace = ctx.service(Workspace)
    watched = (*python.site_packages, *(p for p in paths[1:] if not _is_scanned(p, workspace)))
    return Launch(
        "ty", root, argv, python.env, readable, python.fingerprint(), options, watched, paths
    )


def _search_paths(settings: dict[str, Any]) -> list[str]:
    named = (setting(settings, list, "environment", key) or () for key in ("root", "extra-paths"))
    typeshed = setting(settings, str, "environment", "typeshed")
    return [str(path) for paths in named for path in paths] + ([typeshed] if typeshed else [])


def _is_scanned(path: Path, workspace: Workspace) -> bool:
    top = next((p for p in (workspace.root, workspace.origin) if path.is_relative_to(p)), None)
    return bool(top) and not any(
        part.startswith(".") or is_installed_folder(part)
        for part in path.relative_to(top or "").parts
    )


def _vast(files: Files, paths: Iterable[str]) -> list[str]:
    sources = (path for path in paths if path.endswith(Ty.suffixes) and path in files.stamps)
    return [path for path in sources if files.stamps[path].size > MAX_PYTHON_BYTES]


class Ty(LanguageServer):
    suffixes = PYTHON.suffixes
    settings_files = ("pyproject.toml", "ty.toml", ".gitignore")

    def options(self) -> Mapping[str, Any]:
        # We know what is ignored. By its own reading, ty would pass over tracked files in silence.
        base = self.workspace.root
        folders = [path for path in self.files.tree.left_out if not path.endswith("__pycache__")]
        ignored = [
            re.sub(r"([^\w/.-])", r"\\\1", f"./{(base / path).relative_to(self.launch.root)}{end}")
            for paths, end in ((folders, "/"), (_vast(self.files, self.files.stamps), ""))
            for path in sorted(paths)
            if self.launch.root in (base / path).parents
        ]
        source = {"respect-ignore-files": False, "exclude": ignored}
        configuration = {"environment": self.launch.options, "src": source}
        return {"diagnosticMode": "workspace", "logLevel": "error", "configuration": configuration}

    def is_outdated(self, changes: Changes, now: Files) -> bool:
        paths = changes.paths
        return super().is_outdated(changes, now) or _vast(self.files, paths) != _vast(now, paths)

    async def start(self) -> None:
        self._results: dict[str, tuple[str, str, object, list[Diagnostic]]] = {}
        """By path: the URI, the result's id, the file's stamp, and its findings."""
        self._checked: Files | None = None
        self._importers = Importers(self.workspace, self.launch.module_path, self.launch.watched)
        await super().start()

    async def check_all(self) -> dict[str, list[Diagnostic]]:
        """The findings in each file of the project."""
        if (reached := await in_thread(self._reached)) is None:
            await self._check_workspace()
        else:
            for path, found in (await self.check_files(reached)).items():
                self._results[path] = (self.uri(path), "0", None, found)
        self._checked = self.files
        return {path: found for path, (_, _, _, found) in self._results.items()}

    def _reached(self) -> list[str] | None:
        """The few files whose findings may have changed. ty's own pass visits every file."""
        before, now = self._checked, self.files
        if not before or before.layout is not now.layout or before.tree.folders != now.tree.folders:
            return None
        changed = Changes.between(before.stamps, now.stamps).modified
        if not (edited := [path for path in changed if path.endswith(self.suffixes)]):
            return []
        if len(now.layout.ending(*self.suffixes)) < WORTH_NARROWING:
            return None
        reached = self._importers.reached(edited, now)
        # It checks no ignored or vast file unless asked, and reads none that is not UTF-8.
        return reached if reached and all(map(self._is_plain, reached)) else None

    def _is_plain(self, path: str) -> bool:
        with suppress(ToolError, UnicodeError):
            self.workspace.read(path, MAX_PYTHON_BYTES).decode()
            return path in self.files.tree.files
        return False

    async def _check_workspace(self) -> None:
        """Only the findings that changed are sent again."""
        stamps = self.files.stamps
        known = [
            {"uri": uri, "value": result if stamps.get(path) == stamp else "0"}
            for path, (uri, result, stamp, _) in self._results.items()
        ]
        params = {"previousResultIds": [*known, _NEVER_CURRENT]}
        reports = (await self.request("workspace/diagnostic", params))["items"]
        self._confirm_settings()
        await in_thread(lambda: self._take(reports))

    async def check_files(self, paths: Sequence[str]) -> dict[str, list[Diagnostic]]:
        async with AsyncExitStack() as opened:  # All first, since each opening costs it a pass.
            for path in paths:
                await opened.enter_async_context(self.opened(path))
            reports = await asyncio.gather(*map(self.pull, paths))
        self._confirm_settings()
        return {p: self._converted(p, items) for p, items in zip(paths, reports, strict=True)}

    def _take(self, reports: list[dict[str, Any]]) -> None:
        for report in reports:
            if report["kind"] == "full":
                self._results.pop(path := self.path(report["uri"]), None)
                if report["items"]:
                    found = self._converted(path, report["items"])
                    stamp = self.files.stamps.get(path)
                    self._results[path] = (report["uri"], report["resultId"], stamp, found)

    def _confirm_settings(self) -> None:
        if self.complaint:  # It carries on with its defaults, which are not what was asked for.
            said = self.connection.process.errors.partition("ERROR")[2].strip()
            raise CannotCheck(f"ty: {(said or self.complaint)[:400]}")

    def _converted(self, path: str, items: list[dict[str, Any]]) -> list[Diagnostic]:
        if not (items := [item for item in items if item.get("severity", 1) in _SEVERITIES]):
            return []
        source = workspace_source(self.workspace, path)
        return [
            source.diagnostic(
                item["range"]["start"]["line"] + 1,
                item["range"]["start"]["character"] + 1,
                _SEVERITIES[item.get("severity", 1)],
                "types",
                str(item.get("code", "")),
                item["message"].partition("\n\ninfo:")[0],
                unit="utf-16-le",
            )
            for item in items
        ]
