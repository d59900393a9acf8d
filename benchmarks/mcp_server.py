"""`tarloop mcp` beside Serena, on Django's package (3,660 files), both over MCP on stdio.

The same minimal client drives both. Ours offers all its tools, with its default settings. "First
symbol" is from starting the server to a checked answer about one definition, listing the tools on
the way as a host does. "Cold" has new, empty folders for state and caches, and "again" reuses
them. Memory is resident, over the server and all its descendants: after that answer, and after 15
more. Schema text is the list of tools as compact JSON.

The overhead rows time the same warm call through the server, which also writes a trace, and
through `Toolbox.call` in this process. The two take turns, and each figure is a median.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median
from typing import Any

import corpus
import serena_peer
from cs import Symbol, find_with_serena, sample, timed
from serena_peer import Client
from table import Table

from tarloop import Toolbox


def tarloop(root: Path, home: Path, *words: str) -> AbstractContextManager[Client]:
    home.mkdir(exist_ok=True)
    command = [str(Path(sys.executable).with_name("tarloop")), "mcp", "-C", str(root), *words]
    return serena_peer.serving(command, {"PATH": os.environ["PATH"], "HOME": str(home)})


def find_with_tarloop(client: Client, symbol: Symbol) -> float:
    elapsed, text = timed(client.call, "cs", query=symbol[0], mode="def")
    assert f"{symbol[1]}:{symbol[2]}" in text, text[:500]
    return elapsed


def measure(
    server: AbstractContextManager[Client],
    find: Callable[[Client, Symbol], float],
    symbols: list[Symbol],
) -> dict[str, float]:
    start = time.perf_counter()
    with server as client:
        tools = client.request("tools/list")["tools"]
        find(client, symbols[0])
        figures = {"first": (time.perf_counter() - start) * 1e3, "memory": client.megabytes()}
        figures["schemas"] = len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False))
        if later := [find(client, symbol) for symbol in symbols[1:]]:
            figures |= {"warm": median(later), "later memory": client.megabytes()}
    return figures


def beside_serena(table: Table, root: Path, scratch: Path, symbols: list[Symbol]) -> None:
    peer = serena_peer.NAME
    theirs = measure(serena_peer.serena(root, scratch / "serena"), find_with_serena, symbols)
    ours = measure(tarloop(root, scratch / "home"), find_with_tarloop, symbols)
    table.row("MCP: first symbol, cold", ours["first"], peer, theirs["first"], 3)
    again = measure(serena_peer.serena(root, scratch / "serena"), find_with_serena, symbols[:1])
    mine = measure(tarloop(root, scratch / "home"), find_with_tarloop, symbols[:1])
    table.row("MCP: first symbol, started again", mine["first"], peer, again["first"], 3)
    table.row("MCP: a new symbol, warm", ours["warm"], peer, theirs["warm"])
    for case, key in (("the first symbol", "memory"), ("16 symbols", "later memory")):
        table.row(f"MCP: memory after {case}", ours[key], peer, theirs[key], 2, "MB")
    table.row("MCP: schema text", ours["schemas"], peer, theirs["schemas"], 4, "characters")


async def overhead(table: Table, root: Path, scratch: Path, symbol: Symbol) -> None:
    cases: dict[str, dict[str, Any]] = {
        "think": {"thought_process": "Nothing to do, so this is the overhead alone."},
        "cs": {"query": symbol[0], "mode": "def"},
        "cc": {"paths": [symbol[1]]},
    }
    folders: dict[str, Any] = {"state_dir": scratch / "state", "cache_dir": scratch / "cache"}
    async with Toolbox(root, **folders) as box:
        with tarloop(root, scratch / "home", "--tools", ",".join(cases)) as client:
            for name, arguments in cases.items():
                served, direct = [], []
                for _ in range(200):
                    served.append(timed(client.call, name, **arguments)[0])
                    start = time.perf_counter()
                    result = await box.call(name, arguments)
                    direct.append((time.perf_counter() - start) * 1e3)
                    assert result.status in ("ok", "pass"), result.text
                over, under = median(served), median(direct)
                case = f"MCP: warm {name}, {over - under:.2f} ms of overhead"
                table.row(case, over, "our library", under)


def main() -> None:
    serena_peer.install()
    table = Table()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        root = corpus.copy_django(scratch / "project")
        symbols = sample(root, 16)
        beside_serena(table, root, scratch, symbols)
        asyncio.run(overhead(table, root, scratch, symbols[0]))


if __name__ == "__main__":
    main()
