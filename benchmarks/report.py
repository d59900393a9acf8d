"""Runs the benchmarks, or those named, and prints their methods and tables as one document."""

import ast
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).parent
TITLES = {
    "loop": "The loop",
    "checks": "cc and sa",
    "tr": "tr",
    "records": "The record of what tests depend on",
    "cs": "cs",
    "dr": "dr",
    "dep": "dep",
    "verify": "verify",
    "mcp_server": "MCP",
    "eval_scale": "Evaluation at scale",
    "wide": "Every tool and subcommand",
}


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text()
    processor = [*re.findall(r"model name\s*: (.+)", about), platform.machine()][0]
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores of {processor} with {gigabytes:.0f} GB, "
        f"on {platform.system()} with Python {platform.python_version()}."
    )


def section(name: str) -> bool:
    """Prints it, and says whether the script succeeded."""
    script = FOLDER / f"{name}.py"
    method = ast.get_docstring(ast.parse(script.read_bytes()))
    print(f"\n## {TITLES[name]}\n\n`benchmarks/{script.name}`: {method}\n", flush=True)
    start = time.monotonic()
    done = subprocess.run(
        [sys.executable, script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    )
    print(done.stdout.strip(), flush=True)
    if done.returncode:
        print(f"\n**This benchmark failed, with exit code {done.returncode}.**", flush=True)
    print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    return not done.returncode


def main(names: list[str]) -> str | None:
    if unknown := [name for name in names if name not in TITLES]:
        return f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(TITLES)}."
    print(f"# Benchmarks\n\n{machine()}")
    failed = [name for name in names or TITLES if not section(name)]
    return f"Failed: {', '.join(failed)}." if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
