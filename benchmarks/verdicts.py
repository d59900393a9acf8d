"""Whether `tarloop verify` tells merged commits from wrong changes that their suites miss.

    python benchmarks/verdicts.py FOLDER [NAME ...] --results FILE [--only commits|wrong]

FOLDER is as checkouts.py describes. Each commit is judged against its parent, and each wrong patch
against `head`, with `--allow untested` and no other setting. Each verdict is a line in FILE, and
those already there are not made again. The table is of the whole file.
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from checkouts import Checkout, read_checkouts

_COLUMNS = (
    *("Project", "Language", "Commits", "Verified", "Only untested", "Tests changed"),
    *("Other doubts", "Failed", "Wrong changes", "Verified"),
)


def cases(checkout: Checkout) -> Iterator[tuple[str, str, str, Path | None]]:
    """Yield each as its group, its name, the commit to check out, and a patch to apply."""
    for commit in reversed(checkout.commits):
        yield "commits", commit, commit, None
    for patch in checkout.wrong:
        yield "wrong", patch.name, checkout.head, patch


def column_of(row: dict[str, Any]) -> str:
    """Return where a merged commit counts."""
    kinds = {finding["kind"] for finding in row["found"]["findings"]}
    if row["found"]["outcome"] != "unverified":
        return str(row["found"]["outcome"])
    if row["exit"] == 0:
        return "untested"
    return "tests-changed" if kinds <= {"untested", "tests-changed"} else "other"


def table(rows: list[dict[str, Any]]) -> str:
    """Return a Markdown table with a row for each project, and one for all."""
    lines = [_COLUMNS, ("---",) * len(_COLUMNS)]
    projects = sorted({(row["language"], row["project"]) for row in rows})
    for language, name in [*projects, ("", "All")]:
        own = [row for row in rows if name in (row["project"], "All")]
        merged = Counter(column_of(row) for row in own if row["group"] == "commits")
        wrong = [row["found"]["outcome"] for row in own if row["group"] == "wrong"]
        columns = ("verified", "untested", "tests-changed", "other", "failed")
        numbers = (merged.total(), *(merged[one] for one in columns))
        numbers += (len(wrong), wrong.count("verified"))
        lines.append((name, language, *map(str, numbers)))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--only", choices=("commits", "wrong"))
    options = parser.parse_args()

    def rows() -> list[dict[str, Any]]:
        return list(map(json.loads, options.results.read_text().splitlines()))

    options.results.touch()
    done = {(row["project"], row["case"]) for row in rows()}
    for checkout in read_checkouts(options.folder, options.names):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            for group, case, commit, patch in cases(checkout):
                if (checkout.name, case) in done or options.only not in (None, group):
                    continue
                with checkout.at(commit, patch):
                    base = ("--base", commit if patch else f"{commit}^")
                    code, found, seconds = checkout.verify(Path(home), *base, "--allow", "untested")
                row = {"project": checkout.name, "language": checkout.language, "group": group}
                result = {"case": case, "exit": code, "seconds": seconds, "found": found}
                with options.results.open("a") as file:
                    print(json.dumps(row | result), file=file)
    print(table(rows()))


if __name__ == "__main__":
    main()
