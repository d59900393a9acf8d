"""JavaScript and TypeScript in evaluation tasks."""

import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from tar_toolkit.languages import is_test_file, matches
from tar_toolkit.tasks import PackageInstaller, TaskSupport, manifest_table, read_manifest, vacate
from tarloop import CannotCheck

from . import NODE

_RUNNERS = re.compile(r"vitest|(?<!plugin-)jest|^typescript$")


class Npm(PackageInstaller):
    """Installs with npm's scripts turned off."""

    folder = "node_modules"
    requirement = re.compile(
        r"(?!.*\.(tgz|gz|tar)$)(@\w[\w.-]*/)?\w[\w.-]*(@(?!\.)[\w.^~<>=*| +-]+)?"
    )

    def declared(self, files: Mapping[str, bytes]) -> Iterator[str]:
        """Of the development packages, only test runners and what the tests name."""
        package = manifest_table(files, "package.json")
        sources = (path for path in files if path.endswith(NODE.suffixes))
        tests = b"".join(
            files[path]
            for path in sources
            if is_test_file(path) or matches(path, NODE.test_settings)
        )
        for name, version in package.get("dependencies", {}).items():
            yield f"{name}@{version}"
        for name, version in package.get("devDependencies", {}).items():
            quoted = rf"""["']{re.escape(name)}["'/]""".encode()
            if _RUNNERS.search(name) or re.search(quoted, tests):
                yield f"{name}@{version}"

    def command(self, target: Path) -> list[str]:
        return [
            *("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"),
            *("--legacy-peer-deps", f"--prefix={target}"),
        ]

    def pins(self, installed: Path) -> list[str]:
        """Only of the packages that were named."""
        named = read_manifest(installed / "package.json")["dependencies"]
        return [f"{name}@{version}" for name, version in named.items()]

    def add(self, installed: Path, root: Path) -> None:
        modules, name = installed / self.folder, read_manifest(root / "package.json").get("name")
        if name and isinstance(name, str) and (modules / name).exists():
            raise CannotCheck(
                f"The environment holds a release of {name}, which may have the solution."
            )
        shutil.copytree(modules, vacate(root / self.folder), symlinks=True)


class NodeTasks(TaskSupport):
    """What `eval` and `mine` need to know of JavaScript and TypeScript."""

    installer = Npm()
    protected = ("[jt]sconfig*.json",)
    programs = ("np[mx]", "tsc", "vitest", "jest", "mocha")

    def own_names(self, files: Mapping[str, bytes]) -> Iterator[str]:
        if name := manifest_table(files, "package.json").get("name"):
            yield str(name)
