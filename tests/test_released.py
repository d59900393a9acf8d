"""What users stored with a release opens whole today. tests/released/record.py made the files."""

import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from command import Command

from tarloop import Run, Settings

RELEASES = sorted(Path(__file__).with_name("released").glob("[0-9]*"))
RECORDED_IN = "/tmp/example"
OUTCOMES = {
    "finished": "verified",
    "test-wrote": "verified",
    "interrupted": "stopped",
    "killed": "stopped",
    "served": "unverified",
}
"""Each workspace has one run, which fixed `sum - price` in shop.js."""
ORIGINAL_FILES = ["package.json", "shop.js", "shop.test.js"]


def store_name(workspace):
    return hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24]


def relocate(home):
    """Make a copy of the fixtures look as if the release had written it where it now is."""
    for path in home.rglob("*"):
        if path.suffix in (".json", ".jsonl", ".toml"):
            path.write_bytes(path.read_bytes().replace(RECORDED_IN.encode(), os.fsencode(home)))
    for name in OUTCOMES:
        workspace = home / "workspaces" / name
        old, new = store_name(f"{RECORDED_IN}/workspaces/{name}"), store_name(workspace)
        for path in list(home.glob(f"state/*/{old}*")):
            path.rename(path.with_name(path.name.replace(old, new)))
        (store,) = home.glob(f"state/snapshots/{new}*.sqlite")
        with closing(sqlite3.connect(store)) as database, database:
            database.execute("UPDATE facts SET value=? WHERE name='root'", (bytes(workspace),))
    for call in home.glob("state/calls/*"):
        call.touch()  # Its time is that of the kill, which came after the files were written.


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def home(request, tmp_path, monkeypatch):
    home = shutil.copytree(request.param, tmp_path / "home")
    relocate(home)
    monkeypatch.setenv("TARLOOP_STATE_DIR", str(home / "state"))
    return home


def assert_undone(workspace):
    assert sorted(os.listdir(workspace)) == ORIGINAL_FILES
    assert "sum - price" in (workspace / "shop.js").read_text()


def test_every_run_is_listed_with_its_outcome(home):
    _, rows = Command(home).json("runs")
    assert {Path(row["workspace"]).name: row["outcome"] for row in rows} == OUTCOMES


def test_every_event_is_read_with_all_that_it_holds(home):
    def holds(read, written):
        if isinstance(written, dict):
            return all(key in read and holds(read[key], written[key]) for key in written)
        if isinstance(written, list):
            return len(read) == len(written) and all(map(holds, read, written, strict=False))
        return read == written

    traces = [*home.glob("state/runs/*.jsonl"), *home.glob("results/runs/*.jsonl")]
    assert len(traces) == 6
    for trace in traces:
        read = [event.model_dump(mode="json") for event in Run.load(trace).events]
        assert holds(read, [json.loads(line) for line in trace.read_text().splitlines()]), trace


@pytest.mark.parametrize("name", OUTCOMES)
def test_a_run_is_shown_reported_and_undone(home, name):
    tarloop = Command(workspace := home / "workspaces" / name)
    shown = tarloop("show", "last", "--full").stdout
    assert f"\n{OUTCOMES[name]}: " in shown
    assert "+exports.total = (prices) => prices.reduce((sum, price) => sum + price, 0);" in shown
    assert tarloop("show", "last", "--html", home / "page.html").returncode == 0
    assert "Edited shop.js:1." in (home / "page.html").read_text()
    done = tarloop("undo", "last")
    assert done.returncode == 0, done.stderr
    assert_undone(workspace)


def test_cleaning_keeps_what_undo_needs(home):
    assert "with 5 runs" in Command(home)("clean").stdout
    for name in OUTCOMES:
        Command(workspace := home / "workspaces" / name)("undo", "last")
        assert_undone(workspace)


@pytest.mark.needs("node")
@pytest.mark.parametrize(("name", "message"), [("interrupted", []), ("finished", ["Is that all?"])])
def test_a_run_resumes_and_is_judged_against_its_start(home, chat_server, name, message):
    tarloop, server = Command(home / "workspaces" / name), chat_server("That is all.")
    code, run = tarloop.json("resume", "last", *message, "--base-url", server.url)
    assert (code, run["outcome"], run["answer"]) == (0, "verified", "That is all.")
    assert "Edited shop.js:1." in json.dumps(server.requests[0]["messages"])
    receipt = Run.load(run["trace"]).finished.receipt
    assert "from failing to passing: shop.test.js::prices add up" in receipt
    tarloop("undo", "last")
    assert_undone(tarloop.folder)


def test_a_run_that_was_killed_in_a_call_resumes_and_is_undone(home, chat_server):
    # The provider's refusal ends the run before the final check, whose tests wait for a minute.
    tarloop, server = Command(home / "workspaces/killed"), chat_server(400)
    _, run = tarloop.json("resume", "last", "--base-url", server.url)
    assert "did not finish" in server.requests[0]["messages"][-1]["content"]
    assert run["changed"] == ["receipt.txt", "shop.js"]
    tarloop("undo", "last")
    assert_undone(tarloop.folder)


@pytest.mark.needs("node")
def test_a_run_is_replayed(home):
    tarloop = Command(home / "workspaces/finished")
    tarloop("undo", "last")
    _, run = tarloop.json("replay", "last", "--yes")
    assert (run["outcome"], run["changed"]) == ("verified", ["docs/notes.md", "shop.js"])


def statuses(results):
    lines = map(json.loads, (results / "results.jsonl").read_text().splitlines())
    return {line["strategy"]: line["status"] for line in lines}


@pytest.mark.needs("node")
@pytest.mark.parametrize("options", [[], ["--rescore"]])
@pytest.mark.usefixtures("default_settings")
def test_eval_results_are_kept_and_no_model_is_asked_again(home, chat_server, options):
    server, results = chat_server(400), home / "results"
    (results / "report.html").unlink()
    choices = ["--strategies", "reference,empty,tar", "--seeds", 1, "--yes", "--out", results]
    done = Command(home)("eval", "tasks/toml", *server.flags, *choices, *options)
    assert (done.returncode, server.requests) == (0, []), done.stderr
    assert statuses(results) == {"reference": "correct", "empty": "wrong", "tar": "correct"}
    assert "total-tar-" in (results / "report.html").read_text()


@pytest.mark.needs("node", "git")
@pytest.mark.parametrize("source", ["tasks/toml", "tasks/lines", "mined:mined/manifest.jsonl"])
def test_task_files_and_manifests_are_scored(home, source):
    subprocess.run(["git", "clone", "-q", "mined/history.bundle", "history"], cwd=home, check=True)
    choices = ["--strategies", "reference,empty", "--seeds", 1, "--out", "fresh"]
    done = Command(home)("eval", source, *choices)
    assert done.returncode == 0, done.stderr
    assert statuses(home / "fresh") == {"reference": "correct", "empty": "wrong"}


def test_settings_keep_their_meaning(home, monkeypatch):
    monkeypatch.setenv("TARLOOP_CONFIG", str(home / "settings/config.toml"))
    settings = Settings.load(workspace := home / "settings/workspace")
    assert (settings.model, settings.grammar) == ("openai-chat:scripted", "text")
    assert (settings.max_steps, settings.max_seconds) == (30, 900)
    (workspace / "notes.txt").write_text(f"acme_{'a1' * 16}")
    done = Command(workspace)("call", "read", '{"path": "notes.txt"}')
    assert ("[redacted-1]" in done.stdout, done.stderr) == (True, "")
    # It reads [tr] and [sandbox], and would end in an error over a key that is no longer known.
    done = Command(workspace)("call", "tr")
    assert (done.returncode, done.stderr.count("warning")) == (3, 1)
    assert "Ignored 'tr.timeout_s'" in done.stderr  # As in the release: only the user may set it.


def test_a_plugin_from_the_template_passes_its_tests_and_is_called(home, install):
    (plugin,) = home.glob("plugin/*")
    project = tomllib.loads((plugin / "pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["tarloop.plugins"].items()
    install(module, (plugin / f"{module}.py").read_text(), "plugins", name)
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=plugin, capture_output=True)
    assert b" 4 passed" in done.stdout, done.stdout.decode()
    assert Command(home)("call", "check_json", '{"text": "[]"}').stdout == "Valid JSON: a list.\n"
