"""Every tool through each interface, and every subcommand, on a small project and a large one.

Both are git repositories with an environment and three quick tests. The small one has five files,
and the large one adds ten copies of Django's package, less a template that is named as
JavaScript: 36,590 files, 8,830 of them Python. The sandbox is on and every tool is installed. Each
answer is checked. There is no peer.

Each cell is cold / warm, in milliseconds. Cold is from starting a process to its first answer,
with empty folders for our state and caches. Warm is the median of up to five more calls, or as
many as begin within a second: to the same Toolbox or server, or by a new command with those
folders kept. A source file is edited before every call. `cc`, `tr`, `sa` with `new_only`, and
`verify` cover the whole project. `run` has a scripted model on loopback search, read, write and
test, and ends with the final check. `mine` finds one commit, and `eval` gives it to that model.

Arguments choose a part: `small`, `large`, `library`, `command`, `mcp`, `subcommands`, or a row's
first word.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import serena_peer
import wide_model
import wide_projects
from wide_projects import CALLS, CODE, SOURCE

TARLOOP = str(Path(sys.executable).with_name("tarloop"))
WARM_CALLS, WARM_SECONDS = 5, 1
EDITS = count()

Call = Callable[[str, dict[str, Any]], Sequence[str]]  # To the status and the text.
Variables = dict[str, str]

# The arguments, the status, and what the text must hold.
TOOLS: dict[str, tuple[dict[str, Any], str, str]] = {
    "cc": ({}, "pass", ""),
    "tr": ({}, "pass", "3 passed"),
    "sa": ({"new_only": True}, "pass", ""),
    "cs": ({"query": "postage", "mode": "def"}, "ok", f"{SOURCE}:1:"),
    "dr": ({"query": "sqlparse.split"}, "ok", "single statements"),
    "dep": ({"action": "check"}, "pass", ""),
    "read": ({"path": SOURCE}, "ok", "In cents."),
    "edit": ({"edits": [{"path": SOURCE, "old": "cents", "new": "pence"}]}, "ok", SOURCE),
    "write": ({"path": SOURCE, "content": CODE.replace("cents", "pence")}, "ok", SOURCE),
    "think": ({"thought_process": "Nothing to do."}, "ok", ""),
    "verify": ({"base": "HEAD"}, "pass", ""),
}


class WrongAnswer(Exception):
    pass


def variables(state: Path, cache: Path) -> Variables:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TARLOOP_")}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)
    folders = {"TARLOOP_STATE_DIR": str(state), "TARLOOP_CACHE_DIR": str(cache)}
    return kept | folders | {"TARLOOP_CONFIG": os.devnull}


def edit(root: Path) -> None:
    (root / SOURCE).write_text(f"{CODE}\n\nEDITION = {next(EDITS)}\n")


def tarloop(root: Path, env: Variables, *words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [TARLOOP, *words], cwd=root, env=env, input="", capture_output=True, text=True
    )


@contextmanager
def library(root: Path, env: Variables) -> Iterator[Call]:
    words: list[str | Path] = [sys.executable, Path(__file__).with_name("wide_library.py"), root]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, env=env, stdin=pipe, stdout=pipe, text=True) as process:

        def call(tool: str, arguments: dict[str, Any]) -> Sequence[str]:
            assert process.stdout
            print(json.dumps([tool, arguments]), file=process.stdin, flush=True)
            return list(json.loads(process.stdout.readline()))

        yield call


@contextmanager
def command(root: Path, env: Variables) -> Iterator[Call]:
    def call(tool: str, arguments: dict[str, Any]) -> Sequence[str]:
        done = tarloop(root, env, "call", "--json", tool, json.dumps(arguments))
        result = json.loads(done.stdout) if done.stdout else {"text": done.stderr}
        return result.get("status", ""), result["text"]

    yield call


@contextmanager
def mcp(root: Path, env: Variables) -> Iterator[Call]:
    named = ",".join(TOOLS)  # The server offers `think` only by name.
    with serena_peer.serving([TARLOOP, "mcp", "-C", root, "--tools", named], env) as client:

        def call(tool: str, arguments: dict[str, Any]) -> Sequence[str]:
            result = client.request("tools/call", name=tool, arguments=arguments)
            return result["structuredContent"]["status"], result["structuredContent"]["text"]

        yield call


INTERFACES = {"library": library, "command": command, "mcp": mcp}


def is_right(root: Path, tool: str, interface: str, status: str, text: str) -> bool:
    _, expected, held = TOOLS[tool]
    if status == "fail" and (tool, interface) == ("sa", "command"):  # Django's own findings.
        return "no earlier state" in text and f"\n{SOURCE}:" not in text
    written = "pence" in (root / SOURCE).read_text()
    return status == expected and held in text and written == (tool in ("edit", "write"))


def time_tool(root: Path, tool: str, interface: str) -> list[float]:
    """The seconds of each call, the cold one first."""
    times: list[float] = []
    with tempfile.TemporaryDirectory() as name:
        edit(root)
        start = time.perf_counter()
        with INTERFACES[interface](root, variables(Path(name, "s"), Path(name, "c"))) as call:
            while len(times) <= WARM_CALLS and sum(times[1:]) < WARM_SECONDS:
                if tool == "write":  # It replaces only what was read. That call is not timed.
                    paused = time.perf_counter()
                    call("read", {"path": SOURCE})
                    start += time.perf_counter() - paused
                status, text = call(tool, TOOLS[tool][0])
                times.append(time.perf_counter() - start)
                if not is_right(root, tool, interface, status, text):
                    raise WrongAnswer(f"{tool} by {interface} in {root}: {status}: {text[:1000]}")
                edit(root)
                start = time.perf_counter()
    return times


def subcommands(model: list[str], out: Path) -> list[dict[str, tuple[list[str], str]]]:
    """Words, and what the output must hold. Each of a group needs those before it."""
    tasks, task = str(out / "tasks.jsonl"), "Name the currency"
    evaluation = ["--strategies=tar", "--seeds=1", "--yes", f"--out={out / 'results'}"]
    return [
        {"--help": (["--help"], "Commands:")},
        {"tools": (["tools"], "think")},
        {"plugins": (["plugins"], "tool.cs")},
        {"doctor": (["doctor"], "sandbox")},
        {"verify": (["verify", "--json"], '"outcome": "verified"')},
        {"mcp to its list of tools": ([], "verify")},
        {
            "run": (["run", task, "--yes", "--json", *model], '"outcome": "verified"'),
            "runs": (["runs"], task),
            "show": (["show", "last"], task),
            "show --html": (["show", "last", "--html", str(out / "run.html")], ""),
            "resume": (["resume", "last", "Sure?", "--yes", "--json"], '"outcome": "verified"'),
            "undo": (["undo", "last"], SOURCE),
            "replay": (["replay", "last", "--yes", "--json"], '"outcome": "verified"'),
        },
        {
            "mine": (["mine", ".", "--out", tasks], "1 validated"),
            "eval": (["eval", f"mined:{tasks}", *evaluation, *model], ""),
        },
    ]


def time_subcommand(root: Path, env: Variables, words: list[str], held: str, out: Path) -> float:
    start = time.perf_counter()
    if not words:
        with serena_peer.serving([TARLOOP, "mcp", "-C", root], env) as client:
            text, code = json.dumps(client.request("tools/list")), 0
            seconds = time.perf_counter() - start
    else:
        done = tarloop(root, env, *words)
        seconds = time.perf_counter() - start
        text, code = done.stdout + done.stderr, done.returncode
    if "--html" in words and not code:
        text, held = (out / "run.html").read_text(), "CURRENCY"
    if "eval" in words and not code:
        text, held = json.loads((out / "results/results.jsonl").read_text())["status"], "correct"
    if held not in text or (code and words != ["doctor"]):  # It fails for want of a model.
        raise WrongAnswer(f"{' '.join(words)} in {root}: exit {code}: {text[-1000:]}")
    return seconds


def time_group(root: Path, model: list[str], group: int) -> dict[str, list[float]]:
    """Each subcommand has a cache of its own, so that its first time is cold."""
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as name:
        for turn in range(1 + WARM_CALLS):
            if sum(sum(each[1:]) for each in times.values()) > WARM_SECONDS:
                break
            (out := Path(name, str(turn))).mkdir()
            edit(root)
            for row, (words, held) in subcommands(model, out)[group].items():
                env = variables(Path(name, "state"), Path(name, "caches", row))
                times.setdefault(row, []).append(time_subcommand(root, env, words, held, out))
    return times


def cell(times: Sequence[float]) -> str:
    figures = (1000 * times[0], 1000 * median(times[1:]))
    return " / ".join(f"{each:,.0f}" if each >= 10 else f"{each:.1f}" for each in figures)


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def head(*cells: str) -> None:
    line(*cells)
    print("|---" * len(cells) + "|")


def main(words: set[str]) -> int:
    def among(names: Iterable[str]) -> list[str]:
        return [name for name in names if name in words] or list(names)

    def failed(error: Exception) -> str:
        failures.append(error)
        print(error, file=sys.stderr)
        return "wrong"

    failures: list[Exception] = []
    groups = [{row.split()[0] for row in group} for group in subcommands([], Path())]
    parts, sizes = [*INTERFACES, "subcommands"], among(wide_projects.DJANGOS)
    rows = set(among([*TOOLS, *set().union(*groups) - {"mcp"}])) | (words & {"mcp"})
    if unknown := words - {*rows, *parts, *sizes}:
        sys.exit(f"Not a part of this benchmark: {', '.join(sorted(unknown))}.\n\n{__doc__}")
    parts = among(parts)
    rows |= {"mcp"} if words <= {*parts, *sizes} else set()
    interfaces = [part for part in parts if part in INTERFACES]
    for size in sizes:
        with wide_projects.project(size) as root, wide_model.model(lambda task: CALLS) as model:
            if interfaces and (tools := [tool for tool in TOOLS if tool in rows]):
                head(f"Tool, {size} project", *interfaces)
                for tool in tools:
                    cells = []
                    for interface in interfaces:
                        try:
                            cells.append(cell(time_tool(root, tool, interface)))
                        except WrongAnswer as error:
                            cells.append(failed(error))
                    line(f"`{tool}`", *cells)
                print()
            if "subcommands" in parts and any(rows & group for group in groups):
                head(f"Subcommand, {size} project", "command")
                for at in (at for at, group in enumerate(groups) if rows & group):
                    try:
                        for row, times in time_group(root, model, at).items():
                            line(row, cell(times))
                    except WrongAnswer as error:
                        line(", ".join(sorted(groups[at])), failed(error))
                print()
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(set(sys.argv[1:])))
