"""Each way to install, into a clean environment, from a copy of the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cookiecutter.exceptions import FailedHookException
from cookiecutter.main import cookiecutter

ROOT = Path(__file__).resolve().parents[1]
UV = Path(sys.executable).with_name("uv")
pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder, *packages):
    run(UV, "venv", "-p", sys.executable, folder)
    install(folder, *packages)
    return folder


def install(folder, *packages):
    run(UV, "pip", "install", "--no-sources", "-p", folder, *packages, cwd=folder)


def tool_names(command, workspace):
    return {tool["name"] for tool in json.loads(run(command, "tools", "--json", cwd=workspace))}


def works(command, workspace):
    (workspace / "app.py").write_text("def answer():\n    return 42\n")
    assert tool_names(command, workspace) >= {"cc", "tr", "sa", "dr", "dep", "cs", "edit", "think"}
    assert "app.py" in run(
        command, "call", "cs", '{"query": "answer", "mode": "def"}', cwd=workspace
    )
    assert json.loads(run(command, "call", "cc", "--json", cwd=workspace))["status"] == "pass"
    client = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}
    hello["params"] = client | {"protocolVersion": "2025-06-18"}
    assert '"serverInfo"' in run(command, "mcp", input=json.dumps(hello) + "\n", cwd=workspace)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for words in "init", "add .", "-c user.name=test -c user.email=test@example.com commit -m copy":
        run("git", *words.split(), cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheels(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    run(UV, "build", "--all-packages", "--wheel", "--out-dir", folder, cwd=checkout)
    return {wheel.name.partition("-")[0]: wheel for wheel in folder.glob("tar_*.whl")}


def test_pip_installs_from_a_git_url(checkout, tmp_path, workspace):
    """pip clones the URL and installs the folder, so this covers `pip install .` too."""
    folder = environment(tmp_path / "env", "pip", "hatchling")
    quickly = ["--no-compile", "--no-build-isolation"]  # Or it installs hatchling for each member.
    run(folder / "bin/pip", "install", *quickly, f"git+{checkout.as_uri()}", cwd=tmp_path)
    works(folder / "bin/tarloop", workspace)


def test_uv_installs_it_as_a_tool(checkout, tmp_path, workspace):
    folders = {"UV_TOOL_DIR": f"{tmp_path}/tools", "UV_TOOL_BIN_DIR": f"{tmp_path}/bin"}
    command = [UV, "tool", "install", "-p", sys.executable, f"git+{checkout.as_uri()}"]
    run(*command, cwd=tmp_path, env=os.environ | folders)
    works(tmp_path / "bin/tarloop", workspace)


def test_the_member_wheels_install(wheels, tmp_path, workspace):
    works(environment(tmp_path / "env", *wheels.values()) / "bin/tarloop", workspace)


def test_no_member_takes_a_strangers_package_of_our_name(wheels, tmp_path):
    (stranger := tmp_path / "stranger").mkdir()
    (stranger / "tar_core.py").touch()
    for version in "0.1.0", "9.0":
        project = f'[project]\nname = "tar-core"\nversion = "{version}"\n'
        (stranger / "pyproject.toml").write_text(project)
        run(UV, "build", "--wheel", "--out-dir", tmp_path / "index", cwd=stranger)
    run(UV, "venv", "-p", sys.executable, tmp_path / "env")
    command = [UV, "pip", "install", "-p", "env", "--no-index", "--find-links", "index"]
    for name in wheels.keys() - {"tar_core"}:
        done = subprocess.run(
            [*command, wheels[name]], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode
    assert "tar-core" not in run(UV, "pip", "list", "-p", "env", cwd=tmp_path)
    assert run(*command, "tar-core", cwd=tmp_path) == ""  # The stranger's was there to be taken.


def test_a_plugin_from_the_template_comes_survives_an_upgrade_and_goes(
    checkout, wheels, tmp_path, workspace
):
    folder = environment(tmp_path / "env", "pytest", wheels["tar_core"])
    answers = {"tool_name": "is_json", "description": 'Say whether it\'s "JSON".'}
    template = str(ROOT / "cookiecutter-tool")
    config = {"replay_dir": str(tmp_path / "replay")}
    plugin = cookiecutter(
        template, no_input=True, extra_context=answers, output_dir=tmp_path, default_config=config
    )
    install(folder, plugin)
    assert "4 passed" in run(folder / "bin/pytest", cwd=plugin)
    run(UV.with_name("ruff"), "check", "--isolated", "--ignore", "I", plugin)

    install(folder, wheels["tar_cli"], wheels["tar_toolkit"], wheels["tar_changes"])
    command, call = folder / "bin/tarloop", ["call", "is_json", '{"text": "[]"}']
    assert run(command, *call, cwd=workspace) == "Valid JSON: a list.\n"
    install(folder, checkout / "tar_tool_think")
    assert tool_names(command, workspace) == {"is_json", "think"}

    later = shutil.copytree(checkout, tmp_path / "later", ignore=shutil.ignore_patterns(".git"))
    names = "core", "toolkit", "plugins/changes", "cli", "tar_tool_think"
    members = [later / name for name in names]
    for manifest in (member / "pyproject.toml" for member in members):
        manifest.write_text(manifest.read_text().replace("0.1.0+src", "0.2.0+src"))
    install(folder, *members)
    assert run(command, "--version") == "tarloop 0.2.0+src\n"
    assert run(command, *call, cwd=workspace) == "Valid JSON: a list.\n"
    run(UV, "pip", "check", "-p", folder)

    run(UV, "pip", "uninstall", "-p", folder, "tar-tool-is-json")
    assert tool_names(command, workspace) == {"think"}


@pytest.mark.needs("cc", "make")
def test_a_pack_from_the_template_reaches_verified_and_any_pack_can_go(checkout, wheels, tmp_path):
    """The commands are those of the page, after the lines that make the environment."""
    folder = environment(tmp_path / "env", "pytest", "cookiecutter", *wheels.values())
    (tmp_path / "tarloop").symlink_to(checkout)
    page = (ROOT / "docs/packs/README.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)).split("\n", 2)[2]
    script = script.replace("pip install", f"{UV} pip install --no-sources -p {folder}")
    who = {"NAME": "test", "EMAIL": "test@example.com"}
    env = {f"GIT_{role}_{key}": who[key] for role in ("AUTHOR", "COMMITTER") for key in who}
    (tmp_path / "cookiecutter.yaml").write_text(f"replay_dir: {tmp_path}/replay\n")
    env |= {"COOKIECUTTER_CONFIG": f"{tmp_path}/cookiecutter.yaml"}
    env |= {"PATH": f"{folder}/bin{os.pathsep}{os.environ['PATH']}"}
    printed = run("sh", "-ec", script, cwd=tmp_path, env=os.environ | env)
    assert "1 passed" in printed
    assert re.search("^verified", printed, re.M), printed
    run(UV.with_name("ruff"), "check", "--isolated", "--ignore", "I", tmp_path / "tar-lang-c")

    command, shop = folder / "bin/tarloop", tmp_path / "shop"
    (shop / "app.py").write_text("def answer():\n    return 42\n")
    (shop / "main.go").write_text("package main\n\nfunc answer() {}\n")
    find = [command, "call", "cs", '{"query": "answer", "mode": "def"}']
    assert "main.go" in run(*find, cwd=shop)
    run(UV, "pip", "uninstall", "-p", folder, "tar-lang-go", "tar-lang-node", "tar-lang-rust")
    assert "main.go" not in run(*find, cwd=shop)
    result = subprocess.run(
        [command, "call", "cc", '{"paths": ["main.go"]}', "--json"], cwd=shop, capture_output=True
    )
    assert json.loads(result.stdout)["status"] == "unknown"
    (shop / "main.go").unlink()
    works(command, shop)
    (shop / "app.py").unlink()
    run(UV, "pip", "uninstall", "-p", folder, "tar-lang-python")
    assert run(command, "verify", cwd=shop).startswith("verified")


def test_the_template_refuses_a_name_that_cannot_work(tmp_path, capfd):
    with pytest.raises(FailedHookException):
        cookiecutter(
            str(ROOT / "cookiecutter-tool"),
            no_input=True,
            extra_context={"tool_name": "My Tool"},
            output_dir=tmp_path,
            default_config={"replay_dir": str(tmp_path / "replay")},
        )
    assert "like word_count" in capfd.readouterr().err
