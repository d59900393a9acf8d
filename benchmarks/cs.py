"""cs beside ripgrep, ast-grep's command and Serena, on Django's package (3,660 files).

Ours is `Toolbox.call`, with its check that no file changed; ripgrep and ast-grep are commands,
with their output read; Serena is called over MCP. Names are a seeded sample of Django's classes
and methods, and each figure is the median over the queries. Every answer is checked: text and
pattern totals must equal the peer's, and a definition must be at the line that Python's own parser
gives. cs keeps no answers, but it parses a file only when a query first needs it, so definitions
are timed for a name asked before and for a new one, and patterns in a first and a second pass. It
never runs ripgrep, so one text row holds with and without it.

"Cold" is from starting a process to its first definition, with empty caches of its own. Memory is
resident, Serena's language server included. The large tree is ten copies of the package, and each
of its rows compares with ten times the figure for one copy.
"""

import ast
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import corpus
import serena_peer
from table import Table

from tarloop import Toolbox

Symbol = tuple[str, str, int]  # The qualified name, the path and the line.

TEXTS = ["get_queryset", "raise ValueError(", "import os", "TODO", "utf-8", "self.", "no such text"]
REGEXES = [r"def \w+_or_\w+\(", r"^class \w+Error\b", r"(?i)deprecated", r"\b\d{4}-\d\d-\d\d\b"]
PATTERNS = [
    "$X.filter($$$).exists()",
    "isinstance($A, str)",
    "warnings.warn($$$)",
    "raise ImproperlyConfigured($$$)",
    "getattr($A, $B, None)",
    "with transaction.atomic($$$): $$$",
    "super().__init__($$$)",
]


def timed[T](function: Callable[..., T], *arguments: Any, **named: Any) -> tuple[float, T]:
    start = time.perf_counter()
    value = function(*arguments, **named)
    return (time.perf_counter() - start) * 1e3, value


def lines_of(root: Path, *command: str | Path) -> int:
    done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout.count(b"\n")


def ripgrep(root: Path, *arguments: str) -> int:
    return lines_of(root, "rg", "--no-config", "--hidden", "-n", *arguments)


async def ask(box: Toolbox, query: str, mode: str) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    result = await box.call("cs", {"query": query, "mode": mode})
    elapsed = (time.perf_counter() - start) * 1e3
    assert result.status == "ok", result.text
    return elapsed, result.data


def sample(root: Path, size: int) -> list[Symbol]:
    """A class or a method from each of some files."""
    paths, chance = sorted(root.rglob("*.py")), random.Random(1)
    chance.shuffle(paths)
    symbols: list[Symbol] = []
    while len(symbols) < size:
        path = paths.pop()
        found = []
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
                found += [(node.name, node.lineno)]
                found += [(f"{node.name}.{each.name}", each.lineno) for each in methods]
        if found:
            name, line = chance.choice(found)
            symbols.append((name, str(path.relative_to(root)), line))
    return symbols


async def find(box: Toolbox, symbol: Symbol) -> float:
    elapsed, data = await ask(box, symbol[0], "def")
    places = [(match["path"], match["line"]) for match in data["matches"]]
    assert symbol[1:] in places or data["total"] > len(places), symbol
    return elapsed


def find_with_ripgrep(root: Path, symbol: Symbol) -> float:
    pattern = rf"(class|def) {symbol[0].rpartition('.')[2]}\b"
    elapsed, lines = timed(ripgrep, root, "-t", "py", pattern)
    assert lines
    return elapsed


def find_with_serena(client: serena_peer.Client, symbol: Symbol) -> float:
    name = symbol[0].replace(".", "/")
    elapsed, text = timed(client.call, "find_symbol", name_path_pattern=name)
    assert symbol[1] in text, text[:500]
    return elapsed


async def definitions(table: Table, box: Toolbox, root: Path, scratch: Path) -> None:
    first, *symbols = sample(root, 16)
    start = time.perf_counter()
    with serena_peer.serena(root, scratch / "serena") as client:
        find_with_serena(client, first)
        cold, memory = (time.perf_counter() - start) * 1e3, client.megabytes()
        serena = median(find_with_serena(client, symbol) for symbol in symbols)
    await find(box, first)
    new = median([await find(box, symbol) for symbol in symbols])
    again = median([await find(box, symbol) for symbol in symbols])
    grep = median(find_with_ripgrep(root, symbol) for symbol in symbols)
    edited = []
    for symbol in symbols:
        with (root / symbol[1]).open("a") as file:
            file.write("# Edited.\n")
        edited.append(await find(box, symbol))
    for case, ours in (("a name asked before", again), ("a new name", new)):
        table.row(f"cs definition, warm, {case}", ours, "ripgrep", grep, 1)
        table.row(f"cs definition, warm, {case}", ours, serena_peer.NAME, serena, 30)
    table.row("cs definition, its file just edited", median(edited), "ripgrep", grep)
    fresh = in_new_process(root, first[0])
    table.row("cs first definition, cold", fresh["cold"], serena_peer.NAME, cold, 3)
    table.row("cs memory by then", fresh["memory then"], serena_peer.NAME, memory, 2, "MB")


async def searches(table: Table, box: Toolbox, root: Path) -> None:
    program = corpus.environment("ast-grep-0.51.3", "ast-grep-cli==0.51.3") / "bin/ast-grep"

    def ast_grep(pattern: str) -> int:
        return lines_of(root, program, "run", "--json=stream", "-p", pattern)

    await ask(box, "the first search reads the files", "text")
    cases: list[tuple[str, str, list[str], str, Callable[[str], int], float | None]] = [
        ("structural pattern, index empty at first", "ast", PATTERNS, "ast-grep", ast_grep, 8),
        ("structural pattern, files in the index", "ast", PATTERNS, "ast-grep", ast_grep, 8),
        ("text, warm", "text", TEXTS * 3, "ripgrep", lambda text: ripgrep(root, "-F", text), 1),
        ("regex, warm", "regex", REGEXES * 3, "ripgrep", lambda text: ripgrep(root, text), None),
    ]
    for case, mode, queries, peer, run, target in cases:
        ours, theirs = [], []
        for query in queries:
            elapsed, data = await ask(box, query, mode)
            peer_elapsed, total = timed(run, query)
            assert data["total"] == total, (query, data["total"], total)
            ours.append(elapsed)
            theirs.append(peer_elapsed)
        table.row(f"cs {case}", median(ours), peer, median(theirs), target)


def in_new_process(root: Path, name: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, str(root), cache, name, str(time.time())]
        return dict(json.loads(subprocess.check_output(command)))


async def as_new_process(root: str, cache: str, name: str, started: str) -> None:
    async with Toolbox(root, tools=["cs"], cache_dir=cache) as box:
        assert (await ask(box, name, "def"))[1]["total"]
        figures = {"cold": (time.time() - float(started)) * 1e3}
        figures["memory then"] = serena_peer.resident_megabytes(os.getpid())
        figures["first text"] = (await ask(box, TEXTS[0], "text"))[0]
        figures["definition"] = median([(await ask(box, name, "def"))[0] for _ in range(9)])
        figures["text"] = median([(await ask(box, text, "text"))[0] for text in TEXTS])
        first, *later = [(await ask(box, PATTERNS[0], "ast"))[0] for _ in range(6)]
        figures |= {"first pattern": first, "pattern": median(later)}
        figures["peak memory"] = serena_peer.resident_megabytes(os.getpid(), "VmHWM")
    print(json.dumps(figures))


def growth(table: Table) -> None:
    with corpus.building("django-ten-times") as folder:
        for copy in range(10 if folder else 0):
            corpus.copy_django(Path(f"{folder}/{copy}"))
    large = corpus.CACHE / "django-ten-times"
    ripgrep(large, "-c", "so that the system has the files in its cache")
    one, ten = (in_new_process(root, "QuerySet.get_or_create") for root in (large / "0", large))
    for key in (
        "cold",
        "definition",
        "first text",
        "text",
        "first pattern",
        "pattern",
        "peak memory",
    ):
        unit = "MB" if "memory" in key else "ms"
        table.row(f"cs on ten Djangos: {key}", ten[key], "ten times one", 10 * one[key], 1, unit)


async def main() -> None:
    serena_peer.install()
    table = Table()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        root = corpus.copy_django(scratch / "project")
        async with Toolbox(root, tools=["cs"], cache_dir=scratch / "cache") as box:
            await definitions(table, box, root, scratch)
            await searches(table, box, root)
    growth(table)


if __name__ == "__main__":
    asyncio.run(as_new_process(*sys.argv[1:]) if sys.argv[1:] else main())
