"""The GitHub Actions workflow that judges each pull request."""

# ruff: noqa: E501 (The workflow has long lines.)
import json
import re
from importlib import metadata
from pathlib import Path
from string import Template

from .edits import Edit
from .repository import Repository

VARIABLE = "TARLOOP_REPOSITORY"


class _Template(Template):
    delimiter = "%"


_START = """\
name: tarloop

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
"""
_FETCH = """\
      - name: Fetch tarloop
        env:
          SOURCE: ${{ vars.%variable }}
        run: git clone --depth 1 -- "${SOURCE:?Set the variable %variable to the git URL of tarloop}" .git/tarloop
"""
_VERIFY = """\
      # To make the project's environment by your own steps, put them here and set `install: false`.
      - uses: %action
        with:
          working-directory: %folder
          install: true
          # Tests that had to change are accepted by giving the pull request this label.
          allow: untested still-failing ${{ contains(github.event.pull_request.labels.*.name, 'tests-changed') && 'tests-changed' || '' }}
"""


def published_action() -> str | None:
    """Return the action of the very commit that is installed, if that came from GitHub."""
    try:
        origin = json.loads(metadata.distribution("tarloop").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    name = re.fullmatch(
        r"\w+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", origin.get("url", "")
    )
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"{name[1]}@{commit}" if name and commit else None


def workflow(repository: Repository) -> Edit:
    """Return the edit that makes the workflow, unless one already runs tarloop."""
    folder, is_whole = repository.top / ".github/workflows", repository.folder == "."
    name = "tarloop" if is_whole else "tarloop-" + re.sub(r"\W+", "-", repository.folder)

    def apply(text: str) -> str:
        if text or (is_whole and any(map(_runs_tarloop, folder.glob("*.y*ml")))):
            return text
        if "${{" in repository.folder:
            raise ValueError("GitHub would take the name of the project's folder for an expression")
        action = published_action()
        return _Template(_START + _FETCH * (not action) + _VERIFY).substitute(
            action=action or "./.git/tarloop",
            folder=json.dumps(repository.folder, ensure_ascii=False),
            variable=VARIABLE,
        )

    return Edit(folder / f"{name}.yml", "judges each pull request", apply)


def _runs_tarloop(path: Path) -> bool:
    """Those that were made for the projects in subfolders do not count."""
    if path.name.startswith("tarloop-") or not path.is_file():
        return False
    return bool(re.search(rb"tarloop verify|uses: *\S+/tarloop\b", path.read_bytes()))
