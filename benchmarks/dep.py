"""A dependency conflict: `dep try` beside pip; and `check` and `why` beside pip and npm.

Flask 3.1.2 is installed, and the change is werkzeug==3.0.6. Where the project pins Flask, dep
proves the conflict from the installed metadata; where it gives a range, uv asks the index.
pip runs `install --dry-run -r requirements.txt werkzeug==3.0.6`: without the project's
requirements it reports no conflict. Both use the same index, with warm caches, in turn;
the figures are medians of nine runs. Text is all that each prints. The library's and the MCP
server's Toolbox stays open between calls; the command starts anew. The other rows have no target.
Two of them show what limits the rest: uv alone on the same requirements, outside the sandbox, and
the command on a tool that does nothing.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from corpus import CACHE, building, environment
from table import Table

from tar_lang_python.packages.index import user_index
from tarloop import Toolbox

RUNS = 9
Job = Callable[[], Awaitable[str]]


def command(folder: Path, expected: str, *argv: str | Path, **env: str) -> Job:
    async def run() -> str:
        done = subprocess.run(
            argv, cwd=folder, env=os.environ | env, capture_output=True, text=True, check=False
        )
        output = done.stdout + done.stderr
        assert expected in output, output
        return output

    return run


def call(box: Toolbox, expected: str, action: str, *packages: str) -> Job:
    async def run() -> str:
        text = (await box.call("dep", {"action": action, "packages": packages})).text
        assert expected in text, text
        return text

    return run


async def measure(*jobs: Job) -> list[tuple[float, int]]:
    """Each job's median milliseconds and its characters of text."""
    sizes = [len(await job()) for job in jobs]
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(RUNS):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            await job()
            taken.append((time.perf_counter() - start) * 1000)
    return list(zip(map(statistics.median, times), sizes, strict=True))


async def floors(table: Table, folder: Path, pip: Job) -> None:
    """The least that a range's conflict, and any command, can cost."""
    (folder / "asked.list").write_text("flask>=3.1\nwerkzeug==3.0.6\n")
    scripts, index = Path(sys.executable).parent, user_index()
    uv: tuple[str | Path, ...] = (
        scripts / "uv",
        "pip",
        "compile",
        "asked.list",
        "--no-build",
        *index.options,
    )
    alone, idle, theirs = await measure(
        command(folder, "No solution", *uv, **index.env),
        command(folder, "", scripts / "tarloop", "call", "think", '{"thought_process": "x"}'),
        pip,
    )
    table.row("uv alone on the range", alone[0], "pip", theirs[0])
    table.row("a command that does nothing", idle[0], "pip", theirs[0])


async def python(table: Table, folder: Path) -> None:
    interpreter = environment("dep-flask", "flask==3.1.2", "pip") / "bin/python"
    pip = (interpreter, "-m", "pip", "--disable-pip-version-check")
    install = (*pip, "install", "--dry-run", "-r", "requirements.txt", "werkzeug==3.0.6")
    arguments = json.dumps({"action": "try", "packages": ["werkzeug==3.0.6"]})
    (folder / ".venv").symlink_to(interpreter.parents[1])
    conflict = "needs werkzeug>=3.1"
    async with Toolbox(folder, tools=["dep"]) as box:
        for need, case in (
            ("flask==3.1.2", "conflict with a pin"),
            ("flask>=3.1", "conflict with a range"),
        ):
            (folder / "requirements.txt").write_text(f"{need}\n")
            ours, once, theirs = await measure(
                call(box, conflict, "try", "werkzeug==3.0.6"),
                command(
                    folder,
                    conflict,
                    Path(sys.executable).with_name("tarloop"),
                    "call",
                    "dep",
                    arguments,
                ),
                command(folder, "ResolutionImpossible", *install),
            )
            table.row(f"dep {case}, warm", ours[0], "pip", theirs[0], 3)
            table.row(f"dep {case}, as a command", once[0], "pip", theirs[0], 3)
            table.row(f"dep {case}, text", ours[1], "pip", theirs[1], 3, "characters")
        await floors(table, folder, command(folder, "ResolutionImpossible", *install))
        ours, theirs = await measure(
            call(box, "No conflict", "check"), command(folder, "No broken", *pip, "check")
        )
        table.row("dep check, warm", ours[0], "pip check", theirs[0])


async def npm(table: Table) -> None:
    with building("dep-npm") as folder:
        if folder:
            folder.mkdir()
            (folder / "package.json").write_text("{}")
            wanted = ["express@4.21.2", "eslint@8.57.1", "react@18.3.1", "react-dom@18.3.1"]
            subprocess.run(["npm", "install", "--silent", "-E", *wanted], cwd=folder, check=True)
    folder = CACHE / "dep-npm"
    async with Toolbox(folder, tools=["dep"]) as box:
        ours, theirs, why, explain = await measure(
            call(box, "No conflict", "check"),
            command(folder, "express", "npm", "ls", "--all"),
            call(box, "chains", "why", "debug"),
            command(folder, "express", "npm", "explain", "debug"),
        )
    table.row("dep check of node_modules, warm", ours[0], "npm ls", theirs[0])
    table.row("dep why in node_modules, warm", why[0], "npm explain", explain[0])


async def main() -> None:
    table = Table()
    with tempfile.TemporaryDirectory() as folder:
        await python(table, Path(folder))
    await npm(table)


if __name__ == "__main__":
    asyncio.run(main())
