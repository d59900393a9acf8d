"""Cargo's arguments to build and run little more than the selected tests, and all of those."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tar_toolkit.runners import MAX_PATTERN, Job, read_source, within

from ..toolchain import Rust
from ..workspaces import all_members
from .layout import Layout, Layouts, Target

_DOC_ID = re.compile(r"doc (?:(?P<item>.*) )?#\d+")
_MAY_HOLD_EXAMPLE = re.compile(r"```|~~~|//[/!](?: {4}| ?\t)|/\*[*!]|\bdoc\s*=")
_EVERY_TEST = ""
"""The filter that is a part of every name."""


@dataclass
class _Choice:
    """What one command runs."""

    targets: set[Target] = field(default_factory=set)
    filters: set[str] = field(default_factory=set)

    def add(self, targets: list[Target], part_of_name: str) -> None:
        if targets:
            self.targets.update(targets)
            self.filters.add(part_of_name)

    def filtering(self) -> list[str]:
        is_useful = _EVERY_TEST not in self.filters and sum(map(len, self.filters)) < MAX_PATTERN
        return ["--", *sorted(self.filters)] if is_useful else []


async def commands_for(job: Job, rust: Rust, layouts: Layouts) -> list[list[str]]:
    """The arguments of each `cargo test` that the job needs. Examples in docs need their own."""
    everything = all_members(rust.root)
    layout = await layouts.of(job, rust) if job.select else None
    if not layout:
        return [everything]
    tests, docs = _Choice(), _Choice()
    if not all(_choose(job, layout, selector, tests, docs) for selector in job.select):
        return [everything]
    commands = []
    for choice in (tests, docs):
        if packages := sorted({target.package for target in choice.targets}):
            is_fewer = len(packages) < len(layout.needs)
            is_alone = is_fewer and await layouts.can_stand_alone(job, rust, packages)
            if is_fewer and not is_alone and not everything:
                return [everything]  # Some may be none of the default members.
            members = [f"--package={name}" for name in packages] if is_alone else everything
            options = {"--doc"} if choice is docs else set(map(_option, choice.targets))
            commands.append([*members, *sorted(options), *choice.filtering()])
    return commands or [everything]


def _choose(job: Job, layout: Layout, selector: str, tests: _Choice, docs: _Choice) -> bool:
    """Add what may hold a selector's tests. False if that cannot be told."""
    path, _, name = selector.partition("::")
    tested = [target for target in layout.targets if target.has_tests]
    documented = [target for target in layout.targets if target.has_doc_tests]
    if not path.endswith(".rs"):
        if name or not (job.ctx.workspace / path).is_dir():
            return False
        tests.add([target for target in tested if _overlaps(target, path)], _EVERY_TEST)
        docs.add([target for target in documented if _overlaps(target, path)], _EVERY_TEST)
        return True
    holders = _holders(job, layout.targets, path)
    if not holders:
        return False
    is_doc = name.startswith("doc ")
    if is_doc or (not name and _MAY_HOLD_EXAMPLE.search(_source(job, path))):
        item = (found := _DOC_ID.fullmatch(name)) and found["item"]
        part = item or PurePosixPath(path).name
        libraries = [target for target in holders if target.has_doc_tests]
        docs.add(libraries, part if re.fullmatch(r"\w[\w:.]*", part) else _EVERY_TEST)
        if is_doc:
            return bool(libraries)
    for target in holders:
        if target.has_tests:
            tests.add([target], _filter(target, path, name))
    return not name or any(target.has_tests for target in holders)


def _overlaps(target: Target, folder: str) -> bool:
    return within(target.root, folder) or within(folder, str(PurePosixPath(target.root).parent))


def _holders(job: Job, targets: list[Target], path: str) -> list[Target]:
    """The targets whose tests can be named after a file: it is their root, or a module below it."""
    own, declaring, above = [], [], []
    for target in targets:
        folder = PurePosixPath(target.root).parent
        if target.root == path:
            own.append(target)
        elif within(path, str(folder)) and target.kind != "custom-build":
            above.append(target)
            module = PurePosixPath(path).relative_to(folder).parts[0].removesuffix(".rs")
            if re.search(rf"\bmod\s+(r#)?{re.escape(module)}\b", _source(job, target.root)):
                declaring.append(target)
    return own + declaring or above  # A macro may declare it.


def _filter(target: Target, path: str, name: str) -> str:
    """A part of the name that the target's program gives to each selected test."""
    if name == "main" or not re.fullmatch(r"[\w:#]*", name):  # It may have no harness.
        return _EVERY_TEST
    if path == target.root:
        return name
    file = PurePosixPath(path)
    return f"{file.parent.name if file.stem == 'mod' else file.stem}::{name}"


def _option(target: Target) -> str:
    if target.needs_features:  # Asked for by name, it is an error if they are off.
        return "--tests"
    return "--lib" if target.kind == "lib" else f"--{target.kind}={target.name}"


def _source(job: Job, path: str) -> str:
    if path in job.replaced:
        return job.replaced[path].decode(errors="replace")
    return read_source(job.ctx, path)
