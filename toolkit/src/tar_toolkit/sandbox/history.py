"""What commands see as `.git`: the refs, the index and the commits, but no file's content.

A secret that was ever committed, stashed or only staged stays among the real one's objects, often
under no name. So no search could clear a repository, and the objects are never shown unasked.
"""

import asyncio
import json
import os
import re
import stat
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ..files.peeking import key_values, small_text
from ..files.storing import read_cache, replace_file, try_lock, write_cache
from ..workspace.tree import read_regular
from .policy import Policy

MAX_COMMITS = 20_000
_MAX_FILE_BYTES = 256 << 20
_SHARED = ("config", "packed-refs", "shallow", "info/exclude", "refs", "reftable")
"""What all worktrees of a repository have in common. Each has a HEAD and an index of its own."""
_CREDENTIAL = (
    rb"(?:(?<=http://)|(?<=https://))[^/@\s]+@"
    rb"|^[ \t]*[\w-]*(header|helper|pass|token|secret|key|auth|command|proxy)[\w-]*"
    rb"[ \t]*=(?:\\\r?\n|.)*"
)
_SUBMODULE = rb'(?m)^\[submodule ".*"\]'
_WORK_TREE = rb"(?im)^[ \t]*worktree[ \t]*=.*"
_OWN_SETTINGS = b"\n[core]\n\tbare = false\n[diff]\n\tignoreSubmodules = all\n\trenames = false\n"
_PACK = f"""
list() {{ git rev-list --objects "$@"; }}
{{
    list --filter=tree:0 --max-count={MAX_COMMITS} --all
    list --filter=tree:0 --no-walk --all
    list --filter=blob:none --no-walk HEAD
}} | git pack-objects --quiet --window=0 "$GIT_DIR/objects/pack/pack"
"""

Listing = dict[str, list[int]]
Run = Callable[[list[str], dict[str, str], Policy], Awaitable[str]]


class History:
    def __init__(self, real: str, folder: Path) -> None:
        self.real, self.folder = real, folder
        self._record = folder.with_suffix(".copied")

    def exists(self) -> bool:
        """Whether the workspace is the top of a checkout, a linked worktree or a submodule."""
        return git_folders(self.real) is not None

    async def update(self, run: Run) -> None:
        """On a full disk, commands get a repository that git calls broken, and `blame` tells."""
        with suppress(OSError):
            (self.folder / "objects/pack").mkdir(parents=True, exist_ok=True)
            lock = os.open(self.folder, os.O_RDONLY)
            try:
                while not try_lock(lock):
                    await asyncio.sleep(0.01)
                await self._update(run)
            finally:
                os.close(lock)

    async def _update(self, run: Run) -> None:
        if not (folders := git_folders(self.real)):
            return
        own, common = folders
        names = ["HEAD", "index", *(n for n in os.listdir(own) if n.startswith("sharedindex."))]
        real, copied = dict([*_files(common, list(_SHARED)), *_files(own, names)]), self._copied()
        was_real, was_copied = json.loads(read_cache(self._record) or "[{}, {}]")
        changed = _differing(real, was_real) | _differing(copied, was_copied)
        if not changed:
            return
        (self.folder / "refs").mkdir(exist_ok=True)
        packs = {name for name in copied if name.startswith("objects/")}
        for name in copied.keys() - real.keys() - (packs - changed):
            (self.folder / name).unlink()
        for name in changed & real.keys():
            self._copy(own if name in names else common, name)
        if changed != {"index"}:
            made = await self._pack(run, common)
            for name in packs:
                if not made or made not in name:
                    (self.folder / name).unlink(missing_ok=True)
        write_cache(self._record, json.dumps((real, self._copied())).encode())

    def _copied(self) -> Listing:
        return dict(_files(str(self.folder), os.listdir(self.folder)))

    def _copy(self, source: str, name: str) -> None:
        data = read_regular(f"{source}/{name}", _MAX_FILE_BYTES)
        if name == "config":  # A clone made by CI has a token here.
            data = re.sub(_CREDENTIAL, b"", data, flags=re.I | re.M)
            data = re.sub(_WORK_TREE, b"", data) + _OWN_SETTINGS
            # Submodules' repositories are not shown, and `describe --dirty` would die of that.
            data += b"".join(s + b"\n\tignore = all\n" for s in re.findall(_SUBMODULE, data))
        replace_file(self.folder / name, data)

    async def _pack(self, run: Run, repository: str) -> str:
        """The new pack's name. git reads the repository's settings, so it runs in the sandbox."""
        objects, policy = f"{repository}/objects", Policy()
        policy.set(objects, "read")
        policy.set(str(self.folder), "write")
        env = {
            "GIT_DIR": str(self.folder),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(objects, ensure_ascii=False),
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_ALLOW_PROTOCOL": "",
        }
        return (await run(["/bin/sh", "-c", _PACK], env, policy)).strip()


def git_folders(dot_git: str) -> tuple[str, str] | None:
    """The folder with a checkout's own HEAD, and the one with its refs and objects.

    A `.git` file may point anywhere, so it counts only if the folder that it names points back.
    """
    if os.path.islink(dot_git):
        return None
    if os.path.isdir(dot_git):
        return dot_git, dot_git
    if not (pointer := small_text(dot_git)).startswith("gitdir:"):
        return None

    def beside(folder: str, name: str) -> str:
        return os.path.realpath(os.path.join(folder, name.strip().replace("\0", "")))

    checkout = os.path.dirname(dot_git)
    own = beside(checkout, pointer.removeprefix("gitdir:"))
    if own.startswith(f"{checkout}/"):  # The repository could have written all of that.
        return None
    if beside(own, small_text(f"{own}/gitdir")) == dot_git:
        return own, beside(own, small_text(f"{own}/commondir"))
    is_submodule = beside(own, key_values(f"{own}/config").get("worktree", "")) == checkout
    return (own, own) if is_submodule else None


def _differing(one: Listing, other: Listing) -> set[str]:
    return {name for name in one | other if one.get(name) != other.get(name)}


def _files(top: str, names: list[str]) -> Iterator[tuple[str, list[int]]]:
    """The regular files among and below these, through no link."""
    waiting = [n for n in names if not os.path.islink(os.path.dirname(f"{top}/{n}"))]
    while waiting:
        with suppress(OSError):
            status = os.lstat(f"{top}/{(name := waiting.pop())}")
            if stat.S_ISREG(status.st_mode):
                yield name, [status.st_ino, status.st_ctime_ns, status.st_size]
            elif stat.S_ISDIR(status.st_mode):
                waiting += (f"{name}/{entry}" for entry in os.listdir(f"{top}/{name}"))
