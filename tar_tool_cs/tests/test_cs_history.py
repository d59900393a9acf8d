"""Mode `history`, and `read` with `rev`, on a real repository."""

import base64
import random
import subprocess

import pytest

from tarloop import Toolbox

KEY_LINES = [base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(12)]


def key_file(lines):
    body = "\n".join(lines)
    return f'KEY = """-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----"""\n'


@pytest.fixture
def git(workspace):
    def git(*words):
        who = ["-c", "user.name=Ann", "-c", "user.email=ann@example.test"]
        return subprocess.check_output(["git", *who, *words], cwd=workspace, text=True).strip()

    git("init", "-q")
    return git


@pytest.fixture
def commit(git, write):
    def commit(message, files=None):
        write(files or {})
        git("add", "-Af")
        git("commit", "-qm", message)
        return git("rev-parse", "HEAD")

    return commit


@pytest.fixture
async def box(workspace):
    async with Toolbox(workspace, tools=["cs", "read", "write"], approve=True) as box:
        yield box


@pytest.fixture
def history(box):
    return lambda query, **more: box.call("cs", {"query": query, "mode": "history", **more})


def hashes(result):
    assert result.status == "ok", result.text
    return [one["hash"] for one in result.data["commits"]]


async def test_logs_blame_and_diffs(git, commit, write, history):
    first = commit("Start", {"old.py": "A = 1\nB = 2\nC = 3\n", "notes.md": "x\n"})
    second = commit("Raise B\n\nIt was too low.", {"old.py": "A = 1\nB = 20\nC = 3\n"})
    git("mv", "old.py", "new.py")
    third = commit("Move")
    fourth = commit("Explain", {"notes.md": "y\n"})
    assert hashes(await history("")) == [fourth, third, second, first]
    assert (await history("", limit=2)).truncated
    assert hashes(await history("new.py")) == [third, second, first]
    assert hashes(await history("old.py")) == [third, second, first]
    assert hashes(await history("", path="*.md")) == [fourth, first]

    brought = await history("B = 20")
    assert hashes(brought) == [second] and "old.py: +B = 20" in brought.text
    shown = (await history(second[:8])).text
    assert "It was too low." in shown and "-B = 2\n+B = 20" in shown
    assert "old.py moved to new.py" in (await history("HEAD~1")).text
    assert (await history(first)).data["files"] == ["notes.md", "old.py"]
    assert hashes(await history(f"{second}..HEAD")) == [fourth, third]
    assert (await history("HEAD~9")).status == "error"

    write({"new.py": "NEW = 0\r\nA = 1\r\nB = 20\r\nC = 3\r\n", "notes.md": "y\r\n"})
    blamed = await history("new.py:1-3")
    assert [line["hash"] for line in blamed.data["lines"]] == [None, first, second]
    uncommitted = await history("HEAD..")
    assert uncommitted.data["files"] == ["new.py"] and "+NEW = 0\n A = 1" in uncommitted.text


async def test_a_file_as_it_was_does_not_count_as_seen(workspace, commit, box):
    first = commit("Start", {"a.py": "def f():\n    return 1\n", "pkg/gone.py": "G = 1\n"})
    (workspace / "pkg/gone.py").unlink()
    commit("Drop")
    read = await box.call("read", {"path": "pkg/gone.py", "rev": "HEAD~1"})
    assert read.text == f"pkg/gone.py at {first[:10]}: line 1 of 1\n1|G = 1"
    assert (await box.call("read", {"path": ".", "rev": first})).data["entries"] == ["a.py", "pkg/"]
    assert "2|    return 1" in (await box.call("read", {"path": "a.py::f", "rev": "HEAD"})).text
    assert (await box.call("write", {"path": "a.py", "content": ""})).status == "error"
    for rev in ("HEAD", "nope", "--all", "HEAD:a.py", "^HEAD", "\0"):
        refused = await box.call("read", {"path": "pkg/gone.py", "rev": rev})
        assert refused.status == "error" and "crashed" not in refused.text


async def test_secrets_stay_hidden_in_the_past(git, commit, history, box):
    first = commit("Start", {".env": "PASSWORD=hunter22\n", "keys.py": key_file(KEY_LINES[:11])})
    blob = git("rev-parse", "HEAD:.env")
    changed = [*KEY_LINES[:5], KEY_LINES[11], *KEY_LINES[6:11]]
    second = commit("Rotate", {"keys.py": key_file(changed)})
    git("rm", "-q", ".env", "keys.py")
    commit("Drop", {"a.py": ""})
    part = await box.call("read", {"path": "keys.py", "rev": first, "lines": "3-4"})
    assert "3|[redacted-" in part.text
    results = [part, await box.call("read", {"path": ".env", "rev": first})]
    results += [await history(q) for q in (second, first, "HEAD", "PASSWORD", blob, f"{first}..")]
    results += [await history(f"{first}:.env"), await history("HEAD", path=".env")]
    for secret in ("hunter22", *KEY_LINES):
        assert not [one.text for one in results if secret[:30] in one.model_dump_json()]
    assert hashes(await history("hunter2")) == []


async def test_only_the_workspaces_folder_is_shown(workspace, commit):
    first = commit("Both", {"app/a.py": "A = 1\n", "other/b.py": "A = 1\n"})
    commit("Other", {"other/b.py": "B = 1\n"})
    async with Toolbox(workspace / "app", tools=["cs", "read"]) as box:
        for query in ("", "A = 1", "HEAD~1", "a.py:1"):
            result = await box.call("cs", {"query": query, "mode": "history"})
            assert hashes(result) == [first] and "b.py" not in result.text
        assert "A = 1" in (await box.call("read", {"path": "a.py", "rev": "HEAD"})).text
        assert (await box.call("read", {"path": "../other/b.py", "rev": "HEAD"})).status == "error"


async def test_no_program_that_the_repository_names_runs(tmp_path, git, commit, write, history):
    commit("Start", {"a.py": "A = 1\n", ".gitattributes": "* diff=own filter=own\n"})
    for key in ("diff.own.textconv", "diff.own.command", "filter.own.clean", "diff.external"):
        git("config", key, f"touch {tmp_path}/ran; cat")
    git("config", "blame.ignoreRevsFile", "missing")
    write({"a.py": "A = 1\nB = 2\n"})
    for query in ("", "a.py", "a.py:1-2", "A = 1", "HEAD", "HEAD.."):
        assert (await history(query)).status == "ok"
    assert not (tmp_path / "ran").exists()
