"""Tests run on what is installed, so they say nothing of another version that a change asks for."""

import re

from tar_toolkit.text import some

from .bench import Bench
from .checks.reports import Outcome
from .judgement import Finding

_NAME = re.compile(r"[\w@][\w./-]*")
_VERSION = re.compile(r"""[=<>~^]\s*\d|:\s*"\d|=\s*["'][\d^~]""")


async def judge_dependencies(bench: Bench) -> Outcome:
    change, named, found = bench.change, set[str](), Outcome()
    for path in filter(bench.packs.is_manifest, change.paths):
        added = set(change.new(path).split("\n")) - set(change.old(path).split("\n"))
        lines = (line for line in added if _VERSION.search(line))
        named.update(_plain(name) for line in lines for name in _NAME.findall(line))
    if not any(name[0].isalpha() or name[0] == "@" for name in named - {"version"}):
        return found
    async with bench.open(None if change.is_in_place else change.final) as ctx:
        result = await ctx.call("dep", {"action": "check"})
    if "projects" not in result.data:
        found.left_out.append(("not checked", "dependencies"))
    unmet = [
        finding
        for project in result.data.get("projects", ())
        for finding in project["findings"]
        if finding["kind"] != "missing" and _plain(finding["package"]) in named
    ]
    if unmet:
        packages = some(list(dict.fromkeys(finding["package"] for finding in unmet)), 3)
        text = f"What is installed or locked does not fit the change: {packages}."
        found.doubts.append(Finding(text, [one["text"] for one in unmet], kind="not-run"))
    return found


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
