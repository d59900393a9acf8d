"""How Go's tests skip themselves."""

import re
import sys
from collections.abc import Iterator
from posixpath import dirname

from tar_toolkit.runners import SkipRules

_QUOTED_PATH = re.compile(r'"([\w.@~-]*/[\w./-]+)"')


def _imports(path: str, text: str) -> Iterator[str]:
    yield f"/{dirname(path)}"
    for imported in _QUOTED_PATH.findall(text):
        parts = imported.split("/")
        yield from ("/".join(["", *parts[at:]]) for at in range(1, len(parts)))


SKIPS = SkipRules(
    tests="functions",
    skips=("Skip", "Skipf", "SkipNow"),
    constants={"true": True, "false": False, "runtime.GOOS": sys.platform},
    gets_variable=("os.Getenv", "Getenv"),
    unset="",
    looks_up_variable="os.LookupEnv",
    imports=_imports,
    module_of=dirname,
    reuses_names=True,
)
