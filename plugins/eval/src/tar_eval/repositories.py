"""Tasks' files from git. A local repository is only read, and a remote one is cloned once."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tar_toolkit.git import git, run_git
from tar_toolkit.snapshots import SUBMODULE, in_revision, read_blobs
from tarloop import CannotCheck, Settings, TarloopError, ToolError

from .cache_folder import eval_cache
from .trees import Changes, File, Tree, check_size, read_file, write_tree

FETCH_TIMEOUT_S = 1800
_URL = re.compile(r"(https?|ssh|git|file)://[^-\s]\S*|\w[\w.-]*@\w[\w.-]*:\S+")
_HASH = re.compile(r"[0-9a-f]{7,64}")
# A git hook that starts us sets these, and they would turn git on the user's repository.
_PLACES = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|.*OBJECT_DIRECTOR.*)")


def at_commit[T](url: str, revision: str, settings: Settings, read: Callable[[Path, str], T]) -> T:
    """Calls `read` with a repository on this machine that has the revision, and its full hash.

    It blocks. A hash is fetched only if it is missing, and a name every time, since it may move.
    """
    if re.match(r"https?://[^/]*@", url):  # It would be copied into manifests and results.
        raise CannotCheck("A git URL must hold no login. Use git's credential helper.")

    def use(found: str | None) -> T:
        if not found:
            raise CannotCheck(f"{url} has no commit {revision}.")
        return read(folder, found)

    if not _URL.fullmatch(url):
        if not (folder := Path(url).expanduser()).is_dir():
            raise CannotCheck(f"{url} is neither a folder nor a git URL.")
        if not (found := _resolve(folder, revision)):
            git(folder, "rev-parse", "--git-dir")
        return use(found)
    name = hashlib.sha256(url.encode()).hexdigest()[:16]
    folder = eval_cache(settings) / "repositories" / f"{name}.git"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return use(_fetched(folder, url, revision))
        except TarloopError:
            if not shutil.which("git") or _is_sound(folder):
                raise
        shutil.rmtree(folder)
        folder.mkdir(mode=0o700)
        return use(_fetched(folder, url, revision))


def _is_sound(folder: Path) -> bool:
    try:
        _run(folder, "fsck", "--connectivity-only", "--no-dangling", GIT_DIR=".")
    except ToolError:
        return False
    return True


def _fetched(folder: Path, url: str, revision: str) -> str | None:
    if not (folder / "objects").exists():
        _run(folder, "init", "--quiet", "--bare", "--template=")
    elif _HASH.fullmatch(revision) and (found := _resolve(folder, revision)):
        return found
    fetch = partial(_run, folder, "fetch", "-qf", "--update-head-ok", "--", url, GIT_DIR=".")
    if revision == "HEAD":
        fetch("HEAD:refs/remote-head")
        return _resolve(folder, "refs/remote-head")
    fetch("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
    if not _resolve(folder, revision) and _HASH.fullmatch(revision) and len(revision) >= 40:
        fetch(f"{revision}:refs/kept/{revision}")  # It is on no branch.
    return _resolve(folder, revision)


def _resolve(folder: Path, revision: str) -> str | None:
    try:
        found = git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except ToolError:
        return None
    return found.decode().strip()


def _run(folder: Path, *arguments: str, stdin: bytes = b"", **variables: str) -> None:
    """git in a folder of ours, with the user's own credentials, proxies and mirrors."""
    env = {name: value for name, value in os.environ.items() if not _PLACES.fullmatch(name)}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_CEILING_DIRECTORIES": str(folder.parent), **variables}
    config = ("core.hooksPath=/dev/null", "gc.auto=0")
    run_git(folder, *arguments, env=env, config=config, stdin=stdin, timeout_s=FETCH_TIMEOUT_S)


def read_commit(url: str, commit: str, paths: Sequence[str], settings: Settings) -> Tree:
    """A commit's files, or those of `paths` that it has. It blocks, and is called from threads."""
    wanted = set(paths)

    def read(folder: Path, found: str) -> Tree:
        blobs = {
            path: blob
            for path, blob in in_revision(folder, found).items()
            if blob.mode != SUBMODULE and (not wanted or path in wanted)
        }
        check_size([blob.size for blob in blobs.values()])
        batches = read_blobs(folder, blobs)
        return {p: File(data, blobs[p].mode) for batch in batches for p, data in batch.items()}

    return at_commit(url, commit, settings, read)


def apply_patch(tree: Tree, patch: str) -> Changes:
    """What a git diff changes in a tree."""
    # Only files that the patch may name are written out. It quotes those with unusual names.
    named = {p: file for p, file in tree.items() if p in patch or re.search(r'[^ -~]|["\\]', p)}
    with tempfile.TemporaryDirectory(prefix="tarloop-patch-") as temporary:
        root = Path(temporary, "tree").resolve()
        write_tree(named, root)
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        text = patch if patch.endswith("\n") else f"{patch}\n"
        try:
            _run(root, "apply", "--whitespace=nowarn", stdin=text.encode(), **plain)
        except ToolError as error:
            raise CannotCheck(
                f"The patch does not apply: {str(error).partition(': ')[2] or error}"
            ) from None
        found = (path for path in root.rglob("*") if path.is_symlink() or path.is_file())
        after: Changes = dict.fromkeys(named)
        after |= {str(path.relative_to(root)): read_file(path) for path in found}
    return {path: file for path, file in after.items() if file != named.get(path)}
