"""`install`: the project's own manager makes `node_modules` in a copy of the manifests."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tar_toolkit.packages import (
    MAX_LOCK_BYTES,
    Installation,
    PackageFinding,
    PackageManager,
    PackageReport,
    version_changes,
)
from tar_toolkit.sandbox import Finished
from tar_toolkit.text import some
from tarloop import CannotCheck, clip, in_thread

from .manifests import LOCKS, Manifests, table
from .program import Npm
from .specs import VERSION
from .tree import Installed
from .yaml_files import load_yaml

_REFUSED = re.compile(r"\b(ERESOLVE|ETARGET|E404|ERR_PNPM_(NO_MATCHING_VERSION|FETCH_404))\b")
_NOISE = re.compile(r"(?m)^npm (?:error|ERR!) ?|^(?:Progress:|.*A complete log).*")
_PNPM_SETTINGS = re.compile(
    "packages|catalogs?|catalogMode|overrides|packageExtensions|patchedDependencies|nodeLinker"
    "|peerDependencyRules|autoInstallPeers|ignoredOptionalDependencies|excludeLinksFromLockfile"
    r"|\w*[hH]oist\w*|\w+WorkspacePackages|dedupe\w+|minimumReleaseAge\w*|resolutionMode"
)
"""Those that shape the lock or the layout. The others may name a registry, a folder or code."""
_PNPM_OPTIONS = (
    *("--ignore-scripts", "--ignore-pnpmfile", "--reporter=append-only"),
    *("--config.extend-node-path=false", "--package-import-method=copy"),
)
_FROZEN = ("install", "--frozen-lockfile")
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}
_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}


class Installer:
    """Serves one call."""

    def __init__(self, manager: PackageManager, npm: Npm, installed: Installed, scratch: Path):
        self._manager, self._files, self._root = manager, manager.files, manager.root
        self._npm, self._installed, self._scratch = npm, installed, scratch
        self._manifests: Manifests = installed.manifests
        # A lock takes its name from the folder, if package.json has none.
        self._folder = scratch / "copy" / self._root.relative_to(self._files.root.parent)
        own = (name for name, owner in LOCKS.items() if owner == self._manifests.manager)
        self._lock = next((name for name in own if os.path.lexists(self._root / name)), None)

    async def prepare(self, requests: Sequence[str]) -> Installation | PackageReport:
        """As `PackageManager.prepare_install`."""
        program = self._manifests.manager
        if program not in ("npm", "pnpm"):
            command = " ".join([program, *(["add", *requests] if requests else ["install"])])
            raise CannotCheck(f"Only npm and pnpm are run for you. The user can run: {command}")
        names = [os.path.join(place, "package.json") for place in self._manifests.records]
        names += filter(None, [self._lock])
        for name in names:
            self._write(name, self._files.text(self._root / name, MAX_LOCK_BYTES))
        done = await (self._run_npm(requests) if program == "npm" else self._run_pnpm(requests))
        if done.returncode:
            said = _NOISE.sub("", done.output).replace(f"{self._folder}/", "")
            if not _REFUSED.search(said):
                raise self._manager.unanswered(f"{program} could not install", said)
            finding = PackageFinding("conflict", "", clip(" ".join(said.split()), 900))
            return PackageReport("fail", "The requirements cannot be resolved:", [finding])
        return await in_thread(lambda: self._installation(program, names))

    def _write(self, name: str, text: str) -> None:
        (path := self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")

    async def _run_npm(self, requests: Sequence[str]) -> Finished:
        async def run(*arguments: str) -> Finished:
            # Some versions run a folder's `prepare` script whatever they are told.
            options = "--ignore-scripts", "--script-shell=true", "--include=dev"
            return await self._npm.run(self._folder, self._scratch, *arguments, *options)

        if self._lock and not requests:
            # The lock is used as it is, even if it was made with its peers unmet.
            done = await run("ci", "--force")
            if "EUSAGE" not in done.stderr:  # Else it does not match the manifests.
                return done
        if not self._lock and (kept := self._root / "node_modules/.package-lock.json").is_file():
            self._write("package-lock.json", self._files.text(kept, MAX_LOCK_BYTES))
        return await run("install", *requests)

    async def _run_pnpm(self, requests: Sequence[str]) -> Finished:
        """npm fetches pnpm from the user's registry, in the version that the project names."""
        settings = table(self._manifests.records[""], "pnpm")
        if (path := self._root / "pnpm-workspace.yaml").exists():
            given = self._files.parse(path, self._files.text(path), load_yaml)
            kept = {k: _typed(v) for k, v in given.items() if _PNPM_SETTINGS.fullmatch(k)}
            self._write(path.name, json.dumps(kept))
            settings = settings | kept
        for patch in table(settings, "patchedDependencies").values():
            if real := self._files.inside(self._root / str(patch)):
                self._write(os.path.relpath(real, self._root), self._files.text(real))
        (empty := self._scratch / "empty").mkdir()
        command = "exec", "--yes", "--ignore-scripts", f"--package=pnpm@{self._pnpm_version()}"
        places = f"--dir={self._folder}", f"--store-dir={self._scratch / 'store'}"

        async def run(*arguments: str) -> Finished:
            words = "--", "pnpm", *arguments, *places, *_PNPM_OPTIONS
            return await self._npm.run(empty, self._scratch, *command, *words)

        if requests:
            return await run("add", *requests, *["--workspace-root"] * path.exists())
        if self._lock and "OUTDATED_LOCKFILE" not in (done := await run(*_FROZEN)).output:
            return done
        return await run("install", "--no-frozen-lockfile")

    def _pnpm_version(self) -> str:
        named = str(self._manifests.records[""].get("packageManager")).removeprefix("pnpm@")
        if VERSION.fullmatch(version := named.partition("+")[0]):
            return version
        lock = (self._folder / self._lock).read_text("utf-8") if self._lock else ""
        form = re.search(r"lockfileVersion: '?(\d+)", lock)
        return _PNPM_FOR_LOCK.get(form[1] if form else "", "10")

    def _installation(self, program: str, names: list[str]) -> Installation:
        manifests = self._manifests
        records = dict(manifests.records)
        for place in records:  # For the packages that were added.
            path = self._folder / place / "package.json"
            records[place] = json.loads(path.read_text("utf-8"))
        new = Installed(replace(manifests, records=records), self._folder, ())
        changes = version_changes(self._installed.versions(), new.versions())
        place = f"{self._files.name(self._root / 'node_modules')}, with {program}"
        found = Installation(place + (f" and {self._lock}" if self._lock else ""), changes)
        for name in names:
            found.files[self._root / name] = (self._folder / name).read_bytes()
        for place in manifests.records:
            made, target = (top / place / "node_modules" for top in (self._folder, self._root))
            if made.is_dir() or target.is_dir():
                made.mkdir(exist_ok=True)
                found.replacements[Path(os.path.normpath(target))] = made
        scripted = {
            new.name(place)
            for place, record in new.records.items()
            if place not in records and _INSTALL_SCRIPTS & table(record, "scripts").keys()
        }
        if scripted:
            found.notes.append(
                f"The install scripts of {some(sorted(scripted))} were not run. If one is needed, "
                f"the user can run: {program} rebuild"
            )
        return found


def _typed(value: Any) -> Any:
    """Our YAML reader gives every value as text."""
    is_literal = isinstance(value, str) and re.fullmatch(r"true|false|[1-9]\d*|0", value)
    return json.loads(value) if is_literal else value
