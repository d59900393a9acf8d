"""What a path tells about a file, by the installed language packs and by common custom."""

import re
from functools import cache
from pathlib import Path

from tar_toolkit.languages import installed, is_environment, is_test_file, language_of, matches

from .packs import conventions_classes

_SAMPLE = re.compile(r"(^|/)(docs?|examples?|samples?|fixtures?|\w*templates?)/|\{\{")
_HELPER_NAME = re.compile(
    r"(^|[/_.-])(testing|test[-_]?(util|helper|support|lib|kit|case|setup)s?"
    r"|fixtures?|mocks?|e2e|goldens?|expected)[/_.-]",
    re.I,
)
_TEST_NAME = re.compile(
    r"(?i:(tests?|checks?)[-_](?P<after>.+)|(?P<before>.+)[-_.](tests?|spec|check)|tests?|check)"
    r"|Test(?P<class>[A-Z].*)|(?P<of>.+)(Tests?|Spec)"
)
"""The stem of a test file in any language. The group that matches names what it tests."""
_COMPILED = ("c h cc cpp cxx hh hpp cu m mm s", "java kt kts scala groovy gradle clj")
_KINDS_OF_CODE = (
    *_COMPILED,
    "sh bash zsh fish bat cmd ps1",
    *("ex exs erl", "ml mli", "pl pm", "pyx pxd", "so wasm pyc"),
    *"zig cs fs swift dart rb php lua hs elm nim jl r R f90 sol coffee proto tf".split(),  # noqa: SIM905
    *("ipynb", "vue", "svelte", "astro", "pyw"),
)
"""The suffixes of code that a pack may not claim. Those in one row are built together."""
_KIND_OF_SUFFIX = {suffix: kind for kind in _KINDS_OF_CODE for suffix in kind.split()}
_TEXT = re.compile(
    r"\.(mdx?|rst|txt|adoc|tex|html?|json\w*|ya?ml|toml|xml|patch|diff|in|j2|te?m?pl"
    r"|ini|cfg|conf|csv|pot?|svg|sql|s?css)$"
)
_LINE_OF_CODE = re.compile(
    r"^[ \t(]*(def(un|n|p|module)?|fu?n|func|function|import|package|export \w+) \S", re.M
)
_PROSE = (
    "/.github/ISSUE_TEMPLATE/",
    *("CODEOWNERS", "FUNDING.yml", ".mailmap", ".editorconfig", ".git-blame-ignore-revs"),
    *(".gitignore", ".ignore", ".gitattributes", "COPYING*", "NOTICE*", "CONTRIBUTORS*"),
    *("README*", "HISTORY*", "*.mdx", "/docs/**/*.txt", "/docs/**/*.png", "/docs/**/*.svg"),
    "*.md",
    "*.rst",
    "*.adoc",
    "LICENSE*",
    "AUTHORS*",
    "CHANGES*",
    "CHANGELOG*",
    "NEWS*",
)


def kind_of_code(path: str, text: str = "") -> str | None:
    """For code that no pack claims: a key that files of one language share. Otherwise None."""
    if language_of(path):
        return None
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    if stem and suffix in _KIND_OF_SUFFIX:
        return _KIND_OF_SUFFIX[suffix]
    if text.startswith("#!"):
        return "script"
    is_open = stem and not _TEXT.search(path) and "\0" not in text
    return suffix if is_open and _LINE_OF_CODE.search(text[:100_000]) else None


def is_code(path: str, text: str = "") -> bool:
    """Whether it is source in any language. Without its text, only the suffix tells."""
    return bool(language_of(path) or kind_of_code(path, text))


def needs_compiler(path: str) -> bool:
    """Whether it is known to be source that no command runs as it is."""
    return kind_of_code(path) in _COMPILED


def is_prose(path: str) -> bool:
    """Whether it is for people or for the repository's host, and so seldom matters to a test."""
    return matches(path, _PROSE) and not is_code(path)


def subject_of(path: str) -> str | None:
    """Return the `plain_stem` of what a file tests by its name, or None for no test name."""
    found = _TEST_NAME.fullmatch(Path(path).stem)
    return _plain(next(filter(None, found.groupdict().values()), "")) if found else None


def plain_stem(path: str) -> str:
    """Return a file's name as the name of its test file would hold it."""
    return _plain(Path(path).stem)


def _plain(stem: str) -> str:
    return stem.lower().replace("-", "_").strip("_")


def is_named_like_helper(path: str) -> bool:
    """Whether its name or a folder's suggests that it serves the tests, as `mocks` does."""
    return bool(_HELPER_NAME.search(path))


def is_sample(path: str) -> bool:
    """Whether it lies where files may be broken on purpose."""
    return is_test_file(path) or bool(_SAMPLE.search(path))


def is_built(path: str) -> bool:
    """Whether it is source that a build wrote."""
    pack = language_of(path)
    return bool(pack and matches(path, conventions_classes()[pack].build_output))


def steers_runner(path: str) -> bool:
    """Whether a test runner reads it as settings, or loads it unasked."""
    return matches(path, _test_settings())


def is_named_for_tests(path: str) -> bool:
    return is_test_file(path) or steers_runner(path)


def is_plain_data(path: str) -> bool:
    return not (is_code(path) or steers_runner(path))


def is_scratch(path: str) -> bool:
    """Whether it is a tool's cache, or a folder of installed packages."""
    return matches(path.rpartition("/")[2], _scratch())


def is_installed(path: str, root: Path) -> bool:
    """Whether it lies in a folder of installed packages or an environment, or marks one."""
    folders = Path(path).parents[:-1]
    return matches(path, _installed()) or any(is_environment(root / one) for one in folders)


def within(test: str, selector: str) -> bool:
    """Whether a test's id lies in a folder, a file, a class or a test with cases."""
    rest = test.removeprefix(selector)
    return selector == "." or (rest != test and (not rest or rest[0] in "/:[" or rest[:3] == " > "))


@cache
def _test_settings() -> tuple[str, ...]:
    return ("tarloop.toml", *(pattern for pack in installed() for pattern in pack.test_settings))


@cache
def _scratch() -> tuple[str, ...]:
    found = [".git", ".DS_Store", "*.*_cache"]
    for pack, conventions in conventions_classes().items():
        found += (*pack.cache_folders, *pack.package_folders, *pack.bytecode_folders)
        found += conventions.scratch
    return tuple(found)


@cache
def _installed() -> tuple[str, ...]:
    found: list[str] = []
    for pack in installed():
        found += (f"{name}/" for name in pack.package_folders)
        found += pack.environment.markers if pack.environment else ()
    return tuple(found)
