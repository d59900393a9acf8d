"""A change that is asked for, and the conflicts that show without a resolver."""

from collections.abc import Sequence

from tar_toolkit.packages import PackageFinding
from tar_toolkit.text import some
from tarloop import CannotCheck, ToolError

from .model import Need, is_among, parse
from .state import State


class Request:
    def __init__(self, state: State, requests: Sequence[str], run_tests: bool) -> None:
        self.state, self.manifest = state, state.manifest
        self.asked = [Need(parse(request)) for request in requests]
        self.label = ", ".join(map(str, self.asked))
        self.names = {need.name for need in self.asked}
        if own := self.names & self.manifest.locals.keys():
            raise ToolError(f"{some(sorted(own))} is part of the workspace, not of the index.")
        if idle := [need for need in self.asked if not state.holds(need)]:
            raise CannotCheck(f"The marker on {idle[0]} does not hold here, so it was not tried.")
        # What a tool pinned may move, as in a lock. What a person wrote must hold.
        self.declared = [need for need in self.manifest.needs if not need.compiled]
        self.limits = [need for need in self.manifest.constraints if not need.compiled]
        groups = self.manifest.groups()
        self.in_use = {g for g, needs in groups.items() if not g or not state.absent(needs)}
        if run_tests and not ("pytest" in state.installed and state.isolated):
            # Such an environment was not set up for the tests.
            self.in_use |= {g for g in groups if "test" in g} or {g for g in groups if "dev" in g}
        self.core = [need for need in self.declared if need.group in self.in_use]

    def changed(self, needs: Sequence[Need]) -> list[Need]:
        """The needs without their pins of what is asked for, since a new pin replaces the old."""
        return [
            need.unbounded() if need.pin and need.name in self.names else need for need in needs
        ]

    def contradictions(self) -> list[PackageFinding]:
        """Conflicts that take no index to see, because no choice of versions could avoid them.

        They are those with the project's own lines, and with the installed packages that it pins.
        """
        state, own, needs, found = self.state, self.manifest.package, self.core, []
        overridden = {need.name for need in self.manifest.overrides}
        pins = {need.name: need.pin for need in self.asked if need.name not in overridden}

        def objects(need: Need) -> bool:
            return bool((pin := pins.get(need.name)) and state.holds(need) and not need.allows(pin))

        for need in self.changed([*needs, *self.limits]):
            if objects(need):
                who = f"{own} " if own.name and need in own.needs else ""
                found.append(
                    PackageFinding("conflict", need.name, f"{who}needs {need}", need.where)
                )
        movable = self.names | overridden | self.manifest.locals.keys()
        for need in needs:
            version = state.installed.versions.get(need.name)
            fixed = need.pin and version and is_among(version, [need.pin]) and state.holds(need)
            if fixed and need.name not in movable:
                package = state.installed[need.name]
                for inner in filter(objects, package.needs):
                    found.append(PackageFinding("conflict", need.name, f"{package} needs {inner}"))
                    found.append(PackageFinding("conflict", need.name, f"needs {need}", need.where))
        return list(dict.fromkeys(found))
