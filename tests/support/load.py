"""Puts a load on tarloop in a process of its own, and prints what it holds after each round."""

import asyncio
import gc
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from tarloop import Agent, Toolbox


def descendants(pid):
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield child
                yield from descendants(child)


def megabytes(pid):
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6
    return 0


async def report():
    await asyncio.sleep(0.1)  # For what is being closed.
    gc.collect()
    children = list(descendants("self"))
    held = {
        "megabytes": megabytes("self"),
        "objects": len(gc.get_objects()),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "threads": len(os.listdir("/proc/self/task")),
        "processes": len(children),
        "their_megabytes": sum(map(megabytes, children)),
    }
    print(json.dumps(held), flush=True)


def a_hundred_calls(n):
    """Each with the status and the words that it must give. No two hundreds ask the same."""
    source = f"def price():\n    return 1\n\n\ndef version_{n}():\n    return {n}\n"
    yield "read", {"path": "shop.py"}, "ok", "shop.py"
    yield "write", {"path": "shop.py", "content": source}, "ok", "shop.py"
    yield "cc", {}, "pass", ""
    yield "sa", {"checks": ["types"]}, "pass", ""
    yield "tr", {}, "pass", "1 passed"
    yield "dep", {"action": "check"}, "pass", ""
    yield "dr", {"query": "json.loads"}, "ok", "json.loads"
    yield "cs", {"query": "def $F(): $$$B", "mode": "ast"}, "ok", f"version_{n}"
    yield "cs", {"query": f"version_({n}|x)", "mode": "regex"}, "ok", "shop.py:5"
    yield "read", {"path": f"missing_{n}.py"}, "error", f"missing_{n}.py"
    yield f"no_tool_{n}", {}, "error", "no tool"
    for m in range(18):
        yield "cs", {"query": f"version_{n}", "mode": "def"}, "ok", "shop.py:5"
        yield "cs", {"query": f"absent_{n}_{m}"}, "ok", f"absent_{n}_{m}"
        yield "read", {"path": "shop.py"}, "ok", f"return {n}"
        yield "read", {"path": "shop.py", "symbol": f"version_{n}"}, "ok", f"return {n}"
        yield "think", {"thought_process": f"{n} {m}"}, "ok", ""


async def calls(workspace):
    hundreds = int(os.environ.get("CALLS", "2500")) // 100
    async with Toolbox(workspace, approve=True) as box:
        for n in range(hundreds):
            for tool, arguments, status, words in a_hundred_calls(n):
                result = await box.call(tool, arguments)
                assert result.status == status and words in result.text, (tool, result.text)
            if (n + 1) % (hundreds // 5) == 0:
                await report()


async def runs(workspace, url):
    async with Agent("openai-chat:scripted", base_url=url, workspace=workspace) as agent:
        for _ in range(4):
            done = await asyncio.gather(*(agent.run(f"task_{n}_") for n in range(200)))
            for n, run in enumerate(done):
                assert run.outcome == "answered" and f"content_{n}_" in run.answer, run.reason
                assert set(re.findall(r"(?:task|content)_(\d+)_", run.trace.read_text())) == {
                    str(n)
                }
            del done, run
            await report()


if __name__ == "__main__":
    asyncio.run({"calls": calls, "runs": runs}[sys.argv[1]](*sys.argv[2:]))
