"""No finished run is lost or paid for twice, whatever happens to the folder of results."""

import json

import pytest
from capped import capped
from eval_tasks import FIXED, evaluate, repair, results, whole_file, write_tasks

from tar_eval.running.store import Store
from tarloop import UsageError

TASKS = [repair(name, verification=None) for name in "abc"]


@pytest.fixture
def server(workspace, chat_server):
    write_tasks(workspace / "tasks", *TASKS)
    return chat_server(whole_file(FIXED))


def test_damaged_results_are_rebuilt(workspace, server):
    evaluate(workspace, server, "cot")
    out = workspace / "out"
    whole = (file := out / "results.jsonl").read_bytes()
    for damaged in (b"", whole[:-90], b"\0\xff" + whole[9:], b"[" * 9000 + b"\nnull\n" + whole):
        file.write_bytes(damaged)
        assert evaluate(workspace, server, "cot")[0] == 0
        assert (file.read_bytes(), len(server.requests)) == (whole, 3)

    next(out.glob("runs/a-*.answer.json")).write_text('{"record": {"ta')
    code, summary = evaluate(workspace, None, "cot", rescore=True)
    assert (code, [problem["task"] for problem in summary["problems"]]) == (3, ["a"])
    assert file.read_bytes() == whole

    (out / "eval.json").write_text("")
    with pytest.raises(UsageError, match=r"eval\.json is damaged"):
        evaluate(workspace, server, "cot")
    (out / "eval.json").unlink()
    assert (evaluate(workspace, server, "cot")[0], len(server.requests)) == (0, 3)

    file.write_bytes(newer := whole.replace(b'"format":1', b'"format":2'))
    with pytest.raises(UsageError, match="A newer tarloop"):
        evaluate(workspace, server, "cot")
    assert file.read_bytes() == newer


def test_a_result_for_an_earlier_form_of_a_task_is_kept_but_not_reported(workspace, server):
    evaluate(workspace, server, "cot")
    before = results(workspace / "out")
    write_tasks(workspace / "tasks", TASKS[0] | {"solution": {"patch": "broken"}}, *TASKS[1:])
    code, summary = evaluate(workspace, server, "cot")
    assert (code, summary["strategies"]["cot"]["runs"]["unscored"]) == (3, 2)
    assert results(workspace / "out") == before


def test_a_folder_has_one_writer(workspace, server):
    with Store(workspace / "out", {}), pytest.raises(UsageError, match="Another evaluation"):
        evaluate(workspace, server, "cot")
    assert evaluate(workspace, server, "cot")[0] == 0


def test_a_full_disk_stops_the_runs_and_loses_none(workspace, server):
    evaluate(workspace, server, "cot", limit=1)
    # A cap on a file's size fails the next line midway, and lets a run's own smaller files be.
    with (file := workspace / "out/results.jsonl").open("a") as padded:
        padded.write("\n" * 200_000)
    code = """
        import pathlib, resource, sys, typer
        from tar_eval.command import evaluate
        from tar_eval.running.store import Store

        folder, url, size = pathlib.Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        Store.__exit__ = lambda *_: None  # As if it were killed before it tidied up.
        try:
            evaluate(str(folder / "tasks"), ["openai-chat:scripted"], url, "cot", seeds=1,
                     out=folder / "out", concurrency=1, yes=True, as_json=True)
        except typer.Exit:
            pass
    """
    size = file.stat().st_size
    assert json.loads(capped(code, workspace, server.url, size + 50))["missing"] == 1
    assert (file.stat().st_size, len(server.requests)) == (size, 2)
    assert evaluate(workspace, server, "cot")[0] == 0
    assert (len(results(workspace / "out")), len(server.requests)) == (3, 3)


def test_nothing_is_spent_while_the_temp_folder_is_full(workspace, server, monkeypatch):
    monkeypatch.setattr("tar_eval.writing.MIN_FREE_BYTES", 1 << 60)
    code, summary = evaluate(workspace, server, "cot")
    assert (code, server.requests) == (3, [])
    assert "is full" in summary["problems"][0]["reason"]
