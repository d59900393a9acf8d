"""Which of an answer's changes are dropped before the hidden tests run."""

from functools import cache

from tar_toolkit.languages import installed, is_test_file, matches

from .bundles import Bundle
from .packs import support
from .trees import LINK, Changes, parents

_IN_ANY_LANGUAGE = (".*", "vendor/", "tarloop.toml")


def is_protected(path: str) -> bool:
    """Whether a file is a test, or decides how tests are found or run."""
    return is_test_file(path) or matches(path, _patterns())


@cache
def _patterns() -> tuple[str, ...]:
    patterns = list(_IN_ANY_LANGUAGE)
    for pack in installed():
        folders = (*pack.cache_folders, *pack.package_folders, *pack.bytecode_folders)
        markers = pack.environment.markers if pack.environment else ()
        patterns += (*pack.manifests, *pack.test_settings, *folders, *markers)
        patterns += support(pack).protected
    return tuple(patterns)


def allowed(bundle: Bundle, changes: Changes) -> Changes:
    """The changes that count: regular files of the project's own code."""
    editable = bundle.task.verification.editable if bundle.task.verification else ()
    known = {*bundle.codebase, *bundle.solution}
    guarded = {folder for path in bundle.codebase if is_protected(path) for folder in parents(path)}
    guarded.update(path for pack in installed() for path in support(pack).stand_ins(changes, known))

    def counts(path: str) -> bool:
        if (file := changes[path]) and file.mode == LINK and bundle.solution.get(path) != file:
            return False
        return path in editable or not (is_protected(path) or path in guarded)

    return {path: changes[path] for path in changes if counts(path)}
