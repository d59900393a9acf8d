"""Which files of a Go source count: those that other code can import, on this platform."""

import os
import platform
import re
import sys

from tar_toolkit.docs import DocSource

_SYSTEMS_WORDS = """
    aix android darwin dragonfly freebsd hurd illumos ios js linux netbsd openbsd plan9
    solaris wasip1 windows zos
"""
_SYSTEMS = set(_SYSTEMS_WORDS.split())
_MACHINES_WORDS = """
    386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x
    sparc64 wasm
"""
_MACHINES = set(_MACHINES_WORDS.split())
_HERE = {sys.platform, "arm64" if platform.machine() in ("arm64", "aarch64") else "amd64"}
_ELSEWHERE = (_SYSTEMS | _MACHINES) - _HERE


def enter(source: DocSource, folder: str) -> bool:
    name = folder.rpartition("/")[2]
    if name in ("testdata", "vendor") or name[0] == "_":
        return False
    if source.role == "project":
        return True
    if source.role == "standard":
        return source.within == ("",) and name != "internal" and folder != "cmd"
    return name != "internal" and not os.path.exists(f"{source.root}/{folder}/go.mod")


def wanted(source: DocSource, path: str) -> bool:
    name = path.rpartition("/")[2]
    if name.endswith("_test.go"):  # Examples show which names matter.
        return name.startswith("example")
    return name.endswith(".go") and _ELSEWHERE.isdisjoint(name[:-3].split("_")[1:][-2:])


def builds(constraint: str) -> bool:
    """Whether a `//go:build` line holds here, with no tags of the user's."""
    text = re.sub(r"[\w.]+", lambda tag: str(int(_holds(tag[0]))), constraint).replace(" ", "")
    steps = {"!0": "1", "!1": "0", "(0)": "0", "(1)": "1"}
    steps |= {f"{a}&&{b}": str(a & b) for a in (0, 1) for b in (0, 1)}
    for _ in range(100):
        if step := next((step for step in steps if step in text), None):
            text = text.replace(step, steps[step])
        elif either := re.search(r"\([01](\|\|[01])+\)", text):
            text = text.replace(either[0], str(int("1" in either[0])))
        else:
            break
    return "1" in text


def _holds(tag: str) -> bool:
    return tag in _HERE or tag in ("unix", "gc", "cgo") or tag.startswith("go1.")
