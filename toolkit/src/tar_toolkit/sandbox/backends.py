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

from ..storing import read_cache, write_cache
from . import bubblewrap
from .installs import SYSTEM
from .launcher import Launcher
from .limits import Limits
from .policy import Command, Policy
from .process import Finished, Process, Tree
from .settings import BackendName, SandboxSettings
from .variables import user_path

NAMES: tuple[BackendName, ...] = get_args(BackendName)
_CONFINEMENT = ("Uid", "CapEff", "NoNewPrivs", "Seccomp")


@dataclass(frozen=True)
class Backend:
    name: str
    launch: Callable[[Command], Awaitable[Tree]]

    @property
    def mounts(self) -> bool:
        """Whether it has a file tree and a loopback of its own."""
        return self.name in ("bubblewrap", "namespaces")

    async def run(
        self, argv: list[str], env: dict[str, str], policy: Policy, settings: SandboxSettings
    ) -> Finished:
        """A command of our own, apart from any workspace."""
        process = Process(2000, limits := Limits(settings))
        command = Command(argv, "/", env, policy, limits)
        await process.start(self.launch, command, piped_input=False, streamed=False)
        return await process.finish(settings.timeout_s)


@dataclass(frozen=True)
class Diagnosis:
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
        backend = Backend(name, partial(bubblewrap.launch, program))
    circumstances = _circumstances(program)
    if proofs and circumstances and read_cache(proofs / name) == circumstances:
        return backend
    if problem := await _problem(backend):
        return problem
    if proofs:
        write_cache(proofs / name, circumstances)
    return backend


def _circumstances(program: str) -> bytes:
    """Changes with a new boot, user, container, system call filter or program."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot, open("/proc/self/status") as status:
            facts = [boot.read(), *(s for s in status if s.startswith(_CONFINEMENT))]
        facts += (os.readlink(f"/proc/self/ns/{kind}") for kind in ("user", "mnt"))
        facts += (program, str(os.stat(program).st_ctime_ns))
    except OSError:
        return b""
    return hashlib.sha256(ascii(facts).encode()).digest()


async def _problem(backend: Backend) -> str | None:
    policy = Policy()
    for folder in SYSTEM:
        policy.show(folder)
    try:
        done = await backend.run(["/bin/sh", "-c", ":"], {}, policy, SandboxSettings(timeout_s=20))
    except OSError as error:
        return str(error)
    if done.returncode:
        return done.stderr.strip().removeprefix("tarloop: ") or f"exit code {done.returncode}"
    return None
