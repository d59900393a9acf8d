import subprocess
import textwrap
from pathlib import Path

import pytest
from environments import make_pytest_environment

from tarloop import Agent, Toolbox
from tarloop.testing import ScriptedModel, call

NODE_MODULES = Path(__file__).parents[3] / ".tools/node/node_modules"

PYTHON = {
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1.0"\ndependencies = []\n\n'
    '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "calc.py": "def add(a: int, b: int) -> int:\n    return a - b\n\n\n"
    "def double(a: int) -> int:\n    return a * 2\n",
    "tests/test_calc.py": "import pytest\n\nfrom calc import add, double\n\n\n"
    "def test_add():\n    assert add(1, 2) == 3\n\n\n"
    "def test_double():\n    assert double(4) == 8\n",
}


class Project:
    """A workspace, with scripted runs and checks on it.

    A set of changes maps each path to its new text, to None to delete it, or to a pair to replace
    one text with another.
    """

    def __init__(self, root, python, state):
        self.root = root
        self.options = {"toolchains": {"python": str(python)}, "state_dir": state}

    def write(self, changes):
        for name, change in changes.items():
            path = self.root / name
            if change is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(change, tuple):
                assert change[0] in path.read_text()
                change = path.read_text().replace(*change)
            path.write_text(textwrap.dedent(change))
        return self

    def link_node_modules(self):
        (self.root / "node_modules").symlink_to(NODE_MODULES)

    @staticmethod
    def steps(changes):
        def step(path, change):
            if isinstance(change, tuple):
                return call("edit", edits=[{"path": path, "old": change[0], "new": change[1]}])
            if change is None:
                return call("write", path=path, delete=True)
            return call("write", path=path, content=textwrap.dedent(change))

        return [step(path, change) for path, change in changes.items()]

    def agent(self, steps, **options):
        options = {"tools": ["edit", "write"], "approve": True} | self.options | options
        return Agent(ScriptedModel(steps), workspace=self.root, **options)

    async def claim(self, changes, **options):
        """The run of a model that makes these changes, and then insists that it is done."""
        run = await self.agent([*self.steps(changes), *["Done."] * 4], **options).run("Fix it.")
        assert run.changed == sorted(changes), [message.text for message in run.history]
        return run

    def box(self, **options):
        return Toolbox(self.root, **{"tools": ["verify"]} | self.options | options)

    def git(self, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *words], cwd=self.root, check=True, capture_output=True)

    def commit(self):
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")
        return self

    @staticmethod
    def told(run):
        return [e.text for e in run.events if e.type == "told" and e.source == "verify"]


@pytest.fixture(scope="session")
def _python(tmp_path_factory):
    make_pytest_environment(folder := tmp_path_factory.mktemp("verify") / "environment")
    return folder / "bin/python"


@pytest.fixture
def project(workspace, _python, tmp_path, monkeypatch):
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", str(_python))
    return Project(workspace, _python, tmp_path / "state")


@pytest.fixture
def calc(project):
    """A Python project in which `add` is wrong."""
    return project.write(PYTHON)


@pytest.fixture
def go_project(go_workspace, _python, tmp_path):
    return Project(go_workspace, _python, tmp_path / "state")


@pytest.fixture(autouse=True)
def _scripts_need_not_read(all_files_seen):
    pass
