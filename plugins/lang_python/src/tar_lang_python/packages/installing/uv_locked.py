"""The versions in uv.lock, which uv first brings up to date if it must."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli
import tomli_w
from packaging.version import Version

from tar_toolkit.packages import MAX_LOCK_BYTES
from tarloop import CannotCheck

from ..checking import stale
from ..model import Need, normal, parse
from ..resolver import Resolution, Resolver
from .declaring import Manifests
from .selection import Refused, Selection

_TABLES = {"project", "dependency-groups"}
_SETTINGS = {
    *("dev-dependencies", "constraint-dependencies", "override-dependencies", "dependency-groups"),
    *("exclude-dependencies", "build-constraint-dependencies", "dependency-metadata"),
    *("default-groups", "conflicts", "environments", "required-environments", "package"),
    *("exclude-newer", "exclude-newer-package", "resolution", "prerelease", "fork-strategy"),
    *("sources", "workspace"),
}
"""Those of [tool.uv] that shape a lock. The others may name an index, a folder or a program."""
_NO_BACKEND = {"requires": [], "build-backend": "never_built"}
_DYNAMIC = "0.0.0.dev918273645"
_BY_HAND = "The user can run: uv lock"


async def select_locked(resolver: Resolver, asked: Sequence[Need], groups: set[str]) -> Selection:
    """Raises `Refused` for a conflict, and `CannotCheck` if the lock cannot be used or updated."""
    state, manifests = resolver.state, Manifests(resolver)
    assert state.lock
    copy = _Copy(resolver, manifests)
    for need in asked:
        await manifests.declare(need)
    is_relocked = bool(manifests.texts) or any(stale(state, state.lock))
    if is_relocked:
        await copy.relock()
        if bare := [n for n in asked if not n.specifier and not manifests.is_declared(n.name)]:
            locked = tomli.loads(copy.lock)["package"]
            for need in bare:  # As `uv add` does, so that each supported Python has a version.
                versions = (one["version"] for one in locked if one["name"] == need.name)
                await manifests.declare(need, min(versions, key=Version, default=None))
            await copy.relock()
    selection = Selection(f"from {state.lock.file}", files=manifests.contents())
    if is_relocked:
        selection.files[state.root / "uv.lock"] = copy.lock.encode()
    for line in (await copy.export(groups)).replace("\\\n", " ").splitlines():
        _select(resolver, selection, line)
    return selection


def _select(resolver: Resolver, selection: Selection, line: str) -> None:
    """Take in a line that uv exported. It is written anew, so no address or option is passed on."""
    state, text = resolver.state, line.partition(" --hash")[0].strip()
    if text.startswith(("-e ", ".")):
        folder = (state.root / text.removeprefix("-e ").partition(" ;")[0]).resolve()
        selection.own += [one for one in state.manifest.locals.values() if one.folder == folder]
        return
    try:
        need = Need(parse(text))
    except ValueError:
        raise CannotCheck(f"uv.lock holds what is not from an index: {text[:200]}") from None
    if state.holds(need) and need.pin:
        hashes = "".join(f" {one}" for one in re.findall(r"--hash=\w+:[0-9a-f]+", line))
        selection.versions[need.name] = need.pin
        selection.lines[need.name] = f"{need.name}=={need.pin}{hashes}"
    elif state.holds(need) and need.name not in state.installed:
        raise CannotCheck(f"{need.name} comes from an address, and only your index is used.")


class _Copy:
    """The lock and the manifests, with no source and nothing that could make uv run a build."""

    def __init__(self, resolver: Resolver, manifests: Manifests) -> None:
        self._resolver, self._state, self._manifests = resolver, resolver.state, manifests
        self._top = resolver.scratch / "locking"
        self._root = self._twin(self._state.root)
        packages = self._state.manifest.locals.values()
        self._folders = {self._state.root, *(one.folder for one in packages if one.folder)}
        self.lock = self._state.files.text(self._state.root / "uv.lock", MAX_LOCK_BYTES)

    def _twin(self, path: Path) -> Path:
        return self._top / path.relative_to(self._state.files.root)

    def _documents(self) -> dict[Path, dict[str, Any]]:
        paths = (folder / "pyproject.toml" for folder in self._folders)
        return {path: self._state.files.parse(path, self._manifests.text(path)) for path in paths}

    def _write(self) -> None:
        for path, document in self._documents().items():
            kept = {k: v for k, v in document.items() if k in _TABLES}
            settings = document.get("tool", {}).get("uv", {})
            kept["tool"] = {"uv": {key: settings[key] for key in _SETTINGS & settings.keys()}}
            kept |= {"build-system": _NO_BACKEND} if "build-system" in document else {}
            if "version" in kept.get("project", {}).pop("dynamic", ()):
                kept["project"]["version"] = _DYNAMIC
            self._twin(path).parent.mkdir(parents=True, exist_ok=True)
            self._twin(path).write_text(tomli_w.dumps(kept), "utf-8")
        (self._root / "uv.lock").write_text(self.lock, "utf-8")

    def _refuse_other_sources(self) -> None:
        """With the network open, uv may be led only to the user's index and to this copy."""
        manifest = self._state.manifest
        inner = (need for package in manifest.locals.values() for need in package.needs)
        needs = [*manifest.needs, *manifest.constraints, *manifest.overrides, *inner]
        is_plain = not (manifest.indexes or manifest.gaps or any(n.requirement.url for n in needs))
        sources = [(self._state.root, one["source"]) for one in tomli.loads(self.lock)["package"]]
        for path, document in self._documents().items():
            dynamic = set(document.get("project", {}).get("dynamic", ()))
            is_plain &= not dynamic & {"dependencies", "optional-dependencies"}
            settings = document.get("tool", {}).get("uv", {})
            is_plain &= not re.search(r"@|\.\.", str(settings.get("dependency-metadata", "")))
            for value in settings.get("sources", {}).values():
                sources += [(path.parent, v) for v in (value if type(value) is list else [value])]
        twins = set(map(self._twin, self._folders))
        for base, source in sources:
            places = (source.get(key) for key in ("path", "editable", "directory", "virtual"))
            is_plain &= not {"git", "url", "index"} & source.keys() and all(
                (self._twin(base) / place).resolve() in twins
                for place in places
                if type(place) is str
            )
        if not is_plain:
            raise CannotCheck(
                "uv.lock must be updated, but the project names an index or an address, or "
                f"computes its requirements. {_BY_HAND}"
            )

    async def relock(self) -> None:
        resolver = self._resolver
        self._refuse_other_sources()
        self._write()
        done = await resolver.uv(
            *("lock", "--project", self._root, "--no-build", "--python", resolver.interpreter),
            *resolver.index.options,
        )
        if done.returncode:
            proof = done.stderr.partition("No solution found")[2].partition("\n")[2]
            if Resolution(refusal=proof).proven and proof:
                raise Refused(proof)
            raise resolver.manager.unanswered("uv could not update the lock", done.stderr)
        locked = (self._root / "uv.lock").read_text("utf-8")
        self.lock = locked.replace(f'version = "{_DYNAMIC}"\n', "")

    async def export(self, groups: set[str]) -> str:
        """The lock as a requirements file, with uv's default groups and these."""
        resolver = self._resolver
        self._write()
        sets = [group.partition(" ") for group in sorted(groups)]
        options = [f"--{k}={normal(name)}" for k, _, name in sets if k in ("group", "extra")]
        done = await resolver.uv(
            *("export", "--frozen", "--project", self._root, "--python", resolver.interpreter),
            *("--no-header", "--no-annotate", *options),
            *["--all-packages"] * bool(self._state.manifest.members),
            network=False,
        )
        if done.returncode:
            raise resolver.manager.unanswered("uv cannot read the lock", done.stderr)
        return done.stdout
