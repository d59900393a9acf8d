"""What tests depend on besides the visible files: their environment, and the ignored files."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress

from tarloop import CannotCheck, Context

from ...languages import installed
from ...projects import Project
from ...sandbox import Sandbox
from ...toolchains import Projects, Toolchain, Toolchains
from ...workspace import Workspace
from .record import KnownSuite

MAX_IGNORED = 10_000


def ignored_stamps(ctx: Context) -> dict[str, str] | None:
    """A stamp for each ignored or secret file. None if there are too many. This blocks.

    Environments are left out, as each has a fingerprint of its own.
    """
    workspace = ctx.service(Workspace)
    environments = set(ctx.service(Projects).environments())
    # No test depends on what these hold, and the user's own tools change it all the time.
    caches = {".git", *(n for p in installed() for n in (*p.cache_folders, *p.bytecode_folders))}
    secrets = map(workspace.relative, workspace.secret_paths())
    waiting = sorted({*workspace.scan().ignored, *secrets})
    stamps: dict[str, str] = {}
    while waiting:
        if len(stamps) + len(waiting) > MAX_IGNORED:
            return None
        path = waiting.pop()
        if path in environments or os.path.basename(path) in caches:
            continue
        full = workspace.root / path
        try:
            if full.is_dir() and not full.is_symlink():
                waiting += (f"{path}/{name}" for name in os.listdir(full))
            else:
                status = full.stat()
                stamps[path] = f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
        except OSError:
            continue
    return stamps


async def environment_of(ctx: Context, suites: Iterable[KnownSuite]) -> str:
    """Changes when a package is installed, or what the sandbox grants or passes on changes."""
    toolchains, sandbox = ctx.service(Toolchains), ctx.service(Sandbox)
    # An agent's hooks and its user's shell differ in their PATH, and the toolchain has its own.
    variables = sorted(item for item in sandbox.variables().items() if item[0] != "PATH")
    commands = (ctx.settings.model_extra or {}).get("tr")
    marks = [repr(variables), repr(sandbox.settings.model_dump()), repr(commands)]
    for suite in suites:
        root = ctx.workspace / suite.name
        try:
            finding = suite.language and toolchains.find(Project(suite.language, root, suite.name))
            marks.append(_fingerprint(await (finding or toolchains.for_shell(root))))
        except CannotCheck:
            marks.append("")
    return hashlib.sha256(ascii(marks).encode()).hexdigest()


def _fingerprint(toolchain: Toolchain) -> str:
    """Installers link one file into many environments, and each link moves its change time."""
    stamps = []
    for path in toolchain.watched():
        with suppress(OSError):
            status = os.stat(path)
            changed = status.st_ctime_ns if status.st_nlink == 1 else 0
            stamps.append((str(path), status.st_ino, status.st_mtime_ns, changed, status.st_size))
    return repr((toolchain.description, toolchain.env, stamps))
