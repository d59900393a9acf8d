"""`install`, from indexes that the tests set up."""

import json
import subprocess
import sys
from unittest.mock import ANY

import pytest

from tar_toolkit.toolchains import own_program
from tarloop import Toolbox

# It has no dependencies, generates a file as a version plugin does, and tries the index.
BACKEND = """
import os, socket, zipfile

def build_editable(out, *_, **__):
    reached = socket.socket().connect_ex(("127.0.0.1", PORT)) == 0
    with open("src/shop/_version.py", "w") as file:
        file.write(f"REACHED = {reached}")
    with open("stray.py", "w"):
        pass
    with zipfile.ZipFile(f"{out}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shop.pth", os.path.abspath("src"))
        info = "shop-1.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\nshop = shop:main\\n")
        wheel.writestr(f"{info}/RECORD", "")
"""
PYPROJECT = """[project]
name = "shop"
dynamic = ["version"]
requires-python = ">=3.11"
dependencies = ["jinja2"]  # Templates.

[dependency-groups]
tests = ["asgiref"]
docs = ["flask"]

[build-system]
requires = ["builder"]
build-backend = "builder"
"""


@pytest.fixture
def install(project):
    async def install(*packages, answer=lambda: True, **settings):
        """Returns the result, and what the user was shown."""
        shown, before = [], project.contents()

        def approve(approval):
            assert project.contents() == before
            shown.append(approval.preview)
            return answer()

        async with Toolbox(project.root, tools=["dep"], approve=approve, **settings) as box:
            result = await box.call("dep", {"action": "install", "packages": packages})
        return result, "".join(shown)

    return install


def run(project, *argv):
    return subprocess.check_output(argv, cwd=project.root, text=True).strip()


@pytest.fixture
def shop(project, flask):
    backend = BACKEND.replace("PORT", str(project.index.http.server_port))
    project.index.wheel("builder", "1", files={"builder.py": backend})
    main = (
        "def main():\n    import jinja2, shop._version as v\n    print(jinja2.VERSION, v.REACHED)"
    )
    project.write(
        {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": main, ".gitignore": "_version.py"}
    )


@pytest.mark.parametrize("backend", ["namespaces", "landlock"])
async def test_a_fresh_clone_gets_its_environment(project, shop, install, backend):
    result, shown = await install(sandbox={"backend": backend})
    assert result.status == "ok", result.text
    for name in ("+jinja2 3.1.6", "+markupsafe 3.0.2", "+asgiref", "+shop 1", "_version.py"):
        assert name in shown
    assert "flask" not in shown and not (project.root / "stray.py").exists()
    assert run(project, project.root / ".venv/bin/shop") == "3.1.6 False"
    listed = run(project, own_program("uv"), "pip", "freeze", "-q", "--no-cache", "-p", ".venv")
    assert f"-e {project.root.as_uri()}" in listed.splitlines()
    assert await install() == (ANY, "")


async def test_uv_lock_decides_and_is_kept_up_to_date(project, shop, install):
    static = PYPROJECT.replace('dynamic = ["version"]', 'version = "1"')
    project.write({"pyproject.toml": static})
    run(project, own_program("uv"), "lock", "-q", "--no-cache", "-p", sys.executable)
    lock = project.root / "uv.lock"
    project.write(
        {"pyproject.toml": PYPROJECT, "uv.lock": lock.read_text().replace('version = "1"\n', "")}
    )
    project.index.wheel("jinja2", "4.0.0")
    project.index.wheel("tiny", "1.5")
    result, shown = await install("tiny")
    assert "+jinja2 3.1.6" in shown and '+name = "tiny"' in shown, result.text
    manifest = (project.root / "pyproject.toml").read_text()
    assert '"tiny>=1.5"' in manifest and "# Templates." in manifest
    assert 'name = "shop"\nsource = { editable = "." }' in lock.read_text()
    assert (await project.dep("check")).status == "pass"


async def test_adding_keeps_the_rest_and_a_failure_keeps_all(project, flask, install):
    project.write({"requirements.txt": "flask==3.0.3  # The server.\r\nwerkzeug==3.0.6\r\n"})
    project.index.wheel("mine", "1")
    project.index.wheel("broken", "1")
    project.index.pages["/files/broken-1-py3-none-any.whl"] = ("text/plain", b"No archive.")
    project.venv("flask-3.0.3", "werkzeug-3.0.6", "jinja2-3.1.6", "markupsafe-2.1.5", "mine-1")
    before = project.contents()
    for request, answer, status in [
        ("flask==3.1.2", True, "fail"),
        ("broken", True, "fail"),
        ("asgiref", False, "error"),
    ]:
        result, _ = await install(request, answer=lambda answer=answer: answer)
        assert (result.status, project.contents()) == (status, before), result.text

    mine = {"requirements.txt": "flask==3.0.3  # Mine.\r\nwerkzeug==3.0.6\r\n"}
    result, _ = await install("asgiref", answer=lambda: project.write(mine) or True)
    assert "has just changed" in result.text
    assert project.contents() == before | {project.root / k: v.encode() for k, v in mine.items()}

    result, shown = await install("flask==3.1.2", "werkzeug>=3.1", "asgiref")
    assert "flask 3.0.3 -> 3.1.2" in shown, result.text
    lines = b"flask==3.1.2  # Mine.\r\nwerkzeug>=3.1\r\nasgiref==3.9.1\r\n"
    assert (project.root / "requirements.txt").read_bytes() == lines
    code = "import flask, markupsafe, mine; print(flask.VERSION, markupsafe.VERSION)"
    assert run(project, project.root / ".venv/bin/python", "-c", code) == "3.1.2 2.1.5"
    assert (await project.dep("check")).status == "pass"


@pytest.mark.needs("npm")
async def test_npm_keeps_to_its_lock_and_runs_no_script(project, index, install):
    index.npm("left", "1.0.0", scripts={"postinstall": "exit 1"})
    index.npm("right", "2.0.0")
    manifest = {"name": "app", "workspaces": ["part"], "dependencies": {"left": "^1"}}
    part = {"name": "part", "version": "1.0.0", "scripts": {"prepare": "exit 1"}}
    project.write({"package.json": manifest, "part/package.json": part, "part/index.js": ""})
    run(project, "npm", "install", "--package-lock-only", "--ignore-scripts", "--no-audit")
    index.npm("left", "1.1.0")
    result, shown = await install()
    assert "+left 1.0.0" in shown and "scripts of left were not run" in result.text
    result, shown = await install("right")
    assert result.data["projects"][0]["changed"] == ["package-lock.json", "package.json"]
    saved = json.loads((project.root / "package.json").read_text())
    assert saved["dependencies"] == {"left": "^1", "right": "^2.0.0"}
    code = "require('part'); console.log(require('left').version, require('right').version)"
    assert run(project, "node", "-e", code) == "1.0.0 2.0.0"


@pytest.mark.needs("go")
async def test_go_fills_the_module_cache_only_once_approved(project, go_proxy, home, install):
    go_proxy("leaf", "v1.0.0", "const N = 1")
    main = 'package app\n\nimport "example.test/leaf"\n\nconst N = leaf.N\n'
    project.write({"go.mod": "module app\n\ngo 1.21\n", "app.go": main})
    result, shown = await install("example.test/leaf@1.0.0", answer=lambda: False)
    assert "+example.test/leaf v1.0.0" in shown and not (home / "go/pkg/mod").exists()
    result, _ = await install("example.test/leaf@1.0.0")
    assert result.data["projects"][0]["changed"] == ["go.mod", "go.sum"], result.text
    assert (await project.dep("check")).status == "pass"
