"""A Go project's toolchain."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from tar_toolkit.files import small_text
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Project, Toolchain, Toolchains, upward, which
from tarloop import CannotCheck, Context

_PACKAGES = {
    "gopls": "golang.org/x/tools/gopls",
    "staticcheck": "honnef.co/go/tools/cmd/staticcheck",
    "gosec": "github.com/securego/gosec/v2/cmd/gosec",
}


@dataclass(frozen=True, kw_only=True)
class Go(Toolchain):
    executable: Path
    version: str
    """Such as "1.25.1"."""
    work: Path | None
    """The go.work that holds the project."""
    modcache: Path
    root: Path

    def install_command(self, name: str) -> str:
        return f"go install {_PACKAGES.get(name, name)}@latest"

    def watched(self) -> Iterator[str | Path]:
        yield from (self.executable, self.work or "")
        yield from (self.root / name for name in ("go.mod", "go.sum", "vendor/modules.txt"))
        for line in small_text(self.root / "go.sum").splitlines():  # Has each been downloaded?
            module, _, rest = line.partition(" ")
            if "/go.mod" not in (version := rest.partition(" ")[0]):
                yield self.downloaded(module, version)

    def downloaded(self, module: str, version: str) -> str:
        """Where the module cache would hold it."""
        name = re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", f"{module}@{version}")
        return f"{self.modcache}/{name}"


def json_values(text: str) -> Iterator[Any]:
    """The go command prints one indented object after another, among lines of comment."""
    for found in re.finditer(r"^\{\}|^\{\n.*?^\}", text, re.M | re.S):
        yield json.loads(found[0])


def setting(name: str) -> str | None:
    """From the environment, or as `go env -w` stored it."""
    stored = small_text(os.environ.get("GOENV") or platformdirs.user_config_path("go") / "env")
    values = dict(line.partition("=")[::2] for line in stored.splitlines())
    return os.environ.get(name) or values.get(name)


def _work_file(root: Path, workspace: Path) -> Path | None:
    """The nearest go.work, if it names this module: Go refuses to build one that it leaves out."""
    for folder in upward(root, workspace):
        if text := small_text(folder / "go.work"):
            lines = (line.partition("//")[0] for line in text.splitlines())
            words = (word.strip('"()') for line in lines for word in line.split())
            used = {os.path.normpath(folder / word) for word in words if word}
            return folder / "go.work" if str(root) in used or folder == root else None
    return None


async def find_go(ctx: Context, project: Project | None = None) -> Go:
    """The Go of a project, or of the workspace's root. Raises `CannotCheck` if there is none."""
    sandbox, toolchains, workspace = ctx.service(Sandbox), ctx.service(Toolchains), ctx.workspace
    root = project.root if project else workspace
    named, modcache = toolchains.named_program("go"), toolchains.setting("modcache")
    executable = named or which("go", [*sandbox.path, "/usr/local/go/bin"])
    if not executable:
        raise CannotCheck("go is not on PATH. Install Go, such as by: apt install golang-go")
    version = small_text(executable.resolve().parents[1] / "VERSION").partition("\n")[0]
    if not version.startswith("go"):
        done = await sandbox.run([executable, "env", "GOVERSION"], read_only=True, timeout_s=30)
        if not (version := done.stdout.strip()).startswith("go"):
            raise CannotCheck(f"{executable} does not run: {done.stderr.strip()[-300:]}")
    version = version.split()[0].removeprefix("go")
    gopath = Path((setting("GOPATH") or str(Path.home() / "go")).partition(os.pathsep)[0])
    modcache = modcache or Path(setting("GOMODCACHE") or gopath / "pkg/mod")
    work = _work_file(root, workspace)
    bins = [executable.parent, *map(Path, sandbox.path), Path(setting("GOBIN") or gopath / "bin")]
    env = {
        "PATH": os.pathsep.join(map(str, dict.fromkeys(bins))),
        "GOCACHE": str(sandbox.cache / "go-build"),
        "GOMODCACHE": str(modcache),
        "GOWORK": str(work or "off"),
        "GOFLAGS": f"{setting('GOFLAGS') or ''} -buildvcs=false".strip(),
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
    }
    if "CC" not in os.environ:  # Some builds of Go name a C compiler that is not installed.
        compilers = (setting("CC") or "gcc", "cc", "clang")
        compiler = next((name for name in compilers if which(name.split()[0], sandbox.path)), None)
        env |= {"CC": compiler} if compiler else {"CGO_ENABLED": "0"}
    return Go(
        description=f"Go {version}" + (f" ({work.relative_to(workspace)})" if work else ""),
        env=env,
        folders=(executable, modcache),
        bins=tuple(bins),
        executable=executable,
        version=version,
        work=work,
        modcache=modcache,
        root=root,
    )
