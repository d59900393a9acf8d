"""Which back end works on this machine."""

import hashlib
import os
import shutil
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from tarloop import CannotCheck

from ..files.storing import read_cache, write_cache
from .installs import SYSTEM
from .launcher import Launcher
from .limits import Limits
from .policy import Command, Policy
from .process import Finished, Process, Tree
from .settings import BackendName, SandboxSettings
from .variables import user_path

NAMES: tuple[BackendName, ...] = get_args(BackendName)
_CONFINEMENT = ("Uid", "CapEff", "NoNewPrivs", "Seccomp")
Adapt = Callable[[Command, Process], Awaitable[Command]]


@dataclass(frozen=True)
class Backend:
    name: str
    launch: Callable[[Command], Awaitable[Tree]]

    @property
    def mounts(self) -> bool:
        """Whether it has a file tree and a loopback of its own."""
        return self.name in ("bubblewrap", "namespaces")

    async def run(
        self,
        argv: list[str],
        env: dict[str, str],
        policy: Policy,
        settings: SandboxSettings,
        adapt: Adapt | None = None,
    ) -> Finished:
        """A command of our own, apart from any workspace."""
        process = Process(2000, limits := Limits(settings))
        command = Command(argv, "/", env, policy, limits)
        if adapt:
            command = await adapt(command, process)
        await process.start(self.launch, command, piped_input=False, streamed=False)
        return await process.finish(settings.timeout_s)


@dataclass(frozen=True)
class Diagnosis:
    """Whether one back end of the sandbox works on this machine."""

    name: BackendName
    problem: str | None
    """None if it works."""


def unconfined(launcher: Launcher) -> Backend:
    return Backend("none", partial(launcher.launch, "none"))


async def choose(
    wanted: BackendName | None, launcher: Launcher, workspace: Path, proofs: Path
) -> Backend:
    """`proofs` is a folder that records which have worked, to spare later calls the trial."""
    problems = []
    launcher.start()  # It gets ready while the workspace is scanned.
    for name in [wanted] if wanted else NAMES:
        found = await _attempt(name, launcher, workspace, proofs)
        if isinstance(found, Backend):
            return found
        problems.append(f"{name}: {found}")
    raise CannotCheck(
        f"No sandbox works here, so project code is not run ({'; '.join(problems)}). "
        "The user can pass --no-sandbox to run it with their own rights."
    )


async def diagnose(workspace: Path | None = None) -> list[Diagnosis]:
    """Try each back end, in the order of preference."""
    launcher = Launcher()
    try:
        found = {name: await _attempt(name, launcher, workspace or Path.cwd()) for name in NAMES}
    finally:
        launcher.close()
    return [Diagnosis(name, it if isinstance(it, str) else None) for name, it in found.items()]


async def _attempt(
    name: BackendName, launcher: Launcher, workspace: Path, proofs: Path | None = None
) -> Backend | str:
    if sys.platform != "linux":
        return "it needs Linux"
    backend, program = Backend(name, partial(launcher.launch, name)), sys.executable
    if name == "bubblewrap":
        if not (program := shutil.which("bwrap", path=os.pathsep.join(user_path(workspace))) or ""):
            return "bwrap is not on PATH"
        backend = Backend(name, partial(launcher.launch, name, bwrap=program))
    facts = circumstances(program)
    if proofs and facts and read_cache(proofs / name) == facts:
        return backend
    if problem := await problem_with(backend):
        return problem
    if proofs:
        write_cache(proofs / name, facts)
    return backend


def circumstances(program: str | None) -> bytes:
    """A digest that changes with a new boot, user, container or system call filter.

    It also covers `program` or, given None, the machine's mounts. It is empty if it is not known.
    """
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot, open("/proc/self/status") as status:
            facts: list[object] = [boot.read(), *(s for s in status if s.startswith(_CONFINEMENT))]
        facts += (os.readlink(f"/proc/self/ns/{kind}") for kind in ("user", "mnt"))
        if program:
            facts += (program, os.stat(program).st_ctime_ns)
        else:
            facts.append(Path("/proc/self/mountinfo").read_bytes())
    except OSError:
        return b""
    return hashlib.sha256(ascii(facts).encode()).digest()


async def problem_with(
    backend: Backend, workspace: Path | None = None, adapt: Adapt | None = None
) -> str | None:
    """Why an empty command fails, if it does. `adapt` puts it on a layer over `workspace`."""
    policy = Policy()
    for folder in SYSTEM:
        policy.show(folder)
    if workspace:
        policy.set(str(workspace), "write")
    settings = SandboxSettings(timeout_s=20)
    try:
        done = await backend.run(["/bin/sh", "-c", ":"], {}, policy, settings, adapt)
    except OSError as error:
        return str(error)
    if done.returncode:
        return done.stderr.strip().removeprefix("tarloop: ") or f"exit code {done.returncode}"
    return None
