"""Writes a requirement into the manifest where it belongs."""

import re
from dataclasses import replace
from pathlib import Path

from tarloop import CannotCheck

from ..model import Need, parse
from ..resolver import Resolver

_BY_HAND = "Write the requirement into the manifest yourself, then install with no `packages`."
_ENDING = re.compile(r"\s+#.*|\r?$")


class Manifests:
    """Changed copies of a project's manifests."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._state = resolver, resolver.state
        self.texts: dict[Path, str] = {}

    def text(self, path: Path) -> str:
        """The file with the changes so far."""
        return self.texts.get(path) or self._state.files.text(path)

    def contents(self) -> dict[Path, bytes]:
        return {path: text.encode() for path, text in self.texts.items()}

    def is_declared(self, name: str) -> bool:
        return any(need.name == name for need in self._state.manifest.needs)

    async def declare(self, asked: Need, version: str | None = None) -> None:
        """Replace the project's lines for a package, or add one.

        Args:
            version: What a bare name has resolved to. It becomes the lower bound, or the pin in a
                file that pins all.

        Raises:
            CannotCheck: The manifest is of a kind that cannot be written.
        """
        state = self._state
        olds = [n for n in state.manifest.needs if n.name == asked.name and state.holds(n)]
        if olds and not (asked.specifier or asked.requirement.extras):
            return
        for old in olds:
            extras = ",".join(sorted(old.requirement.extras | asked.requirement.extras))
            marker = asked.requirement.marker or old.requirement.marker
            text = f"{old.requirement.name}[{extras}]{asked.specifier or old.specifier}"
            new = replace(old, requirement=parse(f"{text}; {marker}" if marker else text))
            await self._write(state.files.root / old.where.partition(":")[0], new)
        if not olds:
            path = self._main_manifest()
            if version and not asked.specifier:
                name = f"{state.files.name(path)}:"
                beside = [need for need in state.manifest.needs if need.where.startswith(name)]
                operator = "==" if beside and all(need.pin for need in beside) else ">="
                ending = f"; {asked.requirement.marker}" if asked.requirement.marker else ""
                asked = Need(parse(f"{asked.bare}{operator}{version.partition('+')[0]}{ending}"))
            await self._write(path, asked)

    def _main_manifest(self) -> Path:
        state = self._state
        if (path := state.root / "pyproject.toml").is_file():
            project = state.files.load(path).get("project")
            if project and "dependencies" not in project.get("dynamic", ()):
                return path
        if (path := state.root / "requirements.txt").is_file():
            return path
        raise CannotCheck(f"There is no [project] table or requirements.txt to add to. {_BY_HAND}")

    async def _write(self, path: Path, need: Need) -> None:
        name = self._state.files.name(path)
        if path.name == "pyproject.toml":
            self.texts[path] = await self._added_by_uv(path, need)
            return
        if path.suffix != ".txt":
            raise CannotCheck(f"{name} cannot be changed for you. {_BY_HAND}")
        text = self.text(path)
        pins = (one for one in self._state.manifest.needs if one.where.startswith(f"{name}:"))
        if "--hash" in text or any(pin.compiled for pin in pins):
            raise CannotCheck(f"{name} is compiled. The user must compile it again, with {need}.")
        rows = text.splitlines()
        if number := int(need.where.partition(":")[2] or 0):
            if rows[number - 1].rstrip().endswith("\\"):
                raise CannotCheck(f"{need.where} goes on in the next line. {_BY_HAND}")
            comment = _ENDING.search(rows[number - 1])
            rows[number - 1] = f"{need.requirement}{comment[0] if comment else ''}"
        else:
            rows.append(str(need.requirement))
        self.texts[path] = "".join(f"{row}\n" for row in rows)

    async def _added_by_uv(self, path: Path, need: Need) -> str:
        """It has no network here, and resolves nothing."""
        resolver = self._resolver
        copy = resolver.scratch / "declaring" / "pyproject.toml"
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(self.text(path), "utf-8")
        kind, _, group = need.group.partition(" ")
        option = {"group": [f"--group={group}"], "extra": [f"--optional={group}"]}.get(kind, [])
        done = await resolver.uv(
            *("add", "--frozen", "--project", copy.parent, "--python", resolver.interpreter),
            *(*option, "--", str(need.requirement)),
            network=False,
        )
        if done.returncode:
            raise resolver.manager.unanswered(f"uv could not add {need}", done.stderr)
        return copy.read_text("utf-8")
