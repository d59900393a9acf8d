"""Starts a workspace's build cache with what the user's own cache has for that project.

A dry run of `go test`, which builds and runs nothing, sees the user's cache read-only and prints
the key of each step. Only those entries are copied. A key is a hash of a step's sources, so none
names code that the sandbox hides. Project code never sees the user's cache, and nothing that it
writes goes back there or to another workspace.
"""

import asyncio
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path

import platformdirs

from tar_toolkit.files import small_text
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, in_thread

from . import Go, setting

IN_ORIGIN = 'if [ . -ef "$origin" ]; then cd "$origin"; GOWORK=$work; fi\n'
"""Go's cache knows a package by its folder. So where a view is also mounted over the workspace,
this line of shell goes there. `origin_of` gives its two variables."""

_DRY_RUN = f"""origin=$1 work=$2 go=$3
{IN_ORIGIN}{{ "$go" test -n -count=1 ./...; "$go" build -n runtime/coverage; }} 2>&1 |
LC_ALL=C grep -E '^HASH( subkey|.(build|vet) [^ ]*: ([^"]|"(CC=|import )))'
"""
_STEP = re.compile(r'HASH\[(?:build|vet) (\S+)\]: (?:([0-9a-f]{64})$|"import (\S+)|"CC=)')
_SUBKEY = re.compile(r"HASH subkey ([0-9a-f]{64}) .* = ([0-9a-f]{64})$")
_STANDARD_WITH_C = re.compile(r"net|os/user|plugin|runtime/.*")
_ENTRY = re.compile(r"v1 [0-9a-f]{64} ([0-9a-f]{64}) ")
_MAX_SECONDS = 60


def origin_of(ctx: Context, go: Go) -> tuple[str, str]:
    """The module's folder and its GOWORK in the real workspace."""
    workspace = ctx.service(Workspace)
    work = workspace.origin / go.work.relative_to(workspace.root) if go.work else "off"
    return str(workspace.origin / go.root.relative_to(workspace.root)), str(work)


class BuildCache:
    """A service that fills the workspace's build cache, once for each module and toolchain."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._sandbox = ctx, ctx.service(Sandbox)
        self._filling = asyncio.Lock()

    async def warm(self, go: Go, timeout_s: float = _MAX_SECONDS) -> None:
        """Copy what the module's tests need. What cannot be copied is compiled as usual."""
        users = Path(setting("GOCACHE") or platformdirs.user_cache_path("go-build"))
        origin, flags = origin_of(self._ctx, go), go.env["GOFLAGS"]
        if not (users.is_absolute() and users.is_dir()) or self._may_start_project_code(go):
            return
        inputs = repr((go.version, origin, flags, small_text(go.root / "go.sum")))
        mark = f"warmed-{sha256(inputs.encode()).hexdigest()[:16]}"
        async with self._filling:
            if not os.path.lexists(Path(go.env["GOCACHE"], mark)):
                with suppress(CannotCheck, OSError):
                    keys = await self._keys(go, users, min(timeout_s, _MAX_SECONDS))
                    await in_thread(lambda: _copy(keys, users, Path(go.env["GOCACHE"]), mark))

    def _may_start_project_code(self, go: Go) -> bool:
        """Even a dry run asks each tool for its version, and a tool may be the project's."""
        env, origin = self._sandbox.variables() | go.env, self._ctx.service(Workspace).origin
        tools = " ".join(env.get(name, "") for name in ("GOROOT", "CC", "CXX", "FC")).split()
        paths = (origin / tool for tool in (*tools, str(go.executable)) if "/" in tool)
        return "-toolexec" in env["GOFLAGS"] or any(
            origin in path.parents or origin in path.resolve().parents for path in paths
        )

    async def _keys(self, go: Go, users: Path, timeout_s: float) -> list[str]:
        # Project code can write to the sandbox's HOME, so go takes no settings from there.
        env = {**go.env, "GOENV": "off", "GOCACHE": str(users), "GODEBUG": "gocachehash=1"}
        done = await self._sandbox.run(
            ["/bin/sh", "-c", _DRY_RUN, "sh", *origin_of(self._ctx, go), go.executable],
            cwd=go.root,
            env=env,
            read_only=True,
            readable=(*go.folders, users),
            timeout_s=timeout_s,
            max_output=1 << 26,
        )
        return _safe_keys(done.stdout.splitlines())


def _safe_keys(lines: Iterable[str]) -> list[str]:
    """Leaves out packages with C code, and all that import them: no key covers C's headers."""
    keys: dict[str, None] = {}
    with_c: set[str] = set()
    for line in lines:
        if step := _STEP.match(line):
            package, key, imported = step.groups()
            if key:
                if package not in with_c:
                    keys[key] = None
            elif imported in with_c or not (imported or _STANDARD_WITH_C.fullmatch(package)):
                with_c.add(package)
        elif (subkey := _SUBKEY.match(line)) and subkey[1] in keys:
            keys[subkey[2]] = None
    return list(keys)


def _copy(keys: Iterable[str], source: Path, target: Path, mark: str) -> None:
    """Copy each entry after the output that it names. No link in `target` is followed."""
    with ExitStack() as stack:
        top = _open_folder(stack, str(target), None)
        for key in keys:
            if entry := _ENTRY.match(small_text(source / key[:2] / f"{key}-a")):
                for name in (f"{entry[1]}-d", f"{key}-a"):
                    with suppress(FileExistsError, FileNotFoundError), ExitStack() as files:
                        original = files.enter_context((source / name[:2] / name).open("rb"))
                        made = _create(name, _open_folder(files, name[:2], top))
                        shutil.copyfileobj(original, files.enter_context(open(made, "wb")))
        os.close(_create(mark, top))


def _open_folder(stack: ExitStack, name: str, parent: int | None) -> int:
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    stack.callback(os.close, folder)
    return folder


def _create(name: str, folder: int) -> int:
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
