import base64
import json
import random
from itertools import count

import pytest

from tarloop import Agent, Result, Toolbox
from tarloop.testing import ScriptedModel, call

BODY = "Dummy0" * 6


def echo(text: str):
    return Result(status="ok", text=text, data={"lines": [{"text": text}]})


@pytest.mark.parametrize(
    "text",
    [
        f"key = 'sk-ant-{BODY}'",
        f"ghp_{BODY}",
        f"postgres://app:{BODY}@db/app",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY * 2}\n{BODY}\n-----END RSA PRIVATE KEY-----",
        f"1: -----BEGIN PRIVATE KEY-----\n2: {BODY * 2}\n3: {BODY * 2}",
        f"MY_SERVICE_TOKEN=first-{BODY}",
        f"MY_GATEWAY_0=second-{BODY}",
        f"ticket-{BODY}",
    ],
)
async def test_secrets_leave_neither_in_text_nor_in_data(workspace, monkeypatch, text):
    monkeypatch.setenv("MY_SERVICE_TOKEN", f"first-{BODY}")
    monkeypatch.setenv("MY_GATEWAY_0", f"second-{BODY}")
    guard = {"secret_variables": ["MY_GATEWAY_0"], "redact_patterns": [r"ticket-\w+"]}
    result = await Toolbox(workspace, tools=[echo], guard=guard).call("echo", {"text": text})
    assert "Dummy0" not in result.model_dump_json()
    assert "[redacted-1]" in result.text


@pytest.mark.parametrize(
    "text",
    [
        "task-runner-with-a-long-descriptive-name-2",
        'url = f"postgres://{user}:{password_here}@host"',
        'HEADER = "-----BEGIN PRIVATE KEY-----"\nFOOTER = "-----END PRIVATE KEY-----"',
        "http://localhost:8000/a@b",
    ],
)
async def test_ordinary_code_is_left_alone(workspace, monkeypatch, text):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    assert (await Toolbox(workspace, tools=[echo]).call("echo", {"text": text})).text == text


async def test_a_mark_is_never_written_over_its_secret(workspace):
    (file := workspace / "app.py").write_text(original := f"KEY = 'ghp_{BODY}'\nN = 1\n")
    async with Toolbox(workspace, tools=["read", "write"], approve=True) as box:
        assert "KEY = '[redacted-1]'" in (await box.call("read", {"path": "app.py"})).text
        result = await box.call(
            "write", {"path": "app.py", "content": "KEY = '[redacted-1]'\nN = 2\n"}
        )
    assert (result.status, file.read_text()) == ("error", original)


async def test_a_mark_from_before_a_resume_is_refused_however_often_it_is_tried(workspace):
    (file := workspace / "app.py").write_text(original := f"KEY = 'ghp_{BODY}'\n")
    rewrite = call("write", path="app.py", content="KEY = '[redacted-1]'\nN = 2\n")
    options = {"workspace": workspace, "tools": ["read", "write"], "approve": True}
    run = await Agent(ScriptedModel([call("read", path="app.py"), "Read."]), **options).run("Go")
    run = await Agent(ScriptedModel([rewrite, rewrite, "Done."]), **options).resume(run, "Add N")
    assert (run.outcome, file.read_text()) == ("stopped", original)


async def test_text_that_only_looks_like_a_mark_can_be_written_once_it_was_read(workspace):
    (file := workspace / "notes.md").write_text("Marks look like [redacted-1].\n")
    async with Toolbox(workspace, tools=["read", "write"], approve=True) as box:
        await box.call("read", {"path": "notes.md"})
        await box.call("write", {"path": "notes.md", "content": "Like [redacted-1].\n"})
    assert file.read_text() == "Like [redacted-1].\n"


def test_the_models_own_key_is_not_lost_from_a_file_that_is_rewritten(workspace):
    (file := workspace / "app.py").write_text(original := "KEY = 'not-needed'\n")

    def rewrite(request):
        return call("write", path="app.py", content=request.messages[-1].text.split("|")[1])

    model = ScriptedModel([call("read", path="app.py"), rewrite, "Done."])
    model.secrets = ["not-needed"]
    run = Agent(model, workspace=workspace, tools=["read", "write"], approve=True).run_sync("Go")
    assert ("stands for a secret" in run.reason, file.read_text()) == (True, original)


def test_a_model_that_repeats_itself_is_warned_and_then_stopped(workspace):
    times = count()

    def search():
        return f"Nothing found in 0.{next(times)} s."

    model = ScriptedModel([call("search")] * 20)
    run = Agent(model, workspace=workspace, tools=[search]).run_sync("Find it")
    warned = ["repeated" in message.text for message in run.history if message.role == "tool"]
    assert warned == [False, False, True, True, True]
    assert run.outcome == "stopped"
    assert "repeated one search call 5 times" in run.reason


def test_the_same_call_with_new_results_or_new_files_is_no_repetition(workspace):
    numbers = count()

    def poll():
        return next(numbers)

    steps = [
        [call("poll"), call("echo", text="same"), call("write", path="n.txt", content=f"{n}")]
        for n in range(7)
    ]
    model = ScriptedModel([*steps, "Done."])
    run = Agent(model, workspace=workspace, tools=[poll, echo, "write"], approve=True).run_sync(
        "Go"
    )
    assert run.answer == "Done."
    assert not any("You have repeated" in message.text for message in run.history)


@pytest.mark.parametrize(
    "text",
    [
        f"own-{BODY}",
        f"ghp_{BODY}",
        f"postgres://app:{BODY}@db/app",
        f"-----BEGIN PRIVATE KEY-----\n{BODY * 2}\n-----END PRIVATE KEY-----",
    ],
)
def test_a_secret_near_an_edit_reaches_no_diff_in_the_trace(workspace, monkeypatch, text):
    monkeypatch.setenv("OTHER_API_KEY", f"own-{BODY}")
    (workspace / "notes.txt").write_text(f"{text}\nold\n")
    model = ScriptedModel(
        [call("edit", edits=[{"path": "notes.txt", "old": "old", "new": "new"}]), "Done."]
    )
    run = Agent(model, workspace=workspace, tools=["edit"], approve=True).run_sync("Go")
    assert "+new" in run.trace.read_text()
    assert BODY not in run.trace.read_text()


ROWS = base64.encodebytes(random.Random(1).randbytes(310)).decode().split()
FORMS = {
    "plain": "\n".join,
    "crlf": "\r\n".join,
    "quoted": lambda rows: "\n".join(f'    "{row}\\n" +' for row in rows),
    "escaped": lambda rows: "\n" + "\\n".join(rows),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
async def test_no_part_of_a_key_leaves_a_file_with_an_ordinary_name(workspace, form, encoding):
    key = FORMS[form](["-----BEGIN EC PRIVATE KEY-----", *ROWS, "-----END EC PRIVATE KEY-----"])
    (workspace / "my notes").write_text(f"{key}\nold\n", encoding)
    last = 2 if form == "escaped" else len(ROWS) + 1
    for name, arguments in [
        ("read", {"path": "my notes", "lines": str(last)}),
        ("read", {"path": "my notes:2-3"}),
        ("cs", {"query": ROWS[3][20:26], "mode": "text"}),
        ("edit", {"edits": [{"path": "my notes", "old": "old", "new": "new"}]}),
    ]:
        model = ScriptedModel([call(name, **arguments), "Done."])
        run = await Agent(model, workspace=workspace, tools=[name], approve=True).run("Go")
        assert "[redacted-1]" in (trace := run.trace.read_text())
        assert not [
            row for row in ROWS for at in (0, 12, 40) if row[at:][:12] in trace and row[at:]
        ]


async def test_other_base64_stays_and_a_hidden_key_cannot_be_guessed_at(workspace):
    body = "\n".join(ROWS)
    (workspace / "cert").write_text(f"-----BEGIN CERTIFICATE-----\n{body}\n")
    (workspace / "a.key").write_text(f"-----BEGIN PRIVATE KEY-----\n{body}\n")
    async with Toolbox(workspace, tools=["read", echo]) as box:
        assert ROWS[1] in (await box.call("read", {"path": "cert", "lines": "3"})).text
        assert ROWS[1] in (await box.call("echo", {"text": f"a.key {ROWS[1]}"})).text


async def test_a_secret_is_found_at_any_depth_of_data_that_was_clean_before(workspace):
    def give(data: dict):
        return Result(status="ok", text="", data=data)

    token = f"ghp_{BODY}"
    async with Toolbox(workspace, tools=[give]) as box:
        for rows in (
            [{"a": "x"}],
            [{"a": token}],
            [{token: 1}],
            [{"a": [token]}],
            [{}, token],
            [[token]],
        ):
            for _ in range(2):
                result = await box.call("give", {"data": {"rows": rows}})
                assert json.dumps(result.data["rows"]) == json.dumps(rows).replace(
                    token, "[redacted-1]"
                )
