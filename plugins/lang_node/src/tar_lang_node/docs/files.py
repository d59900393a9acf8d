"""Which files of a TypeScript source count."""

import re

from tar_toolkit.docs import DocSource

SUFFIX = re.compile(r"(\.d)?\.[cm]?[jt]sx?$")
_NOT_A_MODULE = re.compile(r"\.(test|spec|min|config)\.\w+$")
# Only a project that asks for these has them, and they repeat most of the DOM.
_OTHER_HOSTS = ("lib.webworker", "lib.scripthost")


def enter(source: DocSource, folder: str) -> bool:
    return folder.rpartition("/")[2] not in ("node_modules", "test", "tests", "__tests__")


def wanted(source: DocSource, path: str) -> bool:
    if source.role == "standard" and not source.provides:
        return (
            path.startswith("lib.") and path.endswith(".d.ts") and not path.startswith(_OTHER_HOSTS)
        )
    if path == "package.json" or path.endswith(".d.ts.map"):
        return bool(source.provides)
    return bool(SUFFIX.search(path)) and not _NOT_A_MODULE.search(path)
