"""How the tests of vitest, jest, mocha and node:test skip themselves."""

import re
import sys
from collections.abc import Iterator
from posixpath import dirname, normpath

from tar_toolkit.runners import SkipRules

_QUOTED_PATH = re.compile(r"""["']([\w.@~-]*/[\w./-]+)["']""")
_SKIPPED = ("xit", "xtest", "xdescribe")


def _module_of(path: str) -> str:
    return re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", path)


def _imports(path: str, text: str) -> Iterator[str]:
    for stem in map(_module_of, _QUOTED_PATH.findall(text)):
        is_relative = stem.startswith(".")
        yield f"/{normpath(f'./{dirname(path)}/{stem}')}" if is_relative else stem.partition("/")[2]


SKIPS = SkipRules(
    tests="titled",
    skips=("skip", *_SKIPPED),
    skips_if={"skipIf": True, "runIf": False},
    skipped_tests=_SKIPPED,
    bare_tests=("it", "test", "xit"),
    set_up=("before", "beforeEach", "beforeAll"),
    constants={
        "true": True,
        "false": False,
        "null": None,
        "undefined": None,
        **dict.fromkeys(("process.platform", "os.platform()", "platform()"), sys.platform),
    },
    environments=("process.env", "env"),
    variables_are_members=True,
    imports=_imports,
    module_of=_module_of,
    settings=(
        "package.json",
        *(f"{tool}.config.{end}" for tool in ("vitest", "jest") for end in ("js", "mjs", "ts")),
    ),
)
