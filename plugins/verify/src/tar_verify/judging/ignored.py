"""Where a pass may rest on files that git ignores, and that so are no part of the change."""

import re

from tar_toolkit.languages import language_of
from tar_toolkit.text import some

from . import names
from .change import Change
from .judgement import Finding, Judgement
from .packs import Packs
from .usage import Usage, stem_of

_GENERATED = re.compile(r"version|generated|(^|[/_.])(gen|pb2?|local)[/_.]", re.I)


def judge_ignored(change: Change, packs: Packs, found: Judgement) -> None:
    """It blocks."""
    if installed := [path for path in change.paths if names.is_installed(path, packs.root)]:
        found.doubts.append(Finding(f"Installed packages were changed: {some(installed, 3)}."))
    if needed := _newly_imported(change, packs):
        text = f"The change imports files that git ignores: {some(needed, 3)}."
        advice = "No other checkout will have them. Move them, or say what makes them."
        found.doubts.append(Finding(text, advice=advice))


def _newly_imported(change: Change, packs: Packs) -> list[str]:
    """Source that an older rule hides by accident, such as a new folder named lib."""
    hidden = [
        path
        for path in filter(language_of, packs.ignored)
        if path not in change.now.files and not (names.is_built(path) or _GENERATED.search(path))
    ]
    if not hidden:
        return []
    visible, ignored = Usage(packs, packs.after), Usage(packs, packs.after, hidden)
    stems, found = set(map(stem_of, visible.sources)), set[str]()
    for path in filter(language_of, change.paths):
        imports = packs.of(path).imports
        old = {one.module for one in imports(change.old(path))}
        for module in {one.module for one in imports(change.new(path))} - old:
            # The import may mean a visible file, of which the hidden one may be a build.
            is_built = packs.of(path).build_output and stem_of(module) in stems
            if not (is_built or visible.resolve(path, module)):
                found.update(ignored.resolve(path, module))
    return sorted(found)
