"""`try`: `go get` on a copy of go.mod, with a module cache of our own."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from tar_toolkit.packages import (
    PackageFinding,
    PackageManager,
    PackageReport,
    try_report,
    version_changes,
)
from tar_toolkit.sandbox import Finished
from tar_toolkit.text import some
from tarloop import CannotCheck, ToolError

from ..toolchain import Go, find_go
from .module import Module, order, requirements, selected

_CONFLICT = re.compile(
    r"requires\s.*, (?:not|but)\s|requires go >=|module declares its path as|conflicting versions"
    r"|excluded by",
    re.S,
)
_ABSENT = re.compile(
    r"404 Not Found|410 Gone|no matching versions|unknown revision|invalid version"
    r"|no such file or directory|does not contain package|invalid package path|malformed"
)
_UNREACHED = re.compile(r"verifying|GOPROXY=off|GOVCS|dial tcp|: [45](?!04|10)\d\d ")
_DAMAGED = re.compile(
    r"checksum mismatch|parsing \S*go.mod|not a valid zip|ziphash|has been modified|unexpected E"
    r"|malformed (?:record|note|tree)|inconsistent tile"
    r"|found \(.*\), but does not contain"
)


class ProxySession:
    """Runs `go` against the user's proxy, on a go.mod and a go.sum that are copies."""

    def __init__(self, manager: PackageManager, go: Go, scratch: Path) -> None:
        self.manager, self.toolchain, self.scratch = manager, go, scratch
        self.env = go.env | {"GOWORK": "off", "GOVCS": "*:off", "GOAUTH": "netrc"}
        self.env["GOFLAGS"] = f'-mod=mod -modcacherw -buildvcs=false "-modfile={scratch}/go.mod"'
        self.env["GOCACHE"] = str(scratch / "build")
        self.folders: list[Path] = []
        self.siblings: list[str] = []
        self.modcache, self.reused = scratch, False

    @classmethod
    async def open(cls, manager: PackageManager, module: Module, scratch: Path) -> Self:
        self = cls(manager, await find_go(manager.ctx, manager.project), scratch)
        await self._choose_proxy()
        (scratch / "go.mod").write_text(module.text, "utf-8")
        sums = manager.root / "go.sum"
        (scratch / "go.sum").write_text(manager.files.text(sums) if sums.exists() else "", "utf-8")
        if self.toolchain.work:
            await self._link_siblings(module)
        return self

    async def _choose_proxy(self) -> None:
        del self.env["GOPROXY"]
        self.env |= {name: os.environ[name] for name in ("GOPROXY",) if os.environ.get(name)}
        self.manager.conceal(listed := (await self.run("env", "GOPROXY")).stdout.strip())
        # "direct" means the host in a module's path, which the repository or the model chooses.
        proxies = re.sub(r"(?:^|[,|])\s*direct\b.*", "", listed) or "off"
        for place in re.findall(r"file://([^,|]+)", proxies):
            if not (folder := Path(unquote(place))).is_dir():
                raise CannotCheck(f"Your module proxy {folder} does not exist.")
            self.folders.append(folder)
        self.modcache = self.manager.cached("go", hashlib.sha256(proxies.encode()).hexdigest()[:16])
        self.reused = any(self.modcache.iterdir())
        self.env |= {"GOPROXY": proxies, "GOMODCACHE": str(self.modcache)}

    async def _link_siblings(self, module: Module) -> None:
        """`-modfile` does not go with a go.work, so its other modules become replacements."""
        go = self.toolchain
        argv = [str(go.executable), "list", "-m", "-f", "{{.Path}}={{.Dir}}"]
        done = await self.manager.run(argv, cwd=self.manager.root, env=go.env, readable=go.folders)
        for line in done.stdout.splitlines():
            if (path := line.partition("=")[0]) not in (module.path, *module.replaced()):
                self.siblings.append(path)
                await self.run("mod", "edit", f"-replace={line}")

    async def run(self, *arguments: str, **variables: str) -> Finished:
        done = await self.manager.run(
            [self.toolchain.executable, *arguments],
            cwd=self.manager.root,
            env=self.env | variables,
            network=True,
            readable=[*self.toolchain.folders, *self.folders],
            writable=[self.scratch, self.modcache],
        )
        if done.returncode and self.reused and _DAMAGED.search(done.stderr):
            self.start_afresh()
            return await self.run(*arguments, **variables)
        return done

    def start_afresh(self) -> None:
        """Empty our module cache, which go never repairs."""
        self.reused = False
        with suppress(FileNotFoundError):  # Another process was first.
            self.modcache.rename(self.scratch / "damaged")
        self.modcache.mkdir(exist_ok=True)

    async def fetch(self, *arguments: str) -> Finished:
        """Try the user's downloads first, which hold private modules too; then the proxy."""
        if (cached := self.toolchain.modcache / "cache/download").is_dir():
            done = await self.run(*arguments, GOPROXY=cached.as_uri(), GONOPROXY="none")
            if not done.returncode and "file://" not in done.stdout:
                return done
        return await self.run(*arguments)

    async def graph(self) -> str:
        done = await self.fetch("mod", "graph")
        if done.returncode:
            raise self.manager.unanswered("go could not load the project's modules", told(done))
        return done.stdout

    async def download(self) -> dict[str, bytes | None]:
        """Fetch what the tests import, and give the go.mod and go.sum that go with it."""
        errors = "{{with .Error}}{{.Err}}{{end}}"
        done = await self.fetch("list", "-e", "-deps", "-test", "-f", errors, "./...")
        if done.returncode or re.search(r"verifying|dial tcp|: [45](?!04|10)\d\d ", done.stdout):
            raise self.manager.unanswered(
                "go could not download the modules", done.stdout + told(done)
            )
        drops = [f"-dropreplace={path}" for path in self.siblings]
        printed = await self.run("mod", "edit", "-print", *drops)
        root, name = self.manager.root, self.manager.files.name
        sums = (self.scratch / "go.sum").read_bytes()
        return {name(root / "go.mod"): printed.stdout.encode(), name(root / "go.sum"): sums}

    async def still_imported(self, modules: set[str]) -> list[PackageFinding]:
        """For each of these modules that the project's code imports, a package that does."""
        if not modules:
            return []
        imports = "{{.ImportPath}}{{range .Imports}} {{.}}{{end}}"
        options = "-mod=readonly", "-e", "-deps", "-test", "-f", imports
        done = await self.fetch("list", *options, "./...")
        if done.returncode:
            raise self.manager.unanswered("go could not list the imports", told(done))
        kept, found = (await self.requires()).keys(), {}
        for importer, *paths in map(str.split, done.stdout.splitlines()):
            for path in paths:
                if (name := self.manager.package_for(path, kept | modules)) in modules:
                    found[name] = PackageFinding("missing", name, f"{importer} imports {path}")
        return list(found.values())

    async def requires(self) -> dict[str, str]:
        return Module(
            "", "", json.loads((await self.run("mod", "edit", "-json")).stdout)
        ).requires()


async def attempt(
    manager: PackageManager, module: Module, requests: Sequence[str], run_tests: bool
) -> PackageReport:
    label, names = ", ".join(requests), [request.partition("@")[0] for request in requests]
    if module.path in names:
        raise ToolError(f"{module.path} is the project itself.")
    async with manager.scratch() as scratch:
        session = await ProxySession.open(manager, module, scratch)
        before = await session.graph()
        done = await session.run("get", *requests)
        if done.returncode:
            return refused(manager, label, told(done))
        old, new = selected(before), selected(await session.graph())
        asked = {path for path in old | new if any(f"{n}/".startswith(f"{path}/") for n in names)}
        if findings := _displaced(module, before, old, new, asked):
            lowered = [
                c for c in version_changes(old, new) if c.package in {f.package for f in findings}
            ]
            note = f"It resolves only by going back or dropping: {some(lowered)}."
            return PackageReport("fail", f"{label} conflicts:", findings, notes=[note])
        if findings := await session.still_imported(asked - new.keys()):
            return PackageReport("fail", f"{label} removes what the code needs:", findings)
        listed = module.requires().keys() | (await session.requires()).keys() | asked
        changes = [change for change in version_changes(old, new) if change.package in listed]
        changes.sort(key=lambda change: change.package not in asked)
        masked = [
            f"{module.file} replaces {path} with {other}, so the version tried would not be used."
            for path, other in module.replaced().items()
            if path in asked
        ]
        report = try_report(label, changes, masked, session.toolchain.description)
        report.notes += re.findall(
            r"(?m)^go: (?:warning: )?(.*(?:retracted|deprecated).*)", done.stderr
        )
        return await _test(session, module, report) if run_tests else report


def told(done: Finished) -> str:
    return re.sub(r"(?m)^go: (?:downloading .*\n)?", "", done.stderr).strip()


def refused(manager: PackageManager, label: str, said: str) -> PackageReport:
    conflict = _CONFLICT.search(said)
    if _UNREACHED.search(said) or not (conflict or _ABSENT.search(said)):
        raise manager.unanswered("go got no answer from the module proxy", said)
    if not conflict:
        said = re.sub(
            r"reading \S+: (?:404|410|no such file).*",
            "the proxy does not have it",
            said,
            flags=re.S,
        )
    verdict = f"{label} {'conflicts' if conflict else 'cannot be resolved'}:"
    return PackageReport(
        "fail", verdict, [PackageFinding("conflict", "", " ".join(said.split())[:600])]
    )


def _displaced(
    module: Module, graph: str, old: dict[str, str], new: dict[str, str], asked: set[str]
) -> list[PackageFinding]:
    """`go get` gets round a conflict by lowering or dropping the modules that object."""
    lowered = {p for p, v in old.items() if p not in new or order(new[p]) < order(v)}
    pushed, findings = lowered & asked, []
    for _ in range(len(lowered)):
        objecting = [
            (parent, version, path, wanted)
            for parent, version, path, wanted in requirements(graph)
            if parent in lowered - pushed and version == old[parent] and path in pushed
            if path not in new or order(new[path]) < order(wanted)
        ]
        if not objecting:
            break
        pushed |= {parent for parent, *_ in objecting}
        findings += [
            PackageFinding(
                "conflict",
                parent,
                f"{parent} {version} needs {path} >={wanted}",
                module.where(parent),
            )
            for parent, version, path, wanted in objecting
        ]
    return findings


async def _test(session: ProxySession, module: Module, report: PackageReport) -> PackageReport:
    from tar_toolkit.packages import TrialEnvironment, compare_tests, mark_untested

    manager = session.manager
    try:
        required = await session.requires()
        async with manager.scratch() as scratch:
            sides = [session, await ProxySession.open(manager, module, scratch)]
            for side in sides:  # go trusts the sources that it once unpacked.
                await side.fetch("mod", "verify")
            changed, _ = [await side.download() for side in sides]
        if added := sorted((await session.requires()).keys() - required.keys()):
            report.notes.append(
                f"The imports also need {some(added)}, added as `go mod tidy` would."
            )
    except CannotCheck as error:
        return mark_untested(report, str(error))
    modcache = {"modcache": session.modcache}
    vendor = manager.root / "vendor"
    return await compare_tests(
        manager, report, TrialEnvironment({}, modcache), TrialEnvironment(changed, modcache, vendor)
    )
