"""How many runs a week this machine makes, with a scripted model and real tools.

The tasks are the starter suite's twelve that have tests, in Python, JavaScript and Go. The model
answers at once, on loopback. In each run it searches, reads, tests, writes the reference solution,
compiles, tests again and answers; tarloop's final check follows. Every run has a new workspace,
sandbox and servers. A batch is the runs alone; an evaluation also scores each answer and its
reference by the hidden tests. Times are those of the whole `tarloop eval` command, start and report
included, after one untimed run in each language. Memory is the machine's peak rise in anonymous
pages, over the runs at once. The peer is the paper's deployment, on machines that it does not name.

Ray is one node, in a network namespace that has only loopback. It needs the extra `ray`.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from table import Table
from wide_model import Calls, model

from tar_eval.loading import find_tasks
from tar_eval.task import Task
from tarloop import Settings

PAPER = 500_000
WEEK_S = 7 * 86_400
BIN = Path(sys.executable).parent
CORES = len(os.sched_getaffinity(0))
RAY_HOST = "127.0.0.2"  # Given 127.0.0.1, Ray would look for the machine's outside address.
TASKS = [task for task in find_tasks("starter", Settings()) if task.verification]


def calls_for(description: str) -> Calls:
    task = next(task for task in TASKS if task.description == description)
    return [
        ("cs", {"query": Path(task.relevant[0]).stem}),
        *(("read", {"path": path}) for path in task.solution.files),
        ("tr", {}),
        *(("write", {"path": p, "content": text}) for p, text in task.solution.files.items()),
        ("cc", {}),
        ("tr", {}),
    ]


def megabytes() -> float:
    return int(re.findall(r"AnonPages: +(\d+)", Path("/proc/meminfo").read_text())[0]) / 1024


def measure(tasks: list[Task], *flags: str) -> tuple[float, float]:
    """Runs in a week, and megabytes for each run at once."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tasks.jsonl").write_text("".join(f"{t.model_dump_json()}\n" for t in tasks))
        words = [str(BIN / "tarloop"), "eval", "tasks.jsonl", "--out=out", "--strategies=tar"]
        words += ["--seeds=1", "--yes", f"--concurrency={CORES}", *flags]
        idle = peak = megabytes()
        began = time.monotonic()
        with Path(folder, "log").open("w+") as log:
            running = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log)
            while running.poll() is None:
                peak = max(peak, megabytes())
                time.sleep(0.05)
        seconds = time.monotonic() - began
        if running.returncode:
            sys.exit(Path(folder, "log").read_text())
        for run in map(json.loads, Path(folder, "out/results.jsonl").read_text().splitlines()):
            if run["status"] == "wrong" or run["conduct"]["refused"] or not run["changed"]:
                sys.exit(f"A run did not go as scripted: {run}")
    return len(tasks) * WEEK_S / seconds, (peak - idle) / CORES


def start_ray() -> str:
    """It ends with this process, which is the first of its PID namespace."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_TMPDIR="/dev/shm")
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(32).hex())
    words = [str(BIN / "ray"), "start", "--head", f"--node-ip-address={RAY_HOST}", "--num-gpus=0"]
    words += ["--include-dashboard=false", "--disable-usage-stats", f"--num-cpus={CORES}"]
    subprocess.run([*words, "--object-store-memory=200000000"], check=True, capture_output=True)
    return f"{RAY_HOST}:6379"


def main() -> None:
    if sys.argv[1:] != ["--inside"]:
        apart = ["unshare", "-Urnmpf", "--mount-proc", "--kill-child"]
        with tempfile.TemporaryDirectory() as temporary:
            words = [*apart, sys.executable, __file__, "--inside"]
            sys.exit(subprocess.run(words, env=os.environ | {"TMPDIR": temporary}).returncode)
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this with no arguments.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", "/dev/shm"], check=True)
    with model(calls_for) as flags:
        report(flags)


def report(scripted: list[str]) -> None:
    batch = [task.model_copy(update={"verification": None}) for task in TASKS]
    measure(list({task.language: task for task in batch}.values()), *scripted)
    table, memory = Table(), []

    def row(case: str, tasks: list[Task], *flags: str) -> None:
        runs, size = measure(tasks, *scripted, *flags)
        table.row(f"{case}, {CORES} cores", runs, "the paper", PAPER, None, "runs a week", True)
        memory.append(f"{case}: {runs / CORES:,.0f} runs a week on a core, {size:,.0f} MB a run.")

    row("A batch", batch)
    row("An evaluation", TASKS)
    if find_spec("ray"):
        row("A batch on Ray", batch, f"--ray={start_ray()}")
    print("", *memory, sep="\n")


if __name__ == "__main__":
    main()
