"""Files that are secret if git ignores them, and ordinary source if it does not."""

import subprocess

import pytest

from tar_toolkit.workspace import Workspace
from tarloop import Agent, Toolbox, tool
from tarloop.testing import ScriptedModel, call

pytestmark = pytest.mark.needs("git")
SETTINGS = [
    "secrets.yaml",
    "infra/terraform.tfvars",
    "infra/prod.auto.tfvars.json",
    "config/Secrets.prod.yml",
    "k8s/db-secret.yaml",
    "client_secret_12.apps.json",
    "gcp-service-account.json",
    "kubeconfig",
]
OTHERS = ["app/secrets.py", "secrets/db_password", "config/prod.secret.exs", "auth.json"]


def put(root, *paths, text="hunter2\n"):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def git(root, *words):
    subprocess.run(["git", *words], cwd=root, check=True, capture_output=True)


@pytest.fixture
def ws(workspace):
    git(workspace, "init")
    found = Toolbox(workspace, tools=[]).context.service(Workspace)
    yield found
    found.close()


def hidden(ws, paths):
    """Those that the file tools refuse, which must be those that the sandbox is told to hide."""
    refused = [path for path in paths if ws.is_secret(path)]
    covered = ws.secret_paths()
    assert refused == [p for p in paths if any(map((ws.root / p).is_relative_to, covered))]
    assert not set(refused) & set(ws.scan().files)
    return refused


def test_they_are_hidden_while_ignored_and_untracked(ws):
    put(ws.root, *(paths := SETTINGS + OTHERS))
    assert hidden(ws, paths) == []
    put(ws.root, ".gitignore", text="\n".join(paths))
    assert hidden(ws, paths) == paths
    git(ws.root, "add", "--force", ".")
    assert hidden(ws, paths) == []
    assert set(paths) < set(ws.scan().files)


@pytest.mark.parametrize("rule", ["secrets", "secrets/", "secrets/*\n!secrets/README"])
def test_an_ignored_folder_of_secrets(ws, rule):
    put(ws.root, "secrets/db", "secrets/eu/db")
    put(ws.root, ".gitignore", text=rule)
    assert hidden(ws, ["secrets/db", "secrets/eu/db"]) == ["secrets/db", "secrets/eu/db"]


def test_in_an_ignored_folder_settings_are_hidden_but_not_code_or_packages(ws):
    settings = [f"deploy/{path}" for path in SETTINGS]
    harmless = [
        "build/lib/app/secrets.py",
        "build/lib/app/secrets/vault.py",
        "deploy/charts/db/templates/secrets.yaml",
        "deploy/clone/secrets.yaml",
        "deploy/secrets.yaml.example",
        "node_modules/secrets/index.js",
        ".venv/lib/python3.11/site-packages/sdk/secrets.json",
        "app/secrets/__pycache__/vault.pyc",
    ]
    put(ws.root, *settings, *harmless)
    put(ws.root, ".gitignore", text="deploy\nbuild\n.venv\nnode_modules\n__pycache__")
    git(ws.root / "deploy/clone", "init")
    assert hidden(ws, settings + harmless) == settings


def test_a_backup_or_swap_file_is_as_secret_as_its_original(ws):
    copies = ["prod.env.bak", "tls.key~", "#.env#", ".secrets.yaml.swp", "terraform.tfvars.orig"]
    put(ws.root, *copies, *(others := ["shop.py~", ".shop.py.swp", "chart/secrets.yaml.bak"]))
    put(ws.root, ".gitignore", text="/secrets.yaml\n*.tfvars")
    assert hidden(ws, copies + others) == copies


def test_the_user_can_show_one_or_always_hide_one(workspace):
    put(workspace, ".gitignore", text="*.tfvars")
    files = {"secrets": ["!test.tfvars", "secrets.yaml"]}
    ws = Toolbox(workspace, tools=[], files=files).context.service(Workspace)
    assert (ws.is_secret("test.tfvars"), ws.is_secret("secrets.yaml")) == (False, True)


async def test_editing_the_ignore_file_uncovers_nothing(workspace):
    async def once(name, **arguments):
        box = Toolbox(workspace, tools=[name], approve=True, one_shot=True)
        return await box.call(name, arguments)

    put(workspace, "secrets.yaml", "deploy/eu/terraform.tfvars")
    put(workspace, ".gitignore", text=(rules := "secrets.yaml\ndeploy\n"))
    edited = await once("edit", edits=[{"path": ".gitignore", "old": rules, "new": ""}])
    assert edited.status == "ok"
    for path in ("secrets.yaml", "deploy/eu/terraform.tfvars"):
        assert "hidden" in (await once("read", path=path)).text
    assert (await once("cs", query="hunter2")).data["total"] == 0


async def test_a_file_that_becomes_secret_is_not_taken_for_deleted(workspace):
    put(workspace, "secrets.yaml")

    @tool(effects="write")
    def ignore() -> None:
        put(workspace, ".gitignore", text="secrets.yaml\n")

    model = ScriptedModel([call("ignore"), *["Done."] * 4])
    run = await Agent(model, workspace=workspace, tools=[ignore], approve=True).run("Ignore it")
    assert run.changed == [".gitignore"]
    assert "hunter2" not in run.trace.read_text()
