"""The manual's links lead somewhere, and its commands, code and settings work as printed.

The pages on embedding and on plugins have tests of their own.
"""

import ast
import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
from environments import make_environment, make_pytest_environment
from opentelemetry import trace

from tarloop import Agent, CannotCheck, Section, Settings, Toolbox, timeless
from tarloop.testing import ScriptedModel

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])
TESTED_ELSEWHERE = (
    "docs/embedding.md",
    "docs/plugins.md",
    "docs/packs/README.md",
    "examples/sql-plugin/README.md",
)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)

SHOP = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "shop.py": "RATE = 3\n\n\nclass Cart:\n    def total(self):\n        return 1\n",
    "src/app.py": "",
    "Makefile": "check report:\n\ttrue\n",
    "tests/test_cart.py": "import unittest\n\nimport shop\n\n\nclass Total(unittest.TestCase):\n"
    "    def test_it(self):\n        self.assertEqual(shop.Cart().total(), 1)\n",
    "tests/__init__.py": "",
}
# The project behind the session that opens each tool's page.
SESSIONS = {
    "cc": {
        "tsconfig.json": "{}",
        "package.json": "{}",
        "src/lib.ts": 'export const size = () => "large";\n',
        "src/use.ts": 'import { size } from "./lib";\nexport const n: number = size();\n',
    },
    "cs": SHOP,
    "dep": {
        "requirements.txt": "flask==3.1.2\n",
        "SITE/flask-3.1.2.dist-info/METADATA": "Name: flask\nVersion: 3.1.2\n"
        "Requires-Dist: werkzeug>=3.1.0\n",
        "SITE/werkzeug-3.1.3.dist-info/METADATA": "Name: werkzeug\nVersion: 3.1.3\n",
    },
    "dr": {"app.py": ""},
    "sa": {"app.py": 'eval(input())\nn: int = "a"\n'},
    "sh": {"util.py": "", "main.py": "import util\n"},
    "tr": {
        "prices.py": "def mean(prices):\n    return sum(prices) / len(prices)\n",
        "test_cart.py": "from prices import mean\n\n\ndef test_one():\n    assert mean([1]) == 1\n"
        "\n\ndef test_empty():\n    assert mean([]) == 0\n"
        "\n\ndef test_none():\n    assert mean(()) == 0\n",
    },
}


def blocks(*languages):
    return [
        pytest.param(code, id=f"{name}-{number}")
        for page in PAGES
        if (name := str(page.relative_to(ROOT))) not in TESTED_ELSEWHERE
        for number, (language, code) in enumerate(FENCE.findall(page.read_text()))
        if language in languages
    ]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def answer_at_once(request):
    """Only `doctor --try-model` gets a call."""
    tools = [tool["function"]["name"] for tool in request.get("tools", ())]
    return ("ping", {"word": "hello"}) if tools == ["ping"] else "Done."


@pytest.fixture
def shop(workspace, tarloop, chat_server, monkeypatch):
    """A repository with a run in it, and a model that answers at once."""
    write(workspace, SHOP)
    commit = "git -c user.name=A -c user.email=a@example.invalid commit -qm A"
    script = f"git init -qb main; git add .; {commit}; git update-ref refs/remotes/origin/main @"
    subprocess.run(["sh", "-ec", script], cwd=workspace, check=True)
    make_environment(workspace / ".venv")
    monkeypatch.setenv("TARLOOP_MODEL", "openai-chat:scripted")
    monkeypatch.setenv("TARLOOP_BASE_URL", chat_server(answer_at_once).url)
    monkeypatch.chdir(workspace)
    Agent(tools=[]).run_sync("Hello", trace=workspace.parent / "trace.jsonl")
    return workspace


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors(target), (page, path, anchor)
    listed = set(re.findall(r"\]\((docs/[\w/]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")}


@pytest.mark.parametrize(
    "tool", [pytest.param(t, marks=pytest.mark.needs("tsc")) for t in SESSIONS]
)
def test_a_tools_page_opens_with_what_the_tool_prints(tool, tarloop, workspace):
    site = (make_pytest_environment if tool == "tr" else make_environment)(workspace / ".venv")
    write(
        workspace, {name.replace("SITE", str(site)): text for name, text in SESSIONS[tool].items()}
    )
    if tool == "cc":
        (workspace / "node_modules").symlink_to(ROOT / ".tools/node/node_modules")
    language, session = FENCE.search((ROOT / f"docs/tools/{tool}.md").read_text()).groups()
    typed, printed = session.split("\n", 1)
    assert language == "console"

    def steady(text):  # Without versions, times and the lines of Python's own library.
        return re.sub(r"(?<=\.py:)\d+\)|\d+(\.\d+)+", "N", timeless(text))

    real = tarloop(*shlex.split(typed)[2:]).stdout
    assert steady(real) == steady(printed), real


@pytest.mark.parametrize("code", [b for b in blocks("sh") if "tarloop " in b.values[0]])
def test_the_commands_work(code, shop, tarloop, tmp_path):
    shutil.copytree(ROOT / "examples/repair/project", tmp_path / "repair")
    instead = {
        r" --(model|base-url) \S+": "",
        r"\bOTEL_\w+=\S+": "",
        r"~/code/shop": ".",
        r"/tmp/shop": str(tmp_path / "repair"),
        r" examples/": f" {ROOT}/examples/",
        r" RUN\b": " last",
        # These take minutes or serve for ever, so only their options are checked.
        r"tarloop (eval|mine|mcp(?= --http)) ": r"tarloop \1 --help ",
        r" &$": "",
    }
    lines = re.findall(r"^(?:exec |\w+=\S+ )*tarloop .*", code.replace("\\\n", ""), re.M)
    for line in lines:
        for pattern, replacement in instead.items():
            line = re.sub(pattern, replacement, line)
        path = f"{Path(tarloop.path).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["sh", "-c", line],
            env=os.environ | {"PATH": path},
            input="",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, (line, done.stdout, done.stderr)


@pytest.mark.parametrize("code", blocks("python"))
async def test_the_code_runs(code, shop):
    (shop / ".venv/bin/mypy").symlink_to(shutil.which("true"))
    shutil.copy(shop.parent / "trace.jsonl", shop)
    code = code.replace("ollama:qwen3", "openai-chat:scripted")
    if "run_sync" in code:
        subprocess.run([sys.executable, "-c", code], check=True)
        return
    async with Toolbox(approve=True) as box, box.record("An example") as ctx:
        from tar_toolkit.workspace import Workspace

        result = await ctx.call("cc")
        given = {
            "ctx": ctx,
            "agent": Agent(ScriptedModel(["Done."]), tools=[]),
            "tracer": trace.get_tracer("example"),
            "earlier": result,
            "result": result,
            "older_tree": await ctx.service(Workspace).current(),
            "CannotCheck": CannotCheck,
            "Toolbox": Toolbox,
        }
        running = eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), given)
        if inspect.isawaitable(running):
            await running


@pytest.fixture(scope="module")
def sections():
    for path in [*ROOT.glob("*/src/**/*.py"), *ROOT.glob("plugins/*/src/**/*.py")]:
        if "(Section):" in path.read_text():
            module = str(path.with_suffix("")).rpartition("/src/")[2].removesuffix("/__init__")
            import_module(module.replace("/", "."))
    ours = [kind for kind in Section.__subclasses__() if kind.__module__.startswith("tar_")]
    ours += [inner for kind in ours for inner in kind.__subclasses__()]
    return {kind.table: kind for kind in ours if hasattr(kind, "table")}


def is_settings(block):
    """As opposed to a host's settings, or a task."""
    return not tomllib.loads(block.values[0]).keys() & {"mcp_servers", "description"}


@pytest.mark.parametrize("code", list(filter(is_settings, blocks("toml"))))
def test_the_settings_are_valid(code, sections, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("TARLOOP_CONFIG", str(tmp_path / "config.toml"))
    (tmp_path / "config.toml").write_text(code.replace("~/code/shop", str(workspace)))
    settings = Settings.load(workspace)
    assert settings.model_extra
    for table in settings.model_extra:
        settings.section(sections[table])


def test_the_json_parses():
    assert all(json.loads(block.values[0]) for block in blocks("json"))
