"""Mining, and preparing a task from a repository and an environment."""

import json
import zipfile
from collections import Counter

import pytest
from histories import History

from tar_eval.bundles import pack
from tar_eval.environments import pinned
from tar_eval.loading import find_tasks
from tar_eval.mining.manifest import SHIPPED, read_manifest
from tar_eval.mining.needs import needs
from tar_eval.repositories import apply_patch, read_commit
from tar_eval.scoring import score
from tar_eval.task import Environment, Task
from tar_eval.trees import File
from tar_eval.workspaces import prepared
from tarloop import CannotCheck, Settings, Toolbox

HEAD = 'const test = require("node:test"), { equal } = require("node:assert");\n'
# It fails if the file that it adds, or the one that it changes, is left from an earlier run.
HEAD += """const shop = require("./shop.js"), fs = require("node:fs");
test("loads", () => {
  fs.writeFileSync("left", "", { flag: "wx" });
  fs.appendFileSync("shop.js", "throw 2;");
});
"""


def check(*names):
    return HEAD + "".join(f'test("{name}", () => equal(shop.{name}, 1));\n' for name in names)


def shop(**values):
    return f"module.exports = {json.dumps(values)};\n"


@pytest.fixture
def settings(workspace):
    return Settings.load(workspace)


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "shop")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.needs("node")
async def test_only_commits_that_their_tests_show_become_tasks(
    tarloop, history, tmp_path, settings
):
    package = '{"scripts": {"test": "node --test"}}'
    history.commit("Start", {"package.json": package, "shop.js": shop(), "a.test.js": check()})
    good = history.commit(
        "Fix the tax\n\nSigned-off-by: test",
        {"shop.js": shop(tax=1), "a.test.js": check("tax", "never"), "NEWS": "tax"},
    )
    history.commit("Tidy", {"shop.js": shop(tax=1, x=0), "a.test.js": check("tax")})
    history.commit("Try", {"shop.js": shop(tax=1), "a.test.js": check("tax", "fee")})
    history.commit("Only code", {"shop.js": "throw 1"})
    history.commit("Load again", {"shop.js": shop(tax=1), "a.test.js": check("tax")})
    (history.root / "shop.js").write_text("not yet committed")
    before, manifest = contents(history.root), tmp_path / "tasks" / "shop.jsonl"

    done = tarloop("mine", history.root, "--out", manifest)
    assert done.returncode == 0, done.stderr
    assert [line[62:82] for line in done.stderr.splitlines()] == [
        "its tests do not run",
        "it makes no failing ",
        "no test fails before",
        "task: fixes 1",
    ]
    assert contents(history.root) == before
    assert json.loads(manifest.read_text()) == {
        "format": 1,
        "git": str(history.root),
        "commit": good,
        "fixed": ["a.test.js::tax"],
        "kept": ["a.test.js::loads"],
    }
    manifest.write_text(manifest.read_text() * 2)  # As two miners at once leave it.
    again = tarloop("mine", history.root, "--out", manifest, "--limit", 1)
    assert (again.stderr, again.stdout[:11]) == ("", "1 validated")

    [task] = find_tasks(f"mined:{manifest}", settings)
    assert task.description.endswith("Fix the tax") and task.category == "repair"
    bundle = pack(task, settings)
    async with prepared(task, bundle.codebase, settings) as site:
        assert {p.name for p in site.root.iterdir()} == {"package.json", "shop.js", "a.test.js"}
        assert b"tax" not in b"".join(contents(site.root).values())
    assert (await score(bundle, bundle.solution, settings)).status == "pass"
    assert (await score(bundle, {}, settings)).status == "fail"


@pytest.mark.needs("node")
def test_a_commit_whose_tests_vary_is_refused(tarloop, history):
    package = '{"scripts": {"test": "node --test"}}'
    history.commit("Start", {"package.json": package, "shop.js": shop(), "a.test.js": check()})
    varying = check("tax") + "test(`at ${process.hrtime.bigint()}`, () => {});\n"
    history.commit("Fix the tax", {"shop.js": shop(tax=1), "a.test.js": varying})
    done = tarloop("mine", history.url)
    assert done.returncode == 1
    assert "a second run gave other results" in done.stderr


def test_a_repository_that_cannot_be_used_is_an_error(tarloop, workspace):
    for repo, message in (
        (workspace, "not a git repository"),
        ("nowhere", "neither a folder"),
        ("http://me:secret@127.0.0.1:0/shop", "must hold no login"),
    ):
        done = tarloop("mine", repo)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_clone_is_updated_only_when_it_lacks_the_commit(history, settings):
    first = history.commit("One", {"a": "1"})
    assert read_commit(history.url, first, (), settings) == {"a": File(b"1")}
    second = history.commit("Two", {"a": "2", "b": "3"})
    assert read_commit(history.url, second, ("b", "c"), settings) == {"b": File(b"3")}
    with pytest.raises(CannotCheck, match="has no commit"):
        read_commit(history.url, "abcdef0", (), settings)
    for file in settings.cache_dir.glob("eval/repositories/*/objects/??/*"):
        file.chmod(0o600)
        file.write_bytes(file.read_bytes()[:9])
    assert read_commit(history.url, first, (), settings) == {"a": File(b"1")}
    history.root.rename(history.root.with_name("gone"))
    assert read_commit(history.url, first, (), settings) == {"a": File(b"1")}


@pytest.mark.parametrize("path", ["a", "../a"])
def test_a_patch_must_fit_the_tree(path):
    with pytest.raises(CannotCheck, match="does not apply"):
        apply_patch({"a": File(b"1\n")}, f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-2\n+3\n")


def test_needs_come_from_the_projects_own_files():
    package = {
        "dependencies": {"left": "^1", "local": "file:../x"},
        "devDependencies": {"vitest": "^4", "eslint": "^9", "nock": "14"},
    }
    files = {
        "pyproject.toml": '[project]\nname = "shop"\ndependencies = ["a>=1", "b @ file:///b"]\n'
        '[dependency-groups]\ntests = ["shop[all]", "c", {include-group = "x"}]\ndocs = ["d"]',
        "requirements/tests.txt": "-e .\ne==2 \\\n  --hash=sha256:0\n# f\n",
        "tests/test_a.py": "",
        "package.json": json.dumps(package),
        "a.test.js": 'import nock from "nock"',
    }
    found = needs({path: File(text.encode()) for path, text in files.items()})
    assert found.python == ("pytest", "a>=1", "c", "e==2")
    assert found.npm == ("left@^1", "vitest@^4", "nock@14")


def task_with(name="shop", **environment):
    test = "import unittest, rates, shop\nclass T(unittest.TestCase):\n"
    test += "    def test(self): assert shop.TAX == rates.TAX\n"
    files = {
        "pyproject.toml": f'[project]\nname = "{name}"',
        "src/shop.py": "TAX = 7",
        "test_shop.py": test,
    }
    task = {"id": "a", "description": "b", "category": "repair", "language": "python"}
    return Task.model_validate(task | {"codebase": {"files": files}, "environment": environment})


async def run_in(task, settings):
    async with prepared(task, pack(task, settings).codebase, settings) as site:
        return await Toolbox(site.root, settings=site.settings, one_shot=True).call("tr")


async def test_an_environment_is_kept_while_it_is_whole(tmp_path, settings, monkeypatch):
    (index := tmp_path / "index").mkdir()
    with zipfile.ZipFile(file := index / "rates-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("rates.py", "TAX = 7")
        wheel.writestr(
            "rates-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: rates\nVersion: 1"
        )
        wheel.writestr("rates-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("rates-1.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    await pinned(Environment(python=["rates==1"]), settings)
    next(settings.cache_dir.glob("eval/environments/*/rates.py")).write_text("")
    result = await run_in(task_with(python=["rates==1"]), settings)
    assert result.status == "pass", result.text
    file.unlink()
    with pytest.raises(CannotCheck, match="holds a release of rates"):
        await run_in(task_with("rates", python=["rates==1"]), settings)
    with pytest.raises(CannotCheck, match="Cannot install rates==2"):
        await run_in(task_with(python=["rates==2"]), settings)


@pytest.mark.parametrize(
    ("kind", "package"),
    [("python", "-e ."), ("python", "a @ file:///a"), ("npm", "own/repo"), ("npm", "a@..")],
)
async def test_packages_come_only_from_an_index(kind, package, settings):
    with pytest.raises(CannotCheck, match="not a package's name"):
        await run_in(task_with(**{kind: [package]}), settings)


def test_the_shipped_manifests_are_whole():
    entries = [entry for file in SHIPPED.glob("*.jsonl") for entry in read_manifest(file)]
    projects = Counter(entry.git for entry in entries)
    assert len({entry.commit for entry in entries}) == len(entries) >= 100
    assert len(projects) >= 5 and "https://github.com/pallets/flask" in projects
    assert all(url.startswith("https://") for url in projects)
    suffixes = {entry.fixed[0].partition("::")[0].rpartition(".")[2] for entry in entries}
    assert suffixes >= {"py", "ts", "go"}


@pytest.mark.needs("cargo")
async def test_a_rust_commit_becomes_a_task(tarloop, history, tmp_path, settings):
    def crate(tax, *tests):
        return {
            "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": f"pub fn tax() -> u8 {{ {tax} }}\n",
            "tests/it.rs": "\n".join(["#[test] fn loads() { shop::tax(); }", *tests]),
        }

    history.commit("Start", crate(0))
    history.commit("Fix the tax", crate(7, "#[test] fn tax() { assert_eq!(shop::tax(), 7); }"))
    done = tarloop("mine", history.root, "--out", manifest := tmp_path / "shop.jsonl")
    assert done.returncode == 0, done.stderr
    [task] = find_tasks(f"mined:{manifest}", settings)
    assert (task.language, task.verification.select) == ("rust", ("tests/it.rs",))
    bundle = pack(task, settings)
    assert (await score(bundle, bundle.solution, settings)).status == "pass"
    assert (await score(bundle, {}, settings)).status == "fail"
