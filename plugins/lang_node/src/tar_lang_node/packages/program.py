"""The user's npm, never one that the project has installed."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from tar_toolkit.packages import PackageManager
from tar_toolkit.sandbox import Finished, Sandbox
from tar_toolkit.text import decode
from tarloop import CannotCheck

# npm's own copy of semver, so that a range means here what it means there. Tags always match.
_UNMET = """
const semver = require(require.resolve("semver", {paths: [process.argv[1]]}));
const pairs = JSON.parse(require("fs").readFileSync(0, "utf8")), loose = {loose: true};
console.log(JSON.stringify(pairs.filter(([version, range]) => range !== "*" &&
  semver.validRange(range, loose) !== null && !semver.satisfies(version, range, loose))));
"""
_SETTINGS = {
    "ignore_scripts": "true",
    "git": "false",  # The program: an npm too old for `allow_git` cannot clone either.
    "allow_git": "none",
    "allow_remote": "none",
    "audit": "false",
    "fund": "false",
    "update_notifier": "false",
    "fetch_retries": "1",
    "fetch_retry_mintimeout": "200",
    "fetch_retry_maxtimeout": "200",
    "fetch_timeout": "60000",
    "package_lock": "true",
    "install_links": "false",
    "dry_run": "false",
    "global": "false",
    "loglevel": "error",
    "logs_max": "0",
}
_FOR_TRIALS = (
    *("--force", "--ignore-scripts", "--lockfile-version=3", "--install-strategy=hoisted"),
    *("--legacy-peer-deps=false", "--include=dev"),
)


class Npm:
    def __init__(self, manager: PackageManager, node: Path) -> None:
        self._backend, self._node = manager, node
        self._path = os.pathsep.join([str(node.parent), *manager.ctx.service(Sandbox).path])
        if not (found := shutil.which("npm", path=self._path)):
            raise CannotCheck("npm is not on PATH. Install it, such as by: apt install npm")
        self._npm = Path(found)

    async def unmet(self, pairs: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those pairs of a version and a range in which the version is out of the range."""
        if not (asked := [pair for pair in set(pairs) if pair[0] != pair[1]]):
            return set()
        homes = [
            self._npm.resolve().parent,
            self._node.resolve().parents[1] / "lib/node_modules/npm",
        ]
        home = next((folder for folder in homes if "npm" in folder.parts), homes[0])
        done = await self._backend.run(
            [self._node, "-e", _UNMET, home],
            cwd=Path("/usr"),
            stdin=json.dumps(asked).encode(),
            readable=[self._npm, home],
        )
        if done.returncode:
            raise self._backend.unanswered("npm's semver package did not run", done.stderr)
        return {(version, wanted) for version, wanted in json.loads(done.stdout)}

    async def install(self, folder: Path, scratch: Path, *options: str) -> Finished:
        """With --force, npm records a conflict of peers in the lock, where it can be read."""
        return await self.run(folder, scratch, "install", *_FOR_TRIALS, *options)

    async def run(self, folder: Path, scratch: Path, *arguments: str) -> Finished:
        """Run npm on a folder in `scratch`, with the user's registry and a cache of its own."""
        named = os.environ.get("NPM_CONFIG_USERCONFIG") or os.environ.get("npm_config_userconfig")  # noqa: SIM112
        path = Path(named or Path.home() / ".npmrc")
        settings = decode(path.read_bytes()) if path.is_file() else ""
        env = {n: os.environ[n] for n in re.findall(r"\$\{(\w+)\??\}", settings) if n in os.environ}
        env |= {k: v for k, v in os.environ.items() if k.lower().startswith("npm_config_//")}
        for name, value in env.items():
            settings = re.sub(
                rf"\$\{{{re.escape(name)}\??\}}", value.replace("\\", "\\\\"), settings
            )
        given = (f"{k}={v}" for k, v in os.environ.items() if k.lower().startswith("npm_config_"))
        self._backend.conceal("\n".join([settings, *given]))
        # A cache that outlived the call would answer in place of a registry that is down.
        own = _SETTINGS | {"cache": str(scratch / "cache")}
        return await self._backend.run(
            [self._npm, "--prefix", folder, *arguments],
            cwd=folder,
            env=env | {f"npm_config_{k}": v for k, v in own.items()} | {"PATH": self._path},
            network=True,
            readable=[self._node],
            writable=[scratch],
        )
