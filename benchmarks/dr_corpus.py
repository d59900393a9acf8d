"""The projects and the questions on which dr is measured."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from corpus import CACHE, building, make_environment, python_source
from huggingface_hub import hf_hub_download

from tar_tool_dr.embedding import FILES
from tarloop import Toolbox

QUESTIONS = Path(__file__).with_name("dr_questions")
SEED = "dr-1"
PYTHON = {
    "flask": "3.1.2",
    "requests": "2.34.2",
    "click": "8.5.1",
    "pydantic": "2.14.4",
    "sqlalchemy": "2.1.10",
    "numpy": "2.4.6",
    "pandas": "3.1.2",
    "rich": "15.0.0",
    "pyyaml": "6.0.5",
    "pytest": "9.2.0",
}
NODE = {
    "@types/express": "5.0.6",
    "@types/lodash": "4.17.28",
    "@types/node": "20.19.43",
    "@types/react": "19.3.4",
    "axios": "1.23.0",
    "commander": "14.0.3",
    "date-fns": "4.4.0",
    "express": "5.3.0",
    "lodash": "4.18.1",
    "react": "19.3.1",
    "rxjs": "7.8.2",
    "typescript": "7.1.2",
    "zod": "4.1.12",
}
GO = {  # Each module with its version, and the package that holds it in Debian 12.
    "github.com/google/uuid": ("v1.3.0", "golang-github-google-uuid-dev=1.3.0-1"),
    "github.com/gorilla/mux": ("v1.8.0", "golang-github-gorilla-mux-dev=1.8.0-1"),
    "github.com/spf13/cobra": ("v1.6.1", "golang-github-spf13-cobra-dev=1.6.1-1"),
    "github.com/stretchr/testify": ("v1.8.1", "golang-github-stretchr-testify-dev=1.8.1-1"),
    "golang.org/x/sync": ("v0.1.0", "golang-golang-x-sync-dev=0.1.0-1"),
    "gopkg.in/yaml.v3": ("v3.0.1", "golang-gopkg-yaml.v3-dev=3.0.1-3"),
}
MODULES = CACHE / "dr-go-modules"


class Question(NamedTuple):
    project: str
    text: str
    accepted: tuple[str, ...]
    """Each matches the end of an answer's name or, after a `=`, the whole of it."""
    part: str
    """tuning, calibration, held-out or late. A file whose name ends with one is not split."""

    def accepts(self, names: list[str]) -> bool:
        patterns = [name.removeprefix("=") for name in self.accepted]
        patterns += [f"*[./]{name}" for name in self.accepted]
        return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)

    def place(self, results: list[dict[str, Any]]) -> int:
        """That of the first right result, from 1, or 0."""
        for place, result in enumerate(results, 1):
            page = [result["source"].partition(":")[0]] * (result["kind"] == "section")
            if self.accepts(page or [result["name"], *result["aliases"]]):
                return place
        return 0


def questions() -> list[Question]:
    """The model-written ones. A hash deals half to tuning, and a quarter to each other part."""
    found = []
    for file in sorted(QUESTIONS.glob("*.txt")):
        lines = [line for line in file.read_text().splitlines() if not line.startswith("#")]
        lines.sort(
            key=lambda line: hashlib.sha256(f"{SEED} {line.partition(' |')[0]}".encode()).digest()
        )
        project, _, part = file.stem.partition("-")
        for at, line in enumerate(lines):
            text, _, names = line.partition(" |")
            dealt = ("held-out", "tuning", "calibration", "tuning")[at % 4]
            found.append(Question(project, text, tuple(names.split()), part or dealt))
    return found


def project(name: str) -> Path:
    with building(f"dr-{name}") as folder:
        if folder:
            folder.mkdir()
            {"python": _python, "typescript": _node, "go": _go, "project": _flask}[name](folder)
    return CACHE / f"dr-{name}"


def model_folder() -> Path:
    """Where the embedding model that dr's manual names has been downloaded to."""
    with building("dr-model") as folder:
        for file in FILES if folder else ():
            hf_hub_download("Xenova/all-MiniLM-L6-v2", file, local_dir=folder)
    return CACHE / "dr-model"


def toolbox(name: str, cache: Path = CACHE / "dr-indexes", model: Path | None = None) -> Toolbox:
    own = {"wait_s": 500, "embedding_model": model}
    settings: dict[str, Any] = {"toolchains": {"modcache": MODULES}, "dr": own}
    return Toolbox(project(name), tools=["dr"], cache_dir=cache, **settings)


def _python(folder: Path) -> None:
    make_environment(folder / ".venv", *(f"{name}=={version}" for name, version in PYTHON.items()))
    (folder / "app.py").write_text(
        "".join(f"import {name.replace('pyyaml', 'yaml')}\n" for name in PYTHON)
    )


def _flask(folder: Path) -> None:
    shutil.copytree(python_source("flask", PYTHON["flask"]), folder, dirs_exist_ok=True)
    make_environment(folder / ".venv", "-e", str(folder))


def _node(folder: Path) -> None:
    (folder / "package.json").write_text(json.dumps({"name": "app", "dependencies": NODE}))
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts"], cwd=folder, check=True)


def _go(folder: Path) -> None:
    """Debian's copies are laid out as Go's module cache is, so no Go proxy is needed."""
    required = "".join(f"\t{name} {version}\n" for name, (version, _) in GO.items())
    (folder / "go.mod").write_text(f"module example.com/app\n\ngo 1.22\n\nrequire (\n{required})\n")
    with tempfile.TemporaryDirectory() as scratch:
        download = ["apt-get", "download", "-qq", *(package for _, package in GO.values())]
        subprocess.run(download, cwd=scratch, check=True, stderr=subprocess.DEVNULL)
        for package in Path(scratch).glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, scratch], check=True)
        for name, (version, _) in GO.items():
            source = Path(scratch, "usr/share/gocode/src", name)
            shutil.copytree(source, MODULES / f"{name}@{version}", dirs_exist_ok=True)
