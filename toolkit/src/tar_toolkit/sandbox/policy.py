"""What a process may reach: the one description that every back end enforces."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from .limits import Limits

Access = Literal["read", "write", "hide", "link"]
StrPath = str | os.PathLike[str]


class Rule(NamedTuple):
    access: Access
    source: str
    """What appears at the rule's path: the path itself, another one, or a link's text."""


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def parents(path: str) -> Iterator[str]:
    """The folders above an absolute path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def follow(path: StrPath) -> tuple[str, dict[str, str]]:
    """The real path, and the text of each link on the way to it."""
    links: dict[str, str] = {}
    real, ahead, hops = "", os.path.join("/", path).split("/")[::-1], 0
    while ahead and hops < 40:
        name = ahead.pop()
        if name == "..":
            real = real.rpartition("/")[0]
        elif name not in ("", "."):
            step = f"{real}/{name}"
            try:
                links[step] = text = os.readlink(step)
            except OSError:
                real = step
            else:
                hops += 1
                ahead += text.split("/")[::-1]
                real = "" if text.startswith("/") else real
    return real or "/", links


@dataclass
class Policy:
    """Nothing is reachable but by a rule. The rule nearest above a path decides on it."""

    rules: dict[str, Rule] = field(default_factory=dict)
    ports: tuple[int, ...] = ()
    shm: str | None = None
    """A folder that stands in for /dev/shm where nothing can be mounted."""
    followed: set[str] = field(default_factory=set)
    """The virtual environments whose base installations have been shown."""

    def copy(self) -> Self:
        return replace(self, rules=dict(self.rules), followed=set())

    def access(self, path: str) -> Access | None:
        while path:
            if rule := self.rules.get(path):
                return rule.access
            path = path.rpartition("/")[0]
        return None

    def visible(self, path: str) -> bool:
        return self.access(path) not in (None, "hide")

    def set(self, path: str, access: Access, source: str | None = None) -> None:
        self.rules[path] = Rule(access, source or path)

    def show(self, path: StrPath, access: Literal["read", "write"] = "read") -> None:
        """Make a path reachable by the name given, unless it is so already or does not exist."""
        real, links = follow(path)
        if os.path.exists(real):
            self.link(links)
            if self.access(real) not in (access, "write"):
                for name in os.listdir("/") if real == "/" else ():
                    if name not in ("proc", "dev"):
                        self.show(f"/{name}", access)
                if real != "/":
                    self.set(real, access)

    def link(self, links: dict[str, str]) -> None:
        for path, text in links.items():
            if not self.visible(path):
                self.set(path, "link", text)

    def hide(self, paths: Iterable[str]) -> None:
        for path in paths:
            if self.visible(path) and os.path.exists(path):
                self.set(path, "hide")

    def ordered(self) -> list[tuple[str, str, str]]:
        """Each rule that changes anything, as (access, path, source), folders before contents."""
        kept = Policy()
        for path, rule in sorted(self.rules.items()):
            if rule.access == "link":
                needed = not kept.visible(path)
            elif rule.access == "hide":
                needed = kept.visible(path)
            else:  # A writable folder inside another one stays: a mount point cannot be moved.
                above = next((p for p in parents(path) if p in kept.rules), "")
                needed = kept.rules.get(above) != ("read", above) or rule != ("read", path)
            if needed:
                kept.rules[path] = rule
        return [(rule.access, path, rule.source) for path, rule in kept.rules.items()]


@dataclass(frozen=True)
class Command:
    argv: list[str]
    cwd: str
    env: dict[str, str]
    policy: Policy
    limits: Limits
    fds: tuple[int, ...] = ()
    """Its descriptors, from 0 up."""
    overlay: dict[str, str | list[str]] | None = None
    """The overlay to mount first, as `helper.overlay.Overlay` takes it."""
