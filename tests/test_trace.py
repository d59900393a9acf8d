import json
import os
import random
from contextlib import suppress

import pytest

from tar_cli import recorded
from tarloop import Agent, Reply, Run, TarloopError, UsageError
from tarloop.testing import ScriptedModel, call


def agent(workspace, *steps):
    steps = steps or (Reply(text="Hm\u2028.", calls=(call("think", thought_process="é"),)), "Done.")
    return Agent(ScriptedModel(steps), workspace=workspace, tools=["think"])


def test_a_trace_is_the_whole_run_and_lies_outside_the_workspace(workspace):
    run = agent(workspace).run_sync("Go")
    assert Run.load(run.trace).events == run.events
    assert json.loads(run.trace.read_bytes().splitlines()[0])["format"] == 1
    assert run.trace.stat().st_mode & 0o777 == 0o600
    assert list(workspace.iterdir()) == []


async def test_a_trace_cut_anywhere_reads_and_resumes(workspace, tmp_path):
    whole = (await agent(workspace).run("Go")).trace.read_bytes()
    for size in random.Random(1).sample(range(whole.index(b"\n") + 1, len(whole)), 25):
        (cut := tmp_path / "cut.jsonl").write_bytes(whole[:size])
        assert Run.load(cut).outcome == "stopped"
        await agent(workspace, "Again.").resume(cut)
        run = Run.load(cut)
        assert run.answer == "Again."
        roles = [message.role for message in run.history]
        assert roles.count("tool") == sum(
            len(m.calls) for m in run.history if m.role == "assistant"
        )


def test_a_damaged_trace_reads_or_names_the_line(workspace, tmp_path):
    whole, dice, refused = agent(workspace).run_sync("Go").trace.read_bytes(), random.Random(2), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] = dice.randrange(256)
        (path := tmp_path / "t.jsonl").write_bytes(damaged)
        try:
            Run.load(path)
        except UsageError as error:
            assert "t.jsonl:" in str(error)
            refused += 1
    assert refused > 100


ODD = [None, True, -1, 10**30, 1e308, float("nan"), "", "x", "\ud800\x00", [], [[]], {}, {"a": {}}]


def spoil(value, dice):
    """The value with one part, at any depth, dropped or of another kind."""
    if not value or not isinstance(value, dict | list) or dice.random() < 0.1:
        return dice.choice(ODD)
    value, key = (
        value.copy(),
        dice.choice(list(value if type(value) is dict else range(len(value)))),
    )
    if dice.random() < 0.2:
        del value[key]
    else:
        value[key] = spoil(value[key], dice)
    return value


def test_a_rearranged_trace_is_refused_or_serves_every_subcommand(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("TARLOOP_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(workspace)
    steps = [call("write", path="a.txt", content="a"), call("think", thought_process="é"), "Done."]
    model = ScriptedModel(steps)
    trace = Agent(model, tools=["write", "think"], approve=True).run_sync("Go").trace
    whole, shown = [json.loads(line) for line in trace.read_bytes().splitlines()], 0
    for seed in range(int(os.environ.get("TRACE_EDITS", 120))):
        dice, records = random.Random(seed), whole.copy()
        here, there = dice.randrange(len(whole)), dice.randrange(len(whole))
        records[here] = spoil(records[here], dice) if seed % 4 else records[there]
        trace.write_text("".join(json.dumps(record) + "\n" for record in records))
        (workspace / "a.txt").write_text("a")
        with suppress(TarloopError):
            recorded.runs()
            recorded.show(str(trace), full=True)
            recorded.show(str(trace), html=tmp_path / "run.html", as_json=True)
            shown += 1
            recorded.undo(str(trace))
    assert shown > 40


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"type": "run_started", "format": 2}\n')
    with pytest.raises(UsageError, match="upgrade tarloop"):
        Run.load(path)


def test_naming_a_trace_file_twice_loses_no_run(workspace, tmp_path):
    runner, path = agent(workspace), tmp_path / "t.jsonl"
    first, second = runner.run_sync("One", trace=path), runner.run_sync("Two", trace=path)
    assert Run.load(path).id == second.id
    assert Run.load(runner.toolbox.settings.runs_dir / f"{first.id}.jsonl").events == first.events


def test_another_file_is_never_overwritten_by_a_trace(workspace, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="Name a new file"):
        agent(workspace).run_sync("Go", trace=path)
    assert path.read_text() == "mine"


def test_a_file_that_took_a_traces_place_is_left_alone(workspace, tmp_path):
    agent(workspace).run_sync("Go", trace=(path := tmp_path / "t.jsonl"))
    path.write_text("mine")
    with pytest.raises(UsageError, match="Name a new file"):
        agent(workspace).run_sync("Go", trace=path)
    assert path.read_text() == "mine"


def test_a_run_that_could_not_be_undone_does_not_start(workspace):
    with pytest.raises(UsageError, match="not a regular file"):
        agent(workspace).run_sync("Go", trace=os.devnull)
    (folder := workspace / os.fsdecode(b"caf\xe9")).mkdir()
    with pytest.raises(UsageError, match="not UTF-8"):
        agent(folder).run_sync("Go")


async def test_a_live_run_cannot_be_resumed(workspace, tmp_path):
    async def meanwhile(_):
        with pytest.raises(UsageError, match="still going on"):
            await agent(workspace).resume(tmp_path / "t.jsonl")
        return "Done."

    assert (
        await agent(workspace, meanwhile).run("Go", trace=tmp_path / "t.jsonl")
    ).answer == "Done."


def test_the_models_key_reaches_no_prompt_and_no_trace(workspace):
    def leak():
        return {"key": "dummy-key-123"}

    model = ScriptedModel([call("leak"), "It is dummy-key-123"])
    model.secrets = ["dummy-key-123"]
    run = Agent(model, workspace=workspace, tools=[leak]).run_sync("Use dummy-key-123")
    assert "dummy-key-123" not in f"{run.trace.read_text()}{model.requests}{run.answer}"
