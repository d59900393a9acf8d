"""A project's packages and targets, as Cargo itself describes them."""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tar_toolkit.files import small_text
from tar_toolkit.runners import Job
from tar_toolkit.workspace import Workspace

from ..toolchain import Rust
from ..workspaces import all_members

_LIBRARIES = {"lib", "rlib", "dylib", "cdylib", "staticlib", "proc-macro"}


@dataclass(frozen=True)
class Target:
    """A library, program, test, example or benchmark. Paths are from the workspace's root."""

    package: str
    folder: str
    """Its package's."""
    kind: str
    """As in Cargo's option for it: lib, bin, test, example or bench."""
    name: str
    root: str
    has_tests: bool
    has_doc_tests: bool
    needs_features: bool


@dataclass(frozen=True)
class Layout:
    """The members of a Cargo workspace."""

    targets: list[Target]
    needs: dict[str, set[str]]
    """By each member's folder, the folders of the packages that it depends on."""
    tests_need: dict[str, set[str]]
    """The same, for its tests alone."""

    def reached_from(self, folder: str) -> set[str]:
        """The folders of the packages that go into a member's tests, its own among them."""
        found, waiting = set(), [folder, *self.tests_need.get(folder, ())]
        while waiting:
            if (one := waiting.pop()) not in found:
                found.add(one)
                waiting += self.needs.get(one, ())
        return found


class Layouts:
    """Asks Cargo about projects, and keeps answers until a manifest or a file's name changes."""

    def __init__(self) -> None:
        self._state: object = None
        self._answers: dict[tuple[str, ...], str] = {}

    async def of(self, job: Job, rust: Rust) -> Layout | None:
        """The layout of the job's project, or None if Cargo cannot read it."""
        said = await self._ask(job, rust, "metadata", "--no-deps", "--format-version=1")
        return _read(json.loads(said), job.ctx.workspace) if said else None

    async def can_stand_alone(self, job: Job, rust: Rust, packages: Collection[str]) -> bool:
        """Whether these members have the same features when Cargo is asked for them alone.

        With other features they would be other code, and their dependencies be built anew.
        """
        tree = ("tree", "--prefix=none", "--format={p} {f}")
        alone = await self._ask(job, rust, *tree, *(f"--package={name}" for name in packages))
        together = await self._ask(job, rust, *tree, *all_members(rust.root))
        return bool(alone) and _listed(alone) <= _listed(together)

    async def _ask(self, job: Job, rust: Rust, *arguments: str) -> str:
        files = (await job.ctx.service(Workspace).current(names_only=True)).files
        paths = sorted(p for p in {*files, *job.replaced} if p.endswith((".rs", ".toml", ".lock")))
        state = [
            path if path.endswith(".rs") else job.replaced.get(path) or _text(job, path)
            for path in paths
        ]
        key = (job.suite.name, *arguments)
        if state == self._state and key in self._answers:
            return self._answers[key]
        ending = await job.run([rust.executable, *arguments], rust, keep_stdout=True)
        if ending.exit_code != 0 or ending.cut:
            return ""
        if state != self._state:
            self._state, self._answers = state, {}
        self._answers[key] = ending.stdout
        return ending.stdout


def _listed(tree: str) -> set[str]:
    return {line.removesuffix("(*)").strip() for line in tree.splitlines()}


def _text(job: Job, path: str) -> tuple[str, str]:
    return path, small_text(job.ctx.workspace / path)


def _read(metadata: dict[str, Any], workspace: Path) -> Layout:
    def folders(dependencies: Iterable[dict[str, Any]]) -> set[str]:
        return {os.path.relpath(one["path"], workspace) for one in dependencies if "path" in one}

    layout = Layout([], {}, {})
    for package in metadata["packages"]:
        folder = os.path.relpath(os.path.dirname(package["manifest_path"]), workspace)
        needed = package["dependencies"]
        layout.needs[folder] = folders(one for one in needed if one["kind"] != "dev")
        layout.tests_need[folder] = folders(one for one in needed if one["kind"] == "dev")
        layout.targets.extend(
            Target(
                package["name"],
                folder,
                "lib" if _LIBRARIES & set(target["kind"]) else target["kind"][0],
                target["name"],
                os.path.relpath(target["src_path"], workspace),
                target["test"],
                target["doctest"],
                bool(target.get("required-features")),
            )
            for target in package["targets"]
        )
    return layout
