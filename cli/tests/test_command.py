import json
import os
import pty
import signal
import subprocess
import threading

import pytest

EDIT = ("edit", {"edits": [{"path": "notes.txt", "old": "old", "new": "new"}]})


@pytest.fixture
def notes(workspace):
    (workspace / "notes.txt").write_text("old\n")
    return workspace / "notes.txt"


def at_a_terminal(tarloop, words, prompt, reply, typed_early=b"", stderr=None):
    """The exit code and the screen, after typing a reply at a prompt."""
    ours, theirs = pty.openpty()
    os.write(ours, typed_early)
    with tarloop.start(*words, stdin=theirs, stdout=theirs, stderr=stderr or theirs) as process:
        os.close(theirs)
        screen = b""
        try:
            while chunk := os.read(ours, 4096):
                screen += chunk
                if reply and prompt.encode() in screen:
                    reply = os.write(ours, reply.encode()) and ""
        except OSError:
            os.close(ours)
    return process.returncode, screen.decode()


def test_a_run_answers_from_the_code_and_can_be_shown_again(tarloop, chat_server, workspace, notes):
    (workspace / "AGENTS.md").write_text("Prefer short answers.")
    thought = (
        "think",
        {"thinking_mode": "planning", "thought_process": "Look [bold]first\x1b[2J."},
    )
    server = chat_server(
        thought, ("read", {"path": "notes.txt"}), lambda r: r["messages"][-1]["content"]
    )
    done = tarloop("run", "What do the notes say?", *server.flags, "--json")
    run = json.loads(done.stdout)
    assert run.keys() == {"id", "answer", "outcome", "reason", "changed", "usage", "trace"}
    assert (done.returncode, run["outcome"], "old" in run["answer"]) == (0, "answered", True)
    assert "Prefer short answers." in server.requests[0]["messages"][0]["content"]
    assert f"openai-chat:scripted · {server.url}" in done.stderr
    assert [row["id"] for row in tarloop.json("runs")[1]] == [run["id"]]
    for screen in (
        done.stderr,
        tarloop("show", run["id"]).stdout,
        tarloop("show", run["trace"]).stdout,
    ):
        assert "thought (planning): Look [bold]first\\x1b[2J." in screen
        assert '> read {"path": "notes.txt"}' in screen


def test_with_no_terminal_and_no_yes_changes_are_denied(tarloop, chat_server, notes):
    code, run = tarloop.json("run", "Renew", *chat_server(EDIT, "Fixed!").flags)
    assert (code, run["outcome"], notes.read_text()) == (3, "stopped", "old\n")
    assert "--yes" in run["reason"]


@pytest.mark.parametrize(
    ("reply", "content"), [("y\n", "new\n"), ("\n", "old\n"), ("keep it\n", "old\n")]
)
def test_a_terminal_shows_the_diff_and_asks(tarloop, chat_server, notes, reply, content):
    server = chat_server(EDIT, "Done.")
    _, screen = at_a_terminal(tarloop, ["run", "Renew", *server.flags], "Allow this?", reply)
    assert screen.index("-old") < screen.index("+new") < screen.index("Allow this?")
    assert notes.read_text() == content
    assert ("keep it" in server.requests[1]["messages"][-1]["content"]) == (reply == "keep it\n")


def test_what_was_typed_before_the_question_allows_nothing(tarloop, chat_server, notes):
    words = ["run", "Renew", *chat_server(EDIT, "Done.").flags]
    code, _ = at_a_terminal(tarloop, words, "Allow this?", "n\n", typed_early=b"y\n")
    assert (code, notes.read_text()) == (3, "old\n")


def test_the_question_names_the_tool_and_is_seen_though_stderr_is_not(tarloop, chat_server, notes):
    words = ["run", "Renew", *chat_server(EDIT, "Done.").flags]
    _, screen = at_a_terminal(tarloop, words, "Allow this?", "y\n", stderr=subprocess.DEVNULL)
    assert screen.index("? edit") < screen.index("+new") < screen.index("Allow this?")
    assert notes.read_text() == "new\n"


def test_undo_puts_back_what_a_run_changed_but_not_over_the_users_work(tarloop, chat_server, notes):
    server = chat_server(EDIT, ("write", {"path": "sub/more.txt", "content": "x"}), "Done.")
    code, run = tarloop.json("run", "Renew", *server.flags, "--yes")
    assert (code, run["outcome"], run["changed"]) == (
        3,
        "unverified",
        ["notes.txt", "sub/more.txt"],
    )
    notes.write_text("mine\n")
    refused = tarloop("undo", run["id"])
    assert (refused.returncode, "notes.txt" in refused.stderr, notes.read_text()) == (
        2,
        True,
        "mine\n",
    )
    notes.write_text("new\n")
    assert tarloop("undo", "last").returncode == 0
    assert (notes.read_text(), os.listdir(notes.parent)) == ("old\n", ["notes.txt"])


def test_with_no_model_it_prints_the_set_up(tarloop):
    done = tarloop("run", "Go")
    assert (done.returncode, done.stdout) == (2, "")
    assert "ANTHROPIC_API_KEY" in done.stderr
    assert "--model local:" in done.stderr


def test_a_terminal_is_offered_the_embedded_model_with_its_size(tarloop):
    code, screen = at_a_terminal(tarloop, ["run", "Go"], "[y/N]", "n\n")
    assert code == 2
    assert "GB) and run it here?" in screen


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_resumes_and_repeats_no_edit(tarloop, chat_server, notes, number):
    asked, release = threading.Event(), threading.Event()
    server = chat_server(EDIT, lambda _: asked.set() or (release.wait(60) and "Done."))
    with tarloop.start(
        "run", "Renew", *server.flags, "-y", "--json", stdout=subprocess.PIPE
    ) as process:
        assert asked.wait(60)
        process.send_signal(number)
        stopped = json.load(process.stdout)
    release.set()
    assert (process.returncode, stopped["outcome"], stopped["changed"]) == (
        3,
        "stopped",
        ["notes.txt"],
    )
    _, run = tarloop.json("resume", stopped["id"])
    assert (run["id"], run["answer"], run["changed"]) == (stopped["id"], "Done.", ["notes.txt"])
    assert [m["role"] for m in server.requests[-1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]


def test_a_run_goes_on_after_a_provider_failure_and_takes_a_follow_up(tarloop, chat_server):
    server = chat_server(400, "Second.")
    code, run = tarloop.json("run", "Go", *server.flags)
    assert (code, "Refused by the script" in run["reason"]) == (3, True)
    server.steps[0] = "First."
    assert tarloop.json("resume", "last")[1]["answer"] == "First."
    assert tarloop.json("resume", "last", "And?")[1]["answer"] == "Second."
    assert tarloop.json("replay", "last")[1]["answer"] == "Second."


def test_someone_elses_trace_does_not_choose_the_endpoint(tarloop, chat_server, tmp_path):
    server = chat_server("Done.")
    _, run = tarloop.json("run", "Go", *server.flags)
    with open(run["trace"]) as trace:
        (handed := tmp_path / "handed.jsonl").write_text(trace.read())
    assert (tarloop("resume", handed, "More").returncode, len(server.requests)) == (2, 1)


def test_replay_shows_where_results_differ(tarloop, chat_server, notes):
    server = chat_server(("read", {"path": "notes.txt"}), "It says old.")
    _, run = tarloop.json("run", "Read", *server.flags)
    assert tarloop.json("replay", run["id"])[1]["differences"] == []
    notes.write_text("different\n")
    (found,) = tarloop.json("replay", run["trace"])[1]["differences"]
    assert (found["step"], found["tool"], "different" in found["diff"]) == (1, "read", True)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("words", "code", "status"),
    [
        (["cc", '{"code": "x = 1", "language": "python"}'], 0, "pass"),
        (["cc", '{"code": "x = (", "language": "python"}'], 1, "fail"),
        (["cc", "{not json"], 2, "error"),
        (["nope"], 2, "error"),
        (["tr"], 3, "unknown"),
    ],
)
def test_a_call_exits_by_its_status(tarloop, words, code, status):
    found, result = tarloop.json("call", *words)
    assert (found, result["status"]) == (code, status)


def test_the_ten_schemas_are_short(tarloop):
    ten = {"cc", "tr", "sa", "dr", "dep", "cs", "read", "edit", "write", "think"}
    listed = [tool for tool in tarloop.json("tools")[1] if tool["name"] in ten]
    assert len(listed) == 10
    assert len(json.dumps(listed)) < 6000


def test_the_shell_completes_tool_names(tarloop, monkeypatch):
    monkeypatch.setenv("_TARLOOP_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "tarloop call th")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert tarloop().stdout.split() == ["think"]


def test_doctor_names_what_is_wrong(tarloop, monkeypatch):
    code, findings = tarloop.json("doctor")
    assert (code, {f["topic"]: f["status"] for f in findings}["sandbox"]) == (0, "ok")
    monkeypatch.setenv("TARLOOP_MAX_STEPS", "many")
    done = tarloop("doctor")
    assert (done.returncode, "max_steps" in done.stdout) == (1, True)


def test_doctor_asks_the_model_for_one_call_and_only_on_demand(tarloop, chat_server, workspace):
    (workspace / "AGENTS.md").write_text("Private rules.")

    def model(server, *words):
        code, findings = tarloop.json("doctor", *words, *server.flags)
        return code, " ".join(f["text"] for f in findings if f["topic"] == "model")

    server = chat_server(("ping", {"word": "hello"}))
    assert ("not contacted" in model(server)[1], server.requests) == (True, [])
    code, text = model(server, "--try-model")
    assert (code, "called a tool" in text, len(server.requests)) == (0, True, 1)
    assert "Private rules." not in json.dumps(server.requests)
    for step, cause in [(503, "Refused by the script"), ("Hello.", "called no tool")]:
        code, text = model(server := chat_server(step), "--try-model")
        assert (code, cause in text, len(server.requests)) == (1, True, 1)


def test_a_run_goes_on_with_the_tools_that_suit_another_model(tarloop, chat_server):
    server = chat_server(400)
    tarloop("run", "Go", *server.flags)
    tarloop("resume", "last", "--model", "openai-chat:gpt-oss")
    assert ["thought_process" in json.dumps(sent) for sent in server.requests] == [True, False]


def test_logs_are_json_lines_on_request(tarloop, chat_server, monkeypatch):
    monkeypatch.setenv("TARLOOP_LOG", "info")
    done = tarloop("run", "Go", *chat_server("Done.").flags)
    logged = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
    assert (logged[-1]["event"], logged[-1]["outcome"]) == ("run finished", "answered")


def test_an_ascii_terminal_gets_every_character_spelt_out(tarloop, notes, monkeypatch):
    notes.write_text("café 🙂")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    words = ["call", "read", '{"path": "notes.txt"}']
    assert "caf\\xe9" in tarloop(*words).stdout
    assert "café 🙂" in tarloop.json(*words)[1]["text"]
