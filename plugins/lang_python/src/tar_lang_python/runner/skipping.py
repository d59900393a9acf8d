"""How the tests of pytest and unittest skip themselves."""

import os
import platform
import re
import sys
from collections.abc import Iterator
from posixpath import dirname, normpath

from tar_toolkit.runners import SkipRules

_IMPORT = re.compile(r"^[ \t]*(?:from (\S+) )?import (\([^)]*|.*)", re.M)


def _imports(path: str, text: str) -> Iterator[str]:
    for source, names in _IMPORT.findall(text):
        dots = len(source) - len(source.lstrip("."))
        start = f"/{dirname(path)}/{'../' * (dots - 1)}" if dots else ""
        for name in ("", *re.findall(r"[\w.]+", names)):
            module = f"{source}.{name}".strip(".").replace(".", "/")
            yield normpath(start + module).replace("//", "/")
    parts = path.split("/")
    yield from ("/".join(["", *parts[:at], "conftest"]) for at in range(len(parts)))


SKIPS = SkipRules(
    tests="decorated",
    skips=("skip", "skipTest", "SkipTest", "Skipped"),
    skips_if={"skipif": True, "skipIf": True, "skipUnless": False},
    set_up=("setUp", "setUpClass", "setUpModule", "asyncSetUp"),
    marks="pytestmark",
    evaluates_strings=True,
    constants={
        "True": True,
        "False": False,
        "None": None,
        "sys.platform": sys.platform,
        "os.name": os.name,
        "platform.system()": platform.system(),
    },
    environments=("os.environ", "environ"),
    gets_variable=("os.environ.get", "environ.get", "os.getenv", "getenv"),
    finds_program=("which", "shutil.which"),
    imports=_imports,
    module_of=lambda path: path.rpartition(".")[0].removesuffix("/__init__"),
    assigns_outer_names=False,
    settings=("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"),
)
