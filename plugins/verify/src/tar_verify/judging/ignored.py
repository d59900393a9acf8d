"""Where a pass may rest on files that git ignores, and that so are no part of the change."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from tar_toolkit.wording import some

from ..surroundings import Surroundings
from . import manifests, names
from .change import Change
from .judgement import Finding, Judgement
from .material import Material

_IMPORT = re.compile(
    r"""^[ \t]*(?:from|import) [\w., ]+|(?:from|import|require)\(? ?["'][.@~#][^"'\n]+""", re.M
)
_OUTPUT = re.compile(r"((?:.*?/)??(?:dist|build|out|lib|esm?|cjs))/.*\.[cm]?jsx?$")
_PACKAGE_NAME = re.compile(r'"name"\s*:\s*"([^"]+)"')
_PACKAGES = {"__init__", "index"}
_GENERATED = re.compile(r"version|generated|(^|[/_.])(gen|pb2?|local)[/_.]", re.I)


def judge_ignored(
    root: Path, change: Change, around: Surroundings, material: Material, found: Judgement
) -> None:
    """It blocks."""
    if installed := list(filter(names.is_installed, change.paths)):
        found.doubts.append(Finding(f"Installed packages were changed: {some(installed, 3)}."))
    if not found.fixed and (builds := _older_builds(root, change, around, material)):
        text = f"The tests may have run a build that is older than the change: {some(builds, 3)}."
        found.doubts.append(Finding(text, ["Build it again, or do so in the test script."]))
    if needed := _newly_imported(change, around):
        text = f"The change imports files that git ignores: {some(needed, 3)}."
        advice = "No other checkout will have them. Move them, or say what makes them."
        found.doubts.append(Finding(text, advice=advice))


def _newly_imported(change: Change, around: Surroundings) -> list[str]:
    """Source that an older rule hides by accident, such as a new folder named lib."""
    hidden = [
        path
        for path in filter(names.language_of, around.ignored)
        if path not in change.now.files and change.tree.ignores(path)
        if not (names.build_folder(path) or _GENERATED.search(path))
    ]
    added = [
        (names.language_of(path), set(re.findall(r"[\w-]+", line)))
        for path in filter(names.language_of, change.paths if hidden else ())
        for line in set(_IMPORT.findall(change.new(path))) - set(_IMPORT.findall(change.old(path)))
    ]

    if not added:
        return []
    stems = set(map(_stem, change.now.files)) - _PACKAGES

    def is_imported(path: str) -> bool:
        parts, language = path.split("/"), names.language_of(path)
        below = (n for n in range(len(parts)) if change.tree.ignores("/".join(parts[: n + 1])))
        words = set(map(_stem, parts[next(below) :])) - _PACKAGES
        # The import may mean a visible file of that name, of which this one may be a build.
        if not words or words <= stems or (language == "node" and _stem(path) in stems):
            return False
        return any(kind == language and words <= line for kind, line in added)

    return list(filter(is_imported, hidden))


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _older_builds(
    root: Path, change: Change, around: Surroundings, material: Material
) -> list[str]:
    """The ignored builds that tests import, and that neither they nor anyone has renewed."""
    sources = [path for path in material.product if names.language_of(path) == "node"]
    builds: dict[str, list[str]] = {}
    for path in around.ignored if sources else ():
        if (made := _OUTPUT.match(path)) and change.tree.ignores(path):
            builds.setdefault(made[1], []).append(path)

    def newest(paths: Iterable[str]) -> float:
        files = (root / path for path in paths)
        return max((file.stat().st_mtime for file in files if file.exists()), default=0)

    found = []
    for folder, built in builds.items():
        project, name = posixpath.split(folder)
        changed = [path for path in sources if names.within(path, project or ".")]
        package = change.new(posixpath.join(project, "package.json"))
        if manifests.builds_for_tests(package) or newest(built) >= newest(changed):
            continue
        # Through its entry points, by the package's name or folder.
        own = "".join(f"|{re.escape(one)}" for one in _PACKAGE_NAME.findall(package)[:1])
        entry = re.compile(rf"""(from|require\(|import\() ?["'](\.\.?(/\.\.)*/?{own})["']""")
        is_entry = re.search(rf'"(\./)?{name}[/"]', package) and material.is_in_tests(entry)
        if is_entry or material.is_named_by_tests(name):
            found.append(folder)
    return found
