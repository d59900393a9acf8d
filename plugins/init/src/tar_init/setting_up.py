"""The steps of `tarloop init`: look, offer each change, and say what is left for the user."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from tar_toolkit.toolchains import shown
from tarloop import Settings, UsageError, interruptible, printable

from . import gates
from .edits import Edit, diff
from .hosts import HOSTS, Host
from .repository import Repository
from .survey import TRIAL_SECONDS, Survey, survey
from .workflow import VARIABLE, published_action, workflow

Outcome = Literal["written", "in place", "declined", "not asked", "refused"]
_INSTALL = """tarloop call dep '{"action": "install"}'"""


def set_up(workspace: Path, host_names: Sequence[str], yes: bool, skip_tests: bool) -> int:
    """Set a workspace up, and return the exit code.

    That is 2 if a file could not be edited, or if there were changes and nobody to ask.

    Raises:
        UsageError: A host is unknown, or the workspace is in no git repository.
    """
    if unknown := set(host_names).difference(known := [host.name for host in HOSTS]):
        raise UsageError(f"--host takes {', '.join(known)}, and not {min(unknown)!r}.")
    repository = Repository.around(workspace)
    hosts = [h for h in HOSTS if (h.name in host_names if host_names else h.is_in_use(repository))]
    _say(f"project: {workspace}")
    _say(f"agents: {', '.join(host.name for host in hosts) or 'none found; name one with --host'}")
    if not skip_tests:
        _say(f"Trying the tests, for up to {TRIAL_SECONDS} s. --skip-tests leaves that out.")
    if not (found := interruptible(survey(workspace, skip_tests))):
        _say("Interrupted. Nothing was changed.")
        return 3
    _say("\n".join(found.lines))
    outcomes = {e.path: _offer(e, repository, yes) for e in _edits(repository, hosts, found)}
    if "not asked" in outcomes.values():
        _say("\nNothing was changed, as there is no terminal to ask at. Pass --yes.")
    elif steps := list(_next_steps(repository, hosts, found, outcomes)):
        _say("\nLeft for you:\n" + "\n".join(f"- {step}" for step in steps))
    return 2 if {"not asked", "refused"}.intersection(outcomes.values()) else 0


def _edits(repository: Repository, hosts: list[Host], found: Survey) -> Iterator[Edit]:
    yield gates.settings(repository)
    for host in hosts:
        yield from host.edits(repository, ["mcp", "--tools", ",".join(found.tools)])
    if found.tests_can_run:
        yield gates.commit_gate(repository)
    if repository.may_be_on_github():
        yield workflow(repository)


def _offer(edit: Edit, repository: Repository, yes: bool) -> Outcome:
    name = shown(edit.path, repository.workspace)
    try:
        if not repository.holds(edit.path):
            raise ValueError(f"it lies outside the repository, in {edit.path.resolve().parent}")
        old = edit.read()
        if (new := edit.changed(old)) == old:
            if old:
                _say(f"{name}: already set up")
            return "in place"
        _say(f"\n{name}{' (new)' * (not old)}: {edit.purpose}\n{diff(old, new)}")
        if not yes and not sys.stdin.isatty():
            return "not asked"
        if not yes and input("Write it? [Y/n] ").strip().lower() not in ("", "y", "yes"):
            return "declined"
        edit.write(old, new)
    except (OSError, ValueError, RecursionError) as error:
        _say(f"\n{name} was left as it is: {error}")
        return "refused"
    return "written"


def _next_steps(
    repository: Repository, hosts: list[Host], found: Survey, outcomes: dict[Path, Outcome]
) -> Iterator[str]:
    written = [path for path, outcome in outcomes.items() if outcome == "written"]
    if found.grants:
        table = f"[projects.{json.dumps(str(repository.workspace), ensure_ascii=False)}.sandbox]"
        lines = "".join(f"\n    {line}" for line in (table, *found.grants))
        yield (
            "The tests need more than the sandbox gives. If the project's code may have that, add "
            f"this to {Settings.user_file()}:{lines}"
        )
    if not found.tests_can_run:
        yield (
            "Get the tests to run, and then run `tarloop init` again. Until then there is no "
            "pre-commit hook on offer, since it would refuse your commits."
        )
    if found.tests_fail:
        yield (
            "Some tests fail already. The gates let those pass, so they guard nothing. If packages "
            f"are missing, this installs them: {_INSTALL}"
        )
    program = shutil.which("tarloop")
    if not program or Path(program).is_relative_to(repository.top):
        folder = Path(sys.argv[0]).absolute().parent
        yield f"Put `tarloop` on the PATH that agents and git have. It is in {folder}."
    if shared := [
        p for p in written if repository.git_folder not in p.parents and not repository.ignores(p)
    ]:
        names = " ".join(os.path.relpath(path) for path in shared)
        yield f"Commit the changes, so that other people and new worktrees have them: {names}"
    if repository.top / ".pre-commit-config.yaml" in written:
        yield "Run `pre-commit install`, if you have not."
    if workflow(repository).path in written and not published_action():
        yield f"On GitHub, set the repository's Actions variable {VARIABLE} to tarloop's git URL."
    yield from (host.advice for host in hosts)


def _say(text: str) -> None:
    print(printable(text), flush=True)
