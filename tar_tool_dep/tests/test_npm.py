import json
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.needs("npm", "node")


@pytest.fixture(autouse=True)
def packages(index):
    index.npm("leaf", "1.0.0")
    index.npm("leaf", "1.1.0")
    for version in ("1.0.0", "2.0.0"):
        index.npm("core", version, dependencies={"leaf": "^1.0.0"})
    index.npm("@acme/plugin", "1.0.0", peerDependencies={"core": "^1.0.0"})


def install(project, **manifest):
    project.write({"package.json": {"name": "app", "version": "1.0.0", **manifest}})
    command = ["npm", "install", "--silent", "--no-audit", "--no-update-notifier"]
    subprocess.run(command, cwd=project.root, check=True)


def edit(project, name, change):
    document = json.loads((project.root / name).read_text())
    change(document)
    project.write({name: document})


def found(result):
    return {(f["kind"], f["package"]) for f in result.data["projects"][0]["findings"]}


async def test_check_and_why(project):
    install(project, dependencies={"core": "^1.0.0"}, devDependencies={"@acme/plugin": "1"})
    assert (await project.dep("check")).status == "pass"
    result = await project.dep("why", "leaf")
    assert "package.json:5 -> core 1.0.0 (^1.0.0) -> leaf 1.1.0 (^1.0.0)" in result.text

    edit(project, "node_modules/leaf/package.json", lambda d: d.update(version="1.0.0"))
    assert "has leaf 1.1.0, but 1.0.0 is installed" in (await project.dep("check")).text
    edit(project, "node_modules/core/package.json", lambda d: d.update(version="2.0.0"))
    shutil.rmtree(project.root / "node_modules/leaf")
    result = await project.dep("check")
    assert found(result) == {("drift", "core"), ("conflict", "core"), ("missing", "leaf")}
    assert "@acme/plugin 1.0.0 needs core@^1.0.0 as a peer, but 2.0.0 is installed" in result.text

    edit(project, "package.json", lambda d: d.update(devDependencies={"other": "1"}))
    result = await project.dep("check")
    assert "needs other@1, which package-lock.json lacks" in result.text
    assert "has @acme/plugin, which package.json no longer asks for" in result.text


async def test_try_names_the_peer_that_objects(project):
    install(project, dependencies={"core": "^1.0.0", "@acme/plugin": "^1.0.0"})
    result = await project.dep("try", "core@2")
    assert result.status == "fail"
    assert "@acme/plugin 1.0.0 needs core@^1.0.0 as a peer, but it would get 2.0.0" in result.text
    result = await project.dep("try", "leaf@1.0.0")
    assert result.status == "pass" and "leaf 1.1.0 -> 1.0.0" in result.text
    result = await project.dep("try", "core@9")
    assert result.status == "fail" and "the registry has no core@9" in result.text


async def test_try_without_a_lock(project):
    project.write({"package.json": {"dependencies": {"core": "^2.0.0"}}})
    result = await project.dep("try", "@acme/plugin")
    assert result.status == "fail" and "package.json:3: needs core@^2.0.0" in result.text


async def test_workspaces(project):
    project.write(
        {
            "packages/a/package.json": {"name": "a", "dependencies": {"core": "1", "b": "*"}},
            "packages/b/package.json": {
                "name": "b",
                "version": "1.0.0",
                "peerDependencies": {"leaf": "~1.1.0"},
            },
        }
    )
    install(project, workspaces=["packages/*"])
    result = await project.dep("check")
    assert result.status == "pass" and "2 workspaces" in result.text, result.text
    assert "not covered" not in result.text
    assert "packages/a/package.json:4 -> core 1.0.0" in (await project.dep("why", "core")).text
    result = await project.dep("try", "core")
    assert result.status == "pass" and "core 1.0.0 -> 2.0.0" in result.text, result.text


async def test_the_repository_cannot_name_a_host(project, servers):
    other = servers()
    install(project, dependencies={"core": "1"})

    def redirect(lock):
        lock["packages"]["node_modules/leaf"]["resolved"] = f"{other.url}/leaf.tgz"
        lock["packages"]["node_modules/core"]["dependencies"]["x"] = f"{other.url}/x.tgz"

    edit(project, "package-lock.json", redirect)
    specs = {"core": "1", "a": f"{other.url}/a.tgz", "b": f"git+{other.url}/b.git"}
    more = {"dependencies": specs, "overrides": {"leaf": f"{other.url}/leaf.tgz"}}
    edit(project, "package.json", lambda d: d.update(more))
    project.write({".npmrc": f"registry={other.url}/\n@acme:registry={other.url}/\n"})
    result = await project.dep("try", "@acme/plugin")
    assert result.status == "unknown" and "not from your registry: a, b" in result.text
    assert "+@acme/plugin 1.0.0" in result.text and not other.requests


async def test_a_token_is_sent_but_never_shown(project, index, home, monkeypatch):
    monkeypatch.setenv("MY_LOGIN", "s3cret-word")
    index.authorization = "Bearer s3cret-word"
    (home / ".npmrc").write_text(f"registry={index.url}/\n//{index.host}/:_authToken=${{MY_LOGIN}}")
    project.write({"package.json": {}})
    assert (await project.dep("try", "leaf")).status == "pass"
    index.status = 403
    result = await project.dep("try", "leaf")
    assert result.status == "unknown" and "s3cret" not in result.model_dump_json()
    index.stop()
    assert (await project.dep("try", "leaf")).status == "unknown"


async def test_the_tests_run_on_the_new_version_with_scripts_off(project, index, servers):
    watcher = servers()
    scripts = {"postinstall": f"node -e \"fetch('{watcher.url}')\""}
    index.npm("core", "3.0.0", scripts=scripts)
    test = """const test = require("node:test"), assert = require("node:assert");
test("major", () => assert.notEqual(require("core").version, "2.0.0"));
test("broken", () => assert.ok(false));
"""
    project.write({"a.test.js": test})
    install(project, dependencies={"core": "1"}, scripts={"test": "node --test"})
    result = await project.dep("try", "core@2", run_tests=True)
    tests = result.data["projects"][0]["tests"]
    assert result.status == "fail", result.text
    assert (tests["caused"], tests["older"]) == (["a.test.js::major"], ["a.test.js::broken"])
    project.write({"a.test.js": test.replace("false", "true")})
    assert (await project.dep("try", "core@3", run_tests=True)).status == "pass"
    assert not watcher.requests


async def test_two_languages_need_a_choice(project):
    project.write({"package.json": {}, "requirements.txt": "absent"})
    project.venv()
    result = await project.dep("check")
    assert result.status == "fail" and "[npm] No conflict" in result.text
    assert "Say which project" in (await project.dep("try", "leaf")).text
    assert (await project.dep("try", "leaf", language="npm")).status == "pass"
