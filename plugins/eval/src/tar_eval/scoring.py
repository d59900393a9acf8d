"""Scoring by the hidden tests, in a workspace that the model has never touched."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tarloop import Result, Settings, Toolbox, clip

from .bundles import Bundle
from .protection import allowed, is_protected
from .trees import Changes, Tree, overlay
from .workspaces import Site, prepared
from .writing import require_room

_PASSED = ("passed", "flaky")
_CODE = (".py", ".go", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_GRACE_S = 60


@dataclass(frozen=True)
class Tested:
    status: Literal["pass", "fail", "timeout", "unknown"]
    reason: str
    dropped: tuple[str, ...] = ()
    """The changed tests and settings, which did not count."""
    passed: Counter[str] = field(default_factory=Counter)
    """Where the task names no tests: how many passed in each file that no answer can change."""


def tested_tree(bundle: Bundle, changes: Changes) -> Tree:
    """The codebase, plus the changes that count, plus the hidden files."""
    return overlay(overlay(bundle.codebase, allowed(bundle, changes)), bundle.hidden)


async def run_tests(site: Site, select: Sequence[str], timeout_s: float) -> Result:
    """The user's limit on a model's calls does not apply."""
    settings = site.settings.override(tool_timeout_s=timeout_s + _GRACE_S)
    box = Toolbox(site.root, tools=["tr"], settings=settings, one_shot=True)
    arguments = {"select": list(select)} if select else {}
    return await box.call("tr", arguments | {"timeout_s": timeout_s})


def outcomes_of(result: Result) -> dict[str, str]:
    return {test["id"]: test["outcome"] for test in result.data.get("tests", ())}


async def score(bundle: Bundle, changes: Changes, settings: Settings) -> Tested:
    """Only a test that ran and passed counts: one that is skipped or missing does not."""
    rules = bundle.task.verification
    assert rules
    async with prepared(bundle.task, tested_tree(bundle, changes), settings) as site:
        result = await run_tests(site, rules.select, rules.timeout_s)
        if result.status != "pass":
            require_room(site.root)
    dropped = tuple(sorted(changes.keys() - allowed(bundle, changes).keys()))
    outcomes, named = outcomes_of(result), rules.must_pass
    lacking = [id for id in named or outcomes if outcomes.get(id) not in _PASSED]
    if named and not lacking:
        return Tested("pass", f"{len(named)} hidden tests pass.", dropped)
    if result.status != "pass":
        reason = clip(result.text, 600)
        if any(project["timed_out"] for project in result.data.get("projects", ())):
            return Tested("timeout", reason, dropped)
        return Tested("fail" if result.status == "fail" else "unknown", reason, dropped)
    if lacking:
        return Tested("fail", f"{lacking[0]} is {outcomes.get(lacking[0], 'missing')}.", dropped)
    files = [test["file"] for test in result.data["tests"]]
    code = sorted(path for path, file in bundle.hidden.items() if file and path.endswith(_CODE))
    if code and set(code).isdisjoint(files):
        reason = f"No test ran from a hidden file, such as {code[0]}. Set select or must_pass."
        return Tested("unknown", reason, dropped)
    fixed = (
        f for f in files if f in bundle.hidden or (is_protected(f) and f not in rules.editable)
    )
    return Tested("pass", f"{len(outcomes)} hidden tests pass.", dropped, Counter(fixed))
