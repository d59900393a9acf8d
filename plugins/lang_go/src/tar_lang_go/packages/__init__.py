"""Go: go.mod and go.sum, resolved by `go`."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from tar_toolkit.packages import (
    DependencyEdge,
    DependencyGraph,
    FindingKind,
    Installation,
    PackageFinding,
    PackageManager,
    PackageReport,
    check_report,
)
from tar_toolkit.sandbox import Finished
from tar_toolkit.text import count, some
from tarloop import CannotCheck

from ..sandbox import GO_MODULE_MISSING
from ..toolchain import find_go, json_values
from .module import Module, graph

_REQUEST = re.compile(
    r"(\w[\w~-]*(?:\.[\w~-]+)+(?:/\w[\w~+-]*(?:\.[\w~+-]+)*)*)(?:@[<>]?=?\w[\w.+-]*)?", re.A
)
_MAJOR = re.compile(r"[./]v\d+$")
_DOWNLOAD = "Some modules are not downloaded. Run: go mod download"
# Errors that hide no import.
_NO_MATTER = re.compile(
    r"^pattern |build constraints exclude|import cycle|use of internal package|no non-test Go"
)
_SIGNS: tuple[tuple[str, FindingKind], ...] = (
    ("no required module provides", "missing"),
    ("cannot find module providing", "missing"),
    ("is not in std", "missing"),
    ("is not in GOROOT", "missing"),
    ("replacement directory", "missing"),
    ("missing go.sum entry", "drift"),
    ("updates to go.mod needed", "drift"),
    ("updates to go.sum needed", "drift"),
    ("inconsistent vendoring", "drift"),
    ("checksum mismatch", "drift"),
    ("ambiguous import", "conflict"),
    ("requires go >=", "conflict"),
    ("used for two different module paths", "conflict"),
)


class GoModules(PackageManager):
    request_pattern = _REQUEST
    request_example = "example.com/mod@v1.2.0"

    @classmethod
    def package_for(cls, name: str, known: Collection[str]) -> str:
        """A package's path stands for the module that holds it, and so does its unique end."""
        holders = [module for module in known if f"{name}/".startswith(f"{module}/")]
        ending = [module for module in known if _MAJOR.sub("", module).endswith(f"/{name}")]
        return max(holders, key=len, default=ending[0] if len(ending) == 1 else name)

    async def go(self, *arguments: str | Path) -> Finished:
        """Run in the project's own toolchain, offline."""
        go = await find_go(self.ctx, self.project)
        argv = [go.executable, *arguments]
        return await self.run(argv, cwd=self.root, env=go.env, readable=go.folders)

    async def module(self) -> Module:
        path = self.root / "go.mod"
        text = self.files.text(path)
        done = await self.go("mod", "edit", "-json", "go.mod")
        if done.returncode:
            raise self.unanswered(f"go cannot read {self.files.name(path)}", done.stderr)
        return Module(self.files.name(path), text, json.loads(done.stdout))

    async def check(self) -> PackageReport:
        module = await self.module()
        go = await find_go(self.ctx, self.project)
        vendored = ((go.work.parent if go.work else self.root) / "vendor/modules.txt").exists()
        fields = "-json=ImportPath,Error,Module"
        mode = "-mod=vendor" if vendored else "-mod=readonly"
        done = await self.go("list", mode, "-e", "-deps", "-test", fields, "./...")
        packages = list(json_values(done.stdout))
        errors = [package["Error"] for package in packages if package.get("Error")]
        errors += [{"Err": done.stderr.replace("go: ", "")}] * bool(done.returncode)
        findings, gaps = [], []
        for error in errors:
            text = " ".join(error["Err"].split()).replace(f"{self.files.root}/", "")[:400]
            kind = next((kind for sign, kind in _SIGNS if sign in text), None)
            if kind:
                where = error.get("Pos") and self._place(error["Pos"])
                name = re.search(r"[\w-]+\.[\w.-]+/[\w./~-]*\w", text)
                text = text.partition(": import lookup disabled")[0]
                findings.append(
                    PackageFinding(kind, name[0] if name else "", text, where or module.file)
                )
            elif GO_MODULE_MISSING.search(text):
                gaps.append(_DOWNLOAD)
            elif not _NO_MATTER.search(text):
                gaps.append(f"go could not read all the imports: {text}")
        used = {p["Module"]["Path"] for p in packages if p.get("Module")} - {module.path}
        idle = {k: v for k, v in module.requires(indirect=False).items() if k not in used}
        for path in idle.keys() - module.replaced().keys() if not vendored else ():
            gaps += [_DOWNLOAD] * (not Path(go.downloaded(path, idle[path])).is_dir())
        places = "vendor" if vendored else "the module cache"
        covered = (
            f"{module.file}, go.sum and {places} ({go.description}; {count(len(used), 'module')})"
        )
        report = check_report(
            findings,
            gaps,
            covered,
            "Next: `go mod tidy`" + ", then `go mod vendor`" * vendored + ".",
        )
        if report.status == "pass" and idle:
            report.notes.append(
                f"Required, but not imported on this platform: {some(sorted(idle))}."
            )
        return report

    def _place(self, position: str) -> str:
        path = self.root / position
        return self.files.name(path) if path.is_relative_to(self.files.root) else ""

    async def graphs(self) -> list[DependencyGraph]:
        module = await self.module()
        done = await self.go("mod", "graph")
        if not done.returncode:
            return [graph(module, done.stdout)]
        from .trying import ProxySession

        try:
            async with self.scratch() as scratch:
                return [
                    graph(module, await (await ProxySession.open(self, module, scratch)).graph())
                ]
        except CannotCheck:
            direct = module.requires(indirect=False)
            found = DependencyGraph(f"{module.file} alone: the modules are not downloaded")
            found.gap = "the modules are not downloaded. Run: go mod download"
            found.nodes = {path: (path, version) for path, version in direct.items()}
            found.edges = [DependencyEdge("", path, "", module.where(path)) for path in direct]
            return [found]

    async def attempt(self, requests: Sequence[str], run_tests: bool) -> PackageReport:
        from .trying import attempt

        return await attempt(self, await self.module(), _with_prefixes(requests), run_tests)

    async def prepare_install(
        self, requests: Sequence[str], scratch: Path
    ) -> Installation | PackageReport:
        from .installing import prepare

        return await prepare(self, await self.module(), _with_prefixes(requests), scratch)


def _with_prefixes(requests: Sequence[str]) -> list[str]:
    """Other languages write versions without the v, which go would take for a commit's name."""
    return [re.sub(r"(@[<>]?=?)(?=\d+\.\d)", r"\1v", request) for request in requests]
