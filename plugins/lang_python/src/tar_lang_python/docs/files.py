"""Which files of a Python source count, and the modules that they are."""

import os
import re
from collections.abc import Iterable

from tar_toolkit.docs import DocSource

_SKIPPED = {"test", "tests", "__pycache__", "_vendor", "site-packages", "dist-packages", "locale"}
# Importing some of these opens a window or a browser, and none is a library.
_NOT_LIBRARIES = {"antigravity", "this", "idlelib", "turtledemo", "lib2to3", "pydoc_data"}
_NOT_LIBRARIES |= {"encodings", "ensurepip", "__phello__", "sitecustomize"}
_NOT_A_MODULE = re.compile(r"(^|/)(test_\w*|\w*_test|conftest|setup|__main__)\.py$")
_ROOTS = ("src", "lib", "python", "lib-dynload")
COMPILED = (".so", ".pyd")


def enter(source: DocSource, folder: str) -> bool:
    name = folder.rpartition("/")[2]
    if source.role == "standard":
        if folder in _NOT_LIBRARIES:
            return False
        if folder == "lib-dynload":
            return True
    # A package's own `test` is often a library for its users' tests.
    return name.isidentifier() and (name not in _SKIPPED or (name == "test" and folder != name))


def wanted(source: DocSource, path: str) -> bool:
    if source.role == "standard" and path.partition(".")[0] in _NOT_LIBRARIES:
        return False
    return path.endswith((".py", ".pyi", *COMPILED)) and not _NOT_A_MODULE.search(path)


def module_name(path: str, source: DocSource) -> str:
    """The dotted name that a file is imported by."""
    top, _, rest = path.partition("/")
    if rest and top in _ROOTS and not os.path.isfile(f"{source.root}/{top}/__init__.py"):
        path = rest if source.role in ("project", "standard") else path
    folder, slash, file = path.rpartition("/")
    return (folder + slash + file.partition(".")[0]).removesuffix("/__init__").replace("/", ".")


def to_import(source: DocSource, files: Iterable[str]) -> list[str]:
    """The modules that have to be imported to be described: none, if none is compiled."""
    paths = {module_name(path, source): path for path in files}
    public = {name: path for name, path in paths.items() if "._" not in f".{name}"}
    if source.role == "standard":
        shallow = [name for name in public if name.count(".") < 2 and "distutils" not in name]
        if source.within == ("",):
            return ["builtins", "os.path", *shallow, "*"]
        return [*source.provides, *shallow, *["os.path"] * ("os" in public)]
    if source.role == "project" or not any(path.endswith(COMPILED) for path in files):
        return []
    return sorted(
        name
        for name, path in public.items()
        if "." not in name
        or path.endswith(COMPILED)
        or ("__init__" in path and name.count(".") < 2)
    )
