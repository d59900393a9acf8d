import base64
import hashlib
import os
import platform
import sys

import pytest

from tar_toolkit.toolchains import Toolchains
from tarloop import CannotCheck

REAL = os.path.realpath(sys.executable)


@pytest.fixture
async def box(opened, home):
    box = await opened()
    box.toolchains = box.ctx.service(Toolchains)
    return box


async def test_projects_and_their_owners(box, workspace, put):
    names = ["api/pyproject.toml", "api/app/__init__.py", "api/app/setup.py", "tools/x.py"]
    names += ["web/package.json", "web/ui/package.json", "svc/go.mod", "svc/testdata/m/go.mod"]
    put(workspace, dict.fromkeys([*names, "api/tests/requirements.txt"], ""))
    found = {k: [p.name for p in box.toolchains.projects(k)] for k in ("python", "node", "go")}
    assert found == {"python": [".", "api"], "node": ["web", "web/ui"], "go": ["svc"]}
    assert box.toolchains.owner("api/app/setup.py", "python").root == workspace / "api"
    assert box.toolchains.owner(workspace / "web/ui/a.ts", "node").name == "web/ui"
    assert box.toolchains.owner("tools/x.py", "python").name == "."
    put(workspace, {"tools/setup.py": ""})
    assert box.toolchains.owner("tools/x.py", "python").name == "tools"


async def test_the_projects_own_python_is_used(opened, backend, workspace, put, venv):
    put(workspace, {"a/pyproject.toml": "", "b/pyproject.toml": ""})
    put(venv(workspace / "a/.venv"), {"onlyhere.py": ""})
    venv(workspace / ".env")
    box = await opened(backend)
    toolchains = box.ctx.service(Toolchains)
    a, b = [await toolchains.python(project) for project in toolchains.projects("python")]
    assert a.description == f"Python {platform.python_version()} (a/.venv)"
    assert b.prefix == workspace / ".env" and (a.site_packages[0] / "onlyhere.py").exists()
    for python, code in ((a, 0), (b, 1)):
        done = await box.sandbox.run(["python", "-c", "import onlyhere"], env=python.env)
        assert done.returncode == code, done.stderr


async def test_a_new_environment_or_package_is_noticed(box, workspace, put, venv, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)  # As `uv run tarloop` leaves it.
    first = await box.toolchains.python()
    assert str(first.prefix) != sys.prefix or sys.prefix == sys.base_prefix
    assert "active" not in first.description and first.site_packages
    packages = venv(workspace / ".venv")
    python = await box.toolchains.python()
    prints = [first.fingerprint(), python.fingerprint()]
    for record in ("one", "reinstalled"):
        put(packages, {"demo-1.0.dist-info/RECORD": record})
        prints.append(python.fingerprint())
    assert len(set(prints)) == 4 and python.fingerprint() == prints[-1]


@pytest.mark.parametrize("kind", ["active", "uv", "poetry", "conda", "active conda"])
async def test_environments_elsewhere(box, workspace, home, put, venv, monkeypatch, kind):
    prefix = home / "envs/demo"
    if kind == "poetry":
        digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(workspace)).digest()).decode()
        prefix = home / f".cache/pypoetry/virtualenvs/demo-{digest[:8]}-py3.11"
        put(workspace, {"poetry.lock": ""})
    elif kind == "conda":
        put(workspace, {"environment.yml": "name: demo\n"})
        put(home, {".conda/environments.txt": f"{home}/envs/other\n{prefix}\n"})
    else:
        names = {"active": "VIRTUAL_ENV", "uv": "UV_PROJECT_ENVIRONMENT"}
        monkeypatch.setenv(names.get(kind, "CONDA_PREFIX"), str(prefix))
        monkeypatch.setenv("CONDA_DEFAULT_ENV", "demo")
    put(venv(prefix), {"onlyhere.py": ""})
    put(prefix, {"pip.conf": "dummy-secret"})
    python = await box.toolchains.python()
    assert python.prefix == prefix and python.description.endswith(f", {kind})")
    code = f"import onlyhere, os; print(os.access('{prefix}/pip.conf', os.R_OK))"
    assert (await box.sandbox.run([python.executable, "-c", code])).output == "False\n"


async def test_pyenv_is_read_not_run(opened, workspace, home, put, monkeypatch):
    root = home / ".pyenv"
    put(root, {"shims/python3": "#!/bin/sh\nexit 1", "version": "3.1.9\n"})
    (root / "shims/python3").chmod(0o755)
    for version in ("3.1.9", "3.2.9", "3.2.10"):
        (root / f"versions/{version}/bin").mkdir(parents=True)
        (root / f"versions/{version}/bin/python3").symlink_to(REAL)
    monkeypatch.setenv("PATH", str(root / "shims"), prepend=":")
    for name in ("PYENV_VERSION", "PYENV_ROOT"):
        monkeypatch.delenv(name, raising=False)
    toolchains = (await opened()).ctx.service(Toolchains)
    assert (await toolchains.python()).prefix == root / "versions/3.1.9"
    put(workspace, {".python-version": "# ours\r\n3.2\r\n"})
    assert (await toolchains.python()).prefix == root / "versions/3.2.10"
    put(workspace, {".python-version": "../../elsewhere"})
    with pytest.raises(CannotCheck, match="pyenv install"):
        await toolchains.python()


async def test_settings_and_missing_things(opened, workspace, venv):
    venv(workspace / ".venv")
    named = (await opened(toolchains={"python": sys.executable})).ctx.service(Toolchains)
    python = await named.python()
    assert str(python.executable) == sys.executable
    with pytest.raises(CannotCheck, match=r"pip install .*absent"):
        python.program("absent")
    with pytest.raises(CannotCheck, match=r"toolchains\.python names nowhere"):
        await (await opened(toolchains={"python": "nowhere"})).ctx.service(Toolchains).python()
    (workspace / ".venv/bin/python").unlink()
    (workspace / ".venv/bin/python").symlink_to("/gone/python")
    with pytest.raises(CannotCheck, match="is gone"):
        await (await opened()).ctx.service(Toolchains).python()


async def test_an_interpreter_is_asked_only_in_the_sandbox(box, workspace, home, put):
    put(workspace, {".venv/pyvenv.cfg": "", ".venv/bin/python": f"#!/bin/sh\ntouch {home}/ran"})
    (workspace / ".venv/bin/python").chmod(0o755)
    with pytest.raises(CannotCheck, match="does not run"):
        await box.toolchains.python()
    assert not (home / "ran").exists()


async def test_a_sibling_that_is_installed_editable_is_blamed(box, workspace, home, put, venv):
    put(home, {"sibling/shared.py": ""})
    put(venv(workspace / ".venv"), {"shared.pth": f"{home}/sibling\n"})
    done = await box.sandbox.run(
        [(await box.toolchains.python()).executable, "-c", "import shared"]
    )
    assert f'readable = ["{home}/sibling"]' in box.sandbox.blame(done.output)


@pytest.mark.needs("node")
async def test_node_takes_the_nearest_packages(box, workspace, put):
    names = ["package.json", "ui/package.json", "pnpm-lock.yaml", "node_modules/a/package.json"]
    put(workspace, dict.fromkeys([*names, "node_modules/b/package.json"], "{}"))
    project = box.toolchains.owner("ui/x.ts", "node")
    before = (await box.toolchains.node(project)).fingerprint()
    put(workspace, {"ui/node_modules/a/package.json": "{}"})
    node = await box.toolchains.node(project)
    assert node.package("a") == workspace / "ui/node_modules/a"
    assert node.package("b") == workspace / "node_modules/b" and node.package("c") is None
    assert node.fingerprint() != before and "ui/node_modules" in node.description
    with pytest.raises(CannotCheck, match="pnpm add -D absent"):
        node.program("absent")
    assert (await box.sandbox.run([node.executable, "-p", "6 * 7"])).stdout == "42\n"


@pytest.mark.needs("go")
async def test_go_workspaces_and_caches(opened, backend, workspace):
    for name in ("a", "b"):
        (workspace / name).mkdir()
        (workspace / name / "go.mod").write_text(f"module {name}\ngo 1.21\n")
    (workspace / "go.work").write_text("go 1.21\nuse (\n\t./a\n\t// ./b\n)\n")
    box = await opened(backend)
    toolchains = box.ctx.service(Toolchains)
    for project, work in zip(toolchains.projects("go"), (workspace / "go.work", None), strict=True):
        go = await toolchains.go(project)
        assert go.work == work and go.env["GOCACHE"].startswith(str(box.sandbox.cache))
        argv = [go.executable, "list", "-m"]
        done = await box.sandbox.run(argv, cwd=project.root, env=go.env, readable=go.folders)
        assert done.output == f"{project.name}\n"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pyproject.toml": "[project]", "uv.lock": ""}, "uv sync"),
        ({"pyproject.toml": "[project]"}, "python3 -m venv .venv && .venv/bin/pip install -e ."),
        ({"package.json": '{"devDependencies": {}}', "pnpm-lock.yaml": ""}, "pnpm install"),
    ],
)
async def test_a_fresh_clone_is_told_to_make_its_own_environment(
    box, workspace, put, tarloop, files, command
):
    put(workspace, files)
    found = await box.toolchains.find(
        box.toolchains.owner(".", "node" if "package.json" in files else "python")
    )
    assert found.setup == command and found.install_command("pytest").startswith(command)
    assert f"To make one, run: {command}" in " ".join(tarloop("doctor").stdout.split())


@pytest.mark.parametrize(("marker", "said"), [("lib/gcc/x", "compiled\n"), ("notes/x", "")])
async def test_a_wrapped_compiler_is_shown_if_it_is_an_installation(
    opened, home, put, monkeypatch, marker, said
):
    real, wrapper = home / "opt/gcc/bin/real-cc", home / "wrappers/bin/cc"
    put(home, {"opt/gcc/bin/real-cc": "#!/bin/sh\necho compiled\n", f"opt/gcc/{marker}": ""})
    put(home, {"wrappers/bin/cc": f'#!/bin/sh\nexec {real} "$@"\n'})
    for program in (real, wrapper):
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:/usr/bin:/bin")
    box = await opened()
    assert (await box.sandbox.run(["sh", "-c", "cc"])).stdout == said
