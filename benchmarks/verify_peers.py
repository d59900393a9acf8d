"""What a Python project would run today to learn that its tests exercise a commit."""

import ast
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from checkouts import Checkout
from corpus import CACHE, building

from tar_toolkit.languages import is_test_file

PEERS = ("pytest-cov==7.1.*", "diff-cover==12.1.*", "mutmut==3.10.*")


def coverage_and_mutants(checkout: Checkout, commit: str) -> float | None:
    """Return the seconds of pytest-cov, diff-cover and mutmut, or None if one of them fails.

    The commit must be checked out. mutmut is left out where it changes no function.
    """
    python = checkout.root / ".venv/bin/python"
    [packages] = checkout.root.glob(".venv/lib/*/site-packages")
    with building(name := f"verify-peers-{packages.parent.name}") as folder:
        if folder:
            install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", str(python)]
            subprocess.run([*install, "--target", folder, *PEERS], check=True)
    listed = checkout.git(
        "diff", "--name-only", "--diff-filter=d", f"{commit}^", commit, "--", "*.py"
    )
    sources = [path for path in listed.splitlines() if not is_test_file(path)]
    steps = [
        f"{checkout.command} --cov --cov-report=xml --cov-fail-under=0",
        f"{python} -m diff_cover.diff_cover_tool coverage.xml --compare-branch={commit}^",
    ]
    if names := [name for path in sources for name in _changed_functions(checkout, commit, path)]:
        roots = "".join(f"\n  {root}" for root in {path.split("/")[0] for path in sources})
        only = "".join(f"\n  {path}" for path in sources)
        with (checkout.root / "setup.cfg").open("a") as settings:
            settings.write(f"\n[mutmut]\nsource_paths={roots}\nonly_mutate={only}\n")
        steps.append(f"{python} -m mutmut run {shlex.join(names)}")
    # After the project's own packages, so that its versions win.
    (link := packages / "verify_peers.pth").write_text(f"{CACHE / name}\n")
    try:
        started = time.perf_counter()
        done = subprocess.run(
            " && ".join(steps), shell=True, cwd=checkout.root, capture_output=True
        )
        if done.returncode:
            print((done.stdout + done.stderr).decode()[-1500:], file=sys.stderr)
        return None if done.returncode else time.perf_counter() - started
    finally:
        link.unlink()


def _changed_functions(checkout: Checkout, commit: str, path: str) -> Iterator[str]:
    """As patterns for the names of mutmut's mutants."""
    lines = set[int]()
    hunks = checkout.git("diff", "-U0", f"{commit}^", commit, "--", path)
    for first, length in re.findall(r"^@@ \S+ \+(\d+),?(\d*)", hunks, re.M):
        lines.update(range(int(first), int(first) + max(int(length or 1), 1)))
    module = ".".join(Path(path.removeprefix("src/")).with_suffix("").parts).removesuffix(
        ".__init__"
    )
    for outer in ast.parse((checkout.root / path).read_bytes()).body:
        prefix = f"xǁ{outer.name}ǁ" if isinstance(outer, ast.ClassDef) else "x_"
        for node in outer.body if isinstance(outer, ast.ClassDef) else [outer]:
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or node.decorator_list:
                continue  # mutmut leaves decorated functions alone.
            if lines.intersection(range(node.lineno, (node.end_lineno or 0) + 1)):
                yield f"{module}.{prefix}{node.name}__mutmut_*"
