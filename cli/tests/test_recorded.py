"""Finding an earlier run, and going on with it or undoing it."""

import os

import pytest

from tarloop import Agent, Toolbox
from tarloop.testing import ScriptedModel, call


def record(workspace, *steps, trace=None, approve=True):
    model = ScriptedModel([*steps, "Done."])
    agent = Agent(model, workspace=workspace, tools=["write", "think"], approve=approve)
    return agent.run_sync("Go", trace=trace)


def test_settings_that_a_run_spoilt_can_be_undone(tarloop, workspace):
    run = record(workspace, call("write", path="tarloop.toml", content='max_steps = "many"\n'))
    assert run.changed == ["tarloop.toml"]
    done = tarloop("undo", "last")
    assert (done.returncode, list(workspace.iterdir())) == (0, [])
    assert f"{run.id} · {workspace}" in done.stderr


def test_an_id_never_leads_to_another_run(tarloop, workspace, tmp_path):
    trace = tmp_path / "t.jsonl"
    first = record(workspace, trace=trace)
    trace.unlink()
    second = record(workspace, call("write", path="a.txt", content="a"), trace=trace)
    assert (tarloop("undo", first.id).returncode, (workspace / "a.txt").exists()) == (2, True)
    third = record(workspace, trace=workspace / "../t.jsonl")
    assert [row["id"] for row in tarloop.json("runs")[1]] == [third.id, second.id]
    assert (tarloop("undo", second.id).returncode, (workspace / "a.txt").exists()) == (0, False)


def test_last_is_the_run_that_went_on_last(tarloop, chat_server, workspace):
    _, older = tarloop.json("run", "Go", *chat_server("Done.").flags)
    record(workspace)
    tarloop("resume", older["id"], "More")
    assert tarloop.json("show", "last")[1]["id"] == older["id"]


def test_an_address_that_was_not_kept_is_asked_for(tarloop, chat_server):
    server = chat_server("Done.")
    url = f"{server.url}?key=dummy"
    tarloop("run", "Go", "--model", "openai-chat:scripted", "--base-url", url)
    done = tarloop("resume", "last", "More")
    assert (done.returncode, "was not kept" in done.stderr) == (2, True)
    assert tarloop("resume", "last", "More", "--base-url", url).returncode == 0


def test_another_model_of_the_same_prefix_keeps_the_address(tarloop, chat_server):
    server = chat_server("Done.")
    tarloop("run", "Go", *server.flags)
    tarloop("resume", "last", "More", "--model", "openai-chat:larger")
    assert [request["model"] for request in server.requests] == ["scripted", "larger"]


def test_a_replay_spends_nothing_so_no_budget_stops_it(tarloop, workspace, monkeypatch):
    record(workspace, call("think", thought_process="Hm."))
    monkeypatch.setenv("TARLOOP_MAX_COST", "1")
    monkeypatch.setenv("TARLOOP_MAX_TOKENS", "1000")
    code, run = tarloop.json("replay", "last")
    assert (code, run["answer"], run["differences"]) == (0, "Done.", [])


def test_a_replay_denies_what_the_user_denied(tarloop, workspace):
    answers = iter([False, True])
    steps = [call("write", path=path, content="x") for path in ("no.txt", "yes.txt")]
    record(workspace, *steps, approve=lambda _: next(answers))
    tarloop("undo", "last")
    assert tarloop.json("replay", "last", "--yes")[1]["differences"] == []
    assert [path.name for path in workspace.iterdir()] == ["yes.txt"]


async def test_a_record_of_calls_cannot_be_resumed(tarloop, workspace):
    async with Toolbox(workspace, tools=["think"]).record("Calls"):
        pass
    done = tarloop("resume", "last")
    assert (done.returncode, "only records tool calls" in done.stderr) == (2, True)


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other").mkdir()
    return tmp_path / "other"


def test_last_is_never_another_workspaces_run(tarloop, chat_server, workspace, other):
    server = chat_server(("write", {"path": "a.txt", "content": "a"}), "Done.")
    _, ours = tarloop.json("run", "Go", *server.flags, "--yes")
    record(other, call("write", path="b.txt", content="b"))
    assert tarloop.json("show", "last")[1]["id"] == ours["id"]
    assert tarloop("undo", "last").returncode == 0
    assert (os.listdir(workspace), os.listdir(other)) == ([], ["b.txt"])
    assert tarloop.json("resume", "last", "More")[1]["id"] == ours["id"]
    record(other)
    assert tarloop.json("replay", "last", "--yes")[1]["changed"] == ["a.txt"]


@pytest.mark.parametrize("subcommand", ["show", "undo", "resume", "replay"])
def test_a_workspace_with_no_run_has_no_last(tarloop, workspace, other, subcommand):
    record(other, call("write", path="b.txt", content="b"))
    done = tarloop(subcommand, "last")
    assert (done.returncode, f"no run in the workspace {workspace}" in done.stderr) == (2, True)
    assert os.listdir(other) == ["b.txt"]


def test_last_is_found_from_a_subfolder_a_link_and_with_dash_c(tarloop, workspace, other, tmp_path):
    (workspace / "src/deep").mkdir(parents=True)
    (workspace / "last").write_text("A file of the project's.")
    (tmp_path / "link").symlink_to(workspace)
    ours, theirs = record(workspace), record(other)
    for folder in workspace, workspace / "src/deep", tmp_path / "link":
        tarloop.folder = folder
        assert tarloop.json("show", "last")[1]["id"] == ours.id
    assert tarloop.json("show", "last", "-C", other)[1]["id"] == theirs.id
    assert tarloop("undo", "last", "-C", workspace / "misspelt").returncode == 2


def test_last_stays_within_the_innermost_workspace_or_repository(tarloop, workspace):
    (workspace / "package").mkdir()
    (workspace / "clone/.git").mkdir(parents=True)
    inner = record(workspace / "package")
    record(workspace)
    assert tarloop.json("show", "last", "-C", "package")[1]["id"] == inner.id
    assert tarloop("undo", "last", "-C", "clone").returncode == 2


def test_the_last_run_can_be_replayed_in_a_fresh_copy(tarloop, workspace, other):
    record(workspace, call("write", path="a.txt", content="a"))
    tarloop("replay", "last", "-C", other, "--yes")
    assert os.listdir(other) == ["a.txt"]
