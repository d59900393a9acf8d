"""Starts the go command for a job, and through it each package's test program."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tar_toolkit.runners import Exit, Job
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.workspace import Workspace

from ..toolchain import Go
from ..toolchain.cache import IN_ORIGIN, origin_of
from .selection import Selection, name_filter

NO_CACHE = "-count=1"
"""Turns off the cache of results, which knows nothing of the programs that a test runs."""

# The output goes to a file, since it holds all that the tests print and may be of any size.
_START = f"""out=$1 origin=$2 work=$3; shift 3
{IN_ORIGIN}pwd -P > "$out.folder"
"""
_TO_THE_END = 'exec "$@" > "$out"'
# `-failfast` lets the packages that have started go on. They end with this shell.
_TO_A_FAILURE = """failed='^{"Time":"[^"]*","Action":"fail","Package":"[^"]*","Elapsed"'
{ GOTMPDIR=${out%/*} "$@"; echo $? > "$out.code"; } |
{ sed "/$failed/q" > "$out"; tail -n 1 "$out" | grep -q "$failed" && : > "$out.cut" && kill $$; }
exit "$(cat "$out.code")"
"""
# For `go test -exec`. It gives each package's program the flags that are for it alone.
_LAUNCHER = """mode=$1; shift; unset GOTMPDIR
IFS= read -r root < "${0%/*}/stdout.folder"
here=$(pwd -P); own=${0%/*}/packages${here#"$root"}/@
if [ -f "$own/run" ]; then IFS= read -r names < "$own/run"; set -- "$@" "-test.run=$names"; fi
if [ "$mode" != plain ] && mkdir -p "$own/counters"; then
    set -- "$@" "-test.testlogfile=$own/log"
    if [ "$mode" = cover ]; then
        export GOCOVERDIR="$own/counters"
        set -- "$@" "-test.gocoverdir=$GOCOVERDIR" "-test.coverprofile=$own/profile"
    fi
fi
exec "$@"
"""


@dataclass
class GoCommand:
    """A go command that has ended."""

    step: Job
    ending: Exit

    def stdout(self) -> Iterator[bytes]:
        return self.step.lines("stdout")

    @property
    def was_cut(self) -> bool:
        """Whether it was ended at its first failure."""
        return os.path.lexists(self.step.folder / "stdout.cut")

    @cached_property
    def ran_in(self) -> str:
        """The module's folder as the command saw it. It may be a copy."""
        return os.fsdecode(b"".join(self.step.lines("stdout.folder"))).removesuffix("\n")

    @cached_property
    def _roots(self) -> tuple[str, ...]:
        depth = len(Path(self.step.suite.name).parts)
        seen = os.path.normpath(self.ran_in + "/.." * depth)
        return seen, str(self.step.ctx.workspace), str(self.step.ctx.service(Workspace).origin)

    def relative(self, path: str) -> str | None:
        """The place in the workspace of an absolute path that the command gave, if it has one."""
        inside = (path[len(r) + 1 :] or "." for r in self._roots if f"{path}/".startswith(f"{r}/"))
        return next(inside, None)

    def left_by(self, folder: str, name: str) -> str:
        """For `step.lines`: the name of a file that the test program of a package wrote."""
        return f"packages/{os.path.relpath(folder, self.step.suite.name)}/@/{name}"


class GoCommands:
    """The go commands of one job."""

    def __init__(self, job: Job, go: Go) -> None:
        self.job, self.go, self.selection = job, go, Selection(job)

    def has_flag(self, pattern: str) -> bool:
        """Whether the user's GOFLAGS turns on a flag whose name matches."""
        flag = rf"""(^|\s)["']?--?({pattern})(?!=false)(=|\s|$)"""
        return bool(re.search(flag, self.go.env["GOFLAGS"]))

    @cached_property
    def can_launch(self) -> bool:
        """False if the user has Go start test programs through another, such as an emulator."""
        sandbox = self.job.ctx.service(Sandbox)
        is_cross = not {"GOOS", "GOARCH"}.isdisjoint(sandbox.variables())
        emulators = (found for folder in sandbox.path for found in Path(folder).glob("go_*_exec"))
        return not (self.has_flag("exec") or (is_cross and any(emulators)))

    async def run(self, arguments: Sequence[str]) -> GoCommand:
        """Run go with these arguments."""
        return await self._run(self.job.step(), _TO_THE_END, arguments)

    async def test(self, packages: Sequence[str], covered: Sequence[str] = ()) -> GoCommand:
        """Run the selected tests of these packages, with counters in those that are `covered`."""
        job, step, selection = self.job, self.job.step(), self.selection
        flags = ["-json", NO_CACHE, "-timeout=0"]
        flags += ["-vet=off"] if job.replaced else []
        flags += ["-failfast"] if job.fail_fast else []
        flags += [f"-coverpkg={','.join(covered)}"] if covered else []
        if self.can_launch:
            (step.folder / "launch").write_text(_LAUNCHER)
            mode = "cover" if covered else "log" if job.watch else "plain"
            flags.append(f'-exec=/bin/sh "{step.folder}/launch" {mode}')
            for folder, names in selection.names.items():
                (own := step.folder / "packages" / folder / "@").mkdir(parents=True)
                (own / "run").write_text(f"{name_filter(names)}\n", encoding="utf-8")
        elif not selection.trees:
            flags.append(f"-run={name_filter(set().union(*selection.names.values()))}")
        script = _TO_A_FAILURE if job.fail_fast and self.can_launch else _TO_THE_END
        done = await self._run(step, script, ["test", *flags, *packages])
        if done.was_cut:
            done.ending = replace(done.ending, exit_code=1)
        return done

    async def _run(self, step: Job, script: str, arguments: Sequence[str]) -> GoCommand:
        places = (step.folder / "stdout", *origin_of(step.ctx, self.go), self.go.executable)
        argv = ["/bin/sh", "-c", _START + script, "sh", *map(str, places), *arguments]
        return GoCommand(step, await step.run(argv, self.go))
