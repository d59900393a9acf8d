"""How often `tr` agrees with projects' own test commands.

    python benchmarks/agreement.py projects.json [--with-settings] [NAME ...]

The file is a list of projects that are set up and whose own command has been run:

    {"name": "shop", "path": "/src/shop", "language": "python", "command": "make test",
     "exit_code": 0, "passed": 12, "failed": 0, "skipped": 1, "settings": "command = 'make test'"}

A count may be null, and so may the exit code of a command that has not been run. `settings` is an
optional line for the table `[tr]`. It is used only under --with-settings, and as the user's
settings, so that no project is changed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tar_toolkit.runners import TestReport

_COUNTED = {"passed": ("passed", "flaky"), "failed": ("failed", "error"), "skipped": ("skipped",)}


@dataclass(frozen=True)
class Truth:
    """What a project's own command gave."""

    name: str
    path: str
    language: str
    command: str
    exit_code: int | None
    passed: int | None = None
    failed: int | None = None
    skipped: int | None = None
    settings: str | None = None


@dataclass(frozen=True)
class Agreement:
    status: bool | None
    """None if the command's exit code is not known."""
    counts: bool | None
    """None if either side has no counts."""
    detail: str


def call_tr(truth: Truth, with_settings: bool, timeout_s: float) -> dict[str, Any]:
    """The result of `tarloop call tr` in a project, with no history and no other settings."""
    with tempfile.TemporaryDirectory() as folder:
        line = truth.settings if with_settings and truth.settings else ""
        settings = Path(folder, "config.toml")
        settings.write_text(f"state_dir = {json.dumps(f'{folder}/state')}\n[tr]\n{line}\n")
        program = Path(sys.executable).with_name("tarloop")
        done = subprocess.run(
            [program, "call", "tr", json.dumps({"timeout_s": timeout_s}), "--json"],
            cwd=truth.path,
            env={**os.environ, "TARLOOP_CONFIG": str(settings)},
            capture_output=True,
            text=True,
            check=False,
        )
    try:
        return dict(json.loads(done.stdout))
    except ValueError:
        return {"status": "error", "text": done.stderr, "data": {}}


def compare(truth: Truth, result: dict[str, Any]) -> Agreement:
    """`unknown` agrees with no exit code."""
    wanted = "fail" if truth.exit_code else "pass"
    status = None if truth.exit_code is None else result["status"] == wanted
    report = TestReport.from_data(result["data"])
    if not report or report.exit_code_only:
        return Agreement(status, None, "no counts")
    counts = report.counts.items()
    ours = {key: sum(n for kind, n in counts if kind in kinds) for key, kinds in _COUNTED.items()}
    theirs = {key: n for key in _COUNTED if (n := getattr(truth, key)) is not None}
    same = all(ours[key] == n for key, n in theirs.items()) if theirs else None
    detail = ", ".join(f"{n}/{theirs.get(key, '?')} {key}" for key, n in ours.items())
    return Agreement(status, same, detail)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare tr with projects' own test commands.")
    parser.add_argument("projects", type=Path, help="the JSON list")
    parser.add_argument("names", nargs="*", help="run only these")
    parser.add_argument("--with-settings", action="store_true", help="use each one's line")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each project")
    options = parser.parse_intermixed_args()
    keys = {field.name for field in fields(Truth)}
    rows = json.loads(options.projects.read_text())
    truths = [Truth(**{key: row[key] for key in keys & row.keys()}) for row in rows]
    found = []
    for truth in truths:
        if options.names and truth.name not in options.names:
            continue
        started = time.monotonic()
        result = call_tr(truth, options.with_settings, options.timeout)
        found.append(agreement := compare(truth, result))
        word = {True: "agrees", False: "DIFFERS", None: "not compared"}[agreement.status]
        print(
            f"{truth.name} ({truth.language}): {word}. tr: {result['status']};"
            f" `{truth.command}`: exit {truth.exit_code}; {agreement.detail};"
            f" {time.monotonic() - started:.0f} s",
            flush=True,
        )
        if not agreement.status or agreement.counts is False:
            print("\n".join(f"    {line}" for line in result["text"].splitlines()), flush=True)
    for label, answers in (
        ("Status", [one.status for one in found]),
        ("Counts, where both sides have them", [one.counts for one in found]),
    ):
        print(f"{label}: {answers.count(True)} of {len(answers) - answers.count(None)} agree")


if __name__ == "__main__":
    main()
