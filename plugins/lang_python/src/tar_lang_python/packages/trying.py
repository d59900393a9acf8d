"""`try`: resolve a change together with the project's own requirements."""

import asyncio
from collections.abc import Awaitable, Sequence

from packaging.version import InvalidVersion, Version

from tar_toolkit.packages import (
    PackageManager,
    PackageReport,
    VersionChange,
    try_report,
    version_changes,
)
from tar_toolkit.text import some

from . import conflicts
from .model import Need, parse
from .request import Request
from .resolver import Resolution, Resolver


class Attempt:
    def __init__(self, manager: PackageManager, request: Request) -> None:
        self.manager, self.request = manager, request
        self.state, self.manifest = request.state, request.manifest
        self.label, self.names, self.changed = request.label, request.names, request.changed
        self.declared, self.limits = request.declared, request.limits

    async def run(self, run_tests: bool) -> PackageReport:
        core = self.request.core
        async with self.manager.scratch() as scratch:
            self.resolver = Resolver(self.manager, self.state, scratch)
            for need in [*self.manifest.needs, *self.manifest.overrides]:
                held = need.foreign or need.name in self.manifest.locals
                if held and need.name not in self.names and self.state.holds(need):
                    self.resolver.hold(need.name)
            for name in self.manifest.locals:
                self.resolver.hold(name)
            self.preferred = self.preferences()
            after = await self.with_change(core)
            if after.refusal:
                return await self.refused(after, core)
            wide = len(core) < len(self.declared)
            before, everything = await asyncio.gather(
                self.without_change(core), self.optional_sets() if wide else _nothing()
            )
            failure = await self.downgrades(before, after, core) or everything
            if failure and failure.status == "fail":
                return failure
            report = self.success(before, after)
            report.notes += everything.notes if everything else []
            if run_tests:
                from .environments import test

                return await test(self.resolver, report, before, after)
            return report

    def preferences(self) -> dict[str, str]:
        """What is installed, else what is locked."""
        lock = self.state.lock
        pins = {name: versions[-1] for name, versions in lock.versions.items()} if lock else {}
        compiled = [n for n in [*self.manifest.needs, *self.manifest.constraints] if n.compiled]
        pins |= {need.name: need.pin for need in compiled if need.pin and self.state.holds(need)}
        return pins | self.state.installed.versions

    def with_change(self, needs: Sequence[Need]) -> Awaitable[Resolution]:
        preferred = {k: v for k, v in self.preferred.items() if k not in self.names}
        wanted = [*self.changed(needs), *self.request.asked]
        return self.resolver.resolve(wanted, self.changed(self.limits), preferred, self.names)

    def without_change(self, needs: Sequence[Need]) -> Awaitable[Resolution]:
        return self.resolver.resolve(needs, self.limits, self.preferred)

    async def refused(self, after: Resolution, needs: Sequence[Need]) -> PackageReport:
        """Whose fault it is that there is no solution: the change's, the project's or no one's."""
        if not after.reached:
            hints = after.refusal[max(after.refusal.find("hint:"), 0) :]
            raise self.manager.unanswered("uv is offline, or the index refused it", hints)
        findings = conflicts.facts(after.refusal, self.changed([*needs, *self.limits]))
        if not after.proven:
            verdict = f"{self.label} does not resolve from wheels, and no build is ever run:"
            return PackageReport("unknown", verdict, findings)
        lacking = set(map(conflicts.name_of, conflicts.absent(after.refusal)))
        notes = [self.ignored_indexes()] if self.manifest.indexes else []
        involved = self.names & set(map(conflicts.name_of, after.refusal.split()))
        if lacking or not involved:
            before = await self.without_change(needs)
            unlisted = "was not found in the" in after.refusal
            if before.refusal and (not before.proven or conflicts.absent(before.refusal)):
                verdict = (
                    "Your index lacks some of the project's own packages, so nothing was checked:"
                )
                return PackageReport(
                    "unknown", verdict, conflicts.facts(before.refusal, needs), notes=notes
                )
            if unlisted and (notes or lacking & self.preferred.keys()):
                verdict = f"{self.label} may come from an index that is not in your settings:"
                return PackageReport("unknown", verdict, findings, notes=notes)
            if before.refusal:
                verdict = f"The project's requirements conflict, with or without {self.label}:"
                return PackageReport("fail", verdict, findings)
        verdict = "cannot be resolved" if lacking else "conflicts"
        return PackageReport(
            "fail", f"{self.label} {verdict}:", findings, notes=notes * bool(lacking)
        )

    async def optional_sets(self) -> PackageReport | None:
        """A conflict with the sets that are not installed, or a note that they were left out."""
        after = await self.with_change(self.declared)
        if not after.refusal:
            return None
        if after.proven and not (await self.without_change(self.declared)).refusal:
            findings = conflicts.facts(after.refusal, self.changed(self.declared))
            return PackageReport("fail", f"{self.label} conflicts with an optional set:", findings)
        left = some(group for group in self.manifest.groups() if group not in self.request.in_use)
        note = f"Left out, as they are not installed and do not all resolve together: {left}."
        return PackageReport("ok", "", notes=[note])

    async def downgrades(
        self, before: Resolution, after: Resolution, needs: Sequence[Need]
    ) -> PackageReport | None:
        """A resolver gets round a conflict by taking an old release of the package that objects."""
        lowered = [
            change
            for change in version_changes(before.versions, after.versions)
            if change.package in before.ancestors(self.names) - self.names and _lower(change)
        ]
        if not lowered:
            return None
        floors = [Need(parse(f"{c.package}=={c.before}")) for c in lowered]
        kept = await self.with_change([*needs, *floors])
        findings = conflicts.facts(kept.refusal, ()) if kept.refusal else []
        accept = some(f"{c.package}=={c.after}" for c in lowered)
        note = f"It resolves only by going back: {some(lowered)}. To accept that, add {accept}."
        return PackageReport("fail", f"{self.label} conflicts:", findings, notes=[note])

    def success(self, before: Resolution, after: Resolution) -> PackageReport:
        state, held = self.state, self.resolver.held
        now = {name: self.preferred[name] for name in after.versions if name in self.preferred}
        old = {k: v for k, v in (before.versions | now).items() if k not in held}
        new = {k: v for k, v in after.versions.items() if k not in held}
        changes = version_changes(old, new)
        changes.sort(key=lambda change: change.package not in self.names)
        gaps = list(self.manifest.gaps)
        if unknown := self.resolver.unknown:
            gaps.append(
                f"Left out, as not installed and not from your index: {some(sorted(unknown))}."
            )
        gaps += [
            f"{rule.where} overrides it with {rule}, so the version tried would not be used."
            for rule in self.manifest.overrides
            for need in self.request.asked
            if need.name == rule.name and not need.allows(new.get(need.name, ""))
        ]
        report = try_report(
            self.label, changes, gaps, f"Python {state.python.version}, wheels only"
        )
        report.data["resolved"] = new
        report.notes += [
            f"It replaces {need} at {need.where}."
            for need in [*self.declared, *self.limits]
            if need.name in self.names and need.pin and need.pin != new.get(need.name, need.pin)
        ]
        report.notes += [
            f"{state.installed[name]}, installed but not declared, needs {need}."
            for name in state.installed.keys() - after.versions.keys() - self.manifest.locals.keys()
            for need in state.installed[name].needs
            if need.name in new and new[need.name] != old.get(need.name)
            if state.holds(need) and not need.allows(new[need.name])
        ][:5]
        if kept := sorted(held.keys() & after.versions.keys() - self.manifest.locals.keys()):
            report.notes.append(f"Kept as they are, having no wheel in your index: {some(kept)}.")
        report.notes += [*after.warnings, *[self.ignored_indexes()] * bool(self.manifest.indexes)]
        return report

    def ignored_indexes(self) -> str:
        return f"The index named at {some(self.manifest.indexes, 2)} was not used: only yours is."


async def _nothing() -> None:
    return None


def _lower(change: VersionChange) -> bool:
    try:
        return bool(change.after) and Version(change.after or "") < Version(change.before or "")
    except InvalidVersion:
        return False
