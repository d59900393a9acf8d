"""`sa` and `cc` after an edit, beside the cold command on the same files.

Each edit is new text, so no cache has seen it. The tool is called through an open Toolbox with the
sandbox on, after a first call and one edit that are not timed; then the command runs, with its own
caches warm. Each figure is the median of five edits, and the two verdicts must agree.
The target is to be no slower than the command.

`sa` runs all three of its checks with `new_only` on the whole of Django 5.2.7, tests too, beside
`ty check`. `cc` runs on the sources of zod 4.1.12 beside `tsc --noEmit`, and on Debian's goldmark,
test files too, beside `go build ./...`, which leaves those out. It needs npm, go and apt.
"""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from corpus import CACHE, building, environment, npm_source, python_source
from table import Table

from tar_toolkit.toolchains import own_program
from tarloop import Toolbox

ROUNDS = 5
TARGET = 1
"""Once warm, no slower than the plain command."""


class Edit(NamedTuple):
    """Puts `new` in place of `old`, or at the file's end. `@` stands for a fresh number."""

    case: str
    path: str
    new: str
    old: str = ""
    status: str = "pass"


def fresh_copy(source: Path, name: str) -> Path:
    """Always the same folder, so that Go's build caches serve the next run."""
    folder = CACHE / "checks" / name
    shutil.rmtree(folder, ignore_errors=True)
    return Path(shutil.copytree(source, folder))


async def measure(
    table: Table,
    root: Path,
    call: tuple[str, dict[str, Any]],
    command: Sequence[str | Path],
    peer: str,
    edits: Sequence[Edit],
    **settings: Any,
) -> tuple[int, int]:
    """Returns the sizes of the last two outputs."""
    async with Toolbox(root, tools=[call[0]], cache_dir=CACHE / "checks/cache", **settings) as box:
        await box.call(*call)
        for edit in edits:
            file, ours, theirs = root / edit.path, [], []
            text = file.read_text() if file.exists() else ""
            assert edit.old in text, edit
            for _ in range(ROUNDS + 1):
                new = edit.new.replace("@", str(time.time_ns()))
                file.write_text(text.replace(edit.old, new, 1) if edit.old else f"{text}\n{new}\n")
                start = time.perf_counter()
                result = await box.call(*call)
                middle = time.perf_counter()
                cold = subprocess.run(command, cwd=root, capture_output=True, text=True)
                ours.append((middle - start) * 1000)
                theirs.append((time.perf_counter() - middle) * 1000)
                assert result.status == edit.status, result.text
                # Django has older findings, so ty fails whatever the edit.
                assert call[0] == "sa" or bool(cold.returncode) == (edit.status == "fail"), cold
            file.write_text(text)
            await box.call(*call)
            table.row(edit.case, median(ours[1:]), peer, median(theirs[1:]), TARGET)
    return len(result.text), len(cold.stdout)


async def django(table: Table) -> None:
    root = fresh_copy(python_source("django", "5.2.7"), "django")
    python = environment("checks-django", "asgiref==3.9.1", "sqlparse==0.5.3") / "bin/python"
    edits = [
        Edit("sa, Django, a leaf module", "django/contrib/humanize/apps.py", "N = @"),
        Edit(
            "sa, Django, a signature that breaks its callers",
            "django/utils/module_loading.py",
            "def import_string(dotted_path, added_@):",
            old="def import_string(dotted_path):",
            status="fail",
        ),
    ]
    call, command = (
        ("sa", {"new_only": True}),
        [str(own_program("ty")), "check", f"--python={python}"],
    )
    sizes = await measure(
        table, root, call, command, "ty check", edits, toolchains={"python": python}
    )
    table.row("sa, Django, its output", sizes[0], "ty check", sizes[1], unit="characters")


async def zod(table: Table) -> None:
    with building("checks-typescript") as folder:
        if folder:
            install = ["npm", "install", "--silent", "--prefix", str(folder), "typescript@7.1.2"]
            subprocess.run(install, check=True)
    root = fresh_copy(npm_source("zod", "4.1.12") / "src", "zod")
    shutil.copytree(CACHE / "checks-typescript/node_modules", root / "node_modules", symlinks=True)
    for folder in [*root.glob("v*/**/tests"), *root.glob("v*/**/benchmarks")]:
        shutil.rmtree(folder)
    options = {"strict": True, "target": "es2020", "module": "nodenext", "skipLibCheck": True}
    (root / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    (root / "package.json").write_text('{"type": "module"}')
    edits = [
        Edit("cc, zod, a leaf module", "index.ts", "export const n@ = 1;"),
        Edit("cc, zod, a function's body", "v4/locales/fr.ts", "Entrée @", old="Entrée invalide"),
        Edit("cc, zod, the module that all import", "v4/core/schemas.ts", "export const n@ = 1;"),
        Edit("cc, zod, a syntax error", "v4/core/util.ts", "const = @;", status="fail"),
    ]
    command = [str(root / "node_modules/.bin/tsc"), "--noEmit"]
    await measure(table, root, ("cc", {}), command, "tsc 7.1", edits)


async def goldmark(table: Table) -> None:
    with building("goldmark") as folder:
        if folder:
            folder.mkdir()
            download = ["apt-get", "download", "-qq", "golang-github-yuin-goldmark-dev"]
            subprocess.run(download, check=True, cwd=folder, stdout=sys.stderr)
            subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
    source = CACHE / "goldmark/usr/share/gocode/src/github.com/yuin/goldmark"
    added, body = "func n@() {}", "func IsBlank(bs []byte) bool {"
    edits = [
        Edit("cc, goldmark, a leaf package", "extension/table.go", added),
        Edit("cc, goldmark, a function's body", "util/util.go", f"{body}\n_ = @", old=body),
        Edit("cc, goldmark, a package that all import", "util/util.go", "func N@() {}"),
        Edit("cc, goldmark, an error", "parser/parser.go", "var _ = n@", status="fail"),
    ]
    root = fresh_copy(source, "goldmark")
    await measure(table, root, ("cc", {}), ["go", "build", "./..."], "go build", edits)


async def main() -> None:
    table = Table()
    for project in (django, zod, goldmark):
        if project.__name__ in sys.argv[1:] or not sys.argv[1:]:
            await project(table)


if __name__ == "__main__":
    asyncio.run(main())
