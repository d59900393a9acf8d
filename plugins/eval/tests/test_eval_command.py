"""`tarloop eval`, with a scripted model and real tools."""

import json
import re
import signal
import subprocess
import threading
import time
import venv

import pytest
from eval_tasks import (
    FIXED,
    HIDDEN,
    OVERFIT,
    VISIBLE,
    accuracies,
    bare_python,
    evaluate,
    question,
    repair,
    results,
    whole_file,
    write_tasks,
)

from tarloop import UsageError


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("TARLOOP_MODELS__RETRIES", "0")
    monkeypatch.setenv(
        "TARLOOP_TOOLCHAINS__PYTHON", bare_python(tmp_path_factory.getbasetemp() / "bare")
    )


READ = "read", {"path": "calc.py"}
BREAK = "edit", {"edits": [{"path": "calc.py", "old": "a - b", "new": "0"}]}


def write(text):
    return "write", {"path": "calc.py", "content": text}


def player(plain="", tar=(), shell=()):
    """Tells the strategies apart by their tools."""

    def step(request):
        names = [tool["function"]["name"] for tool in request.get("tools", ())]
        if not names:
            return plain(request) if callable(plain) else plain
        steps = [*(shell if names == ["shell"] else tar), "Status: solved"]
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        return steps[min(turn, len(steps) - 1)]

    return step


def test_every_strategy(workspace, chat_server, monkeypatch):
    # Even a grant of the folder that holds the tasks and the results shows neither.
    monkeypatch.setenv("TARLOOP_SANDBOX__READABLE", str(workspace))
    tasks = write_tasks(workspace / "tasks", repair("<b>add</b>", source="swe-bench"))
    (workspace / "granted.txt").write_text("in plain sight")
    look = f"ls -a; cat {workspace}/granted.txt {tasks}/* {workspace}/out/*; grep -r 70[7]07 . .."
    script = player(
        lambda request: whole_file(FIXED if request["seed"] in (1, 2, 4) else OVERFIT),
        tar=[READ, BREAK, ("tr", {}), write(FIXED), ("nope", {})],
        shell=[("shell", {"command": c}) for c in (look, f"printf '{OVERFIT}' > calc.py")],
    )
    code, summary = evaluate(workspace, server := chat_server(script), "all")
    wrong = {"cot": 0, "shell": 0, "empty": 0}
    assert (code, accuracies(summary)) == (
        0,
        wrong | {"self-consistency": 1, "tar": 1, "reference": 1},
    )
    tar = {name: m["value"] for name, m in summary["strategies"]["tar"]["metrics"].items()}
    assert (tar["calls"], tar["call_accuracy"], tar["recovery"]) == (5, 0.8, 1)
    assert (tar["false_claims"], tar["false_verified"]) == (0, 0)
    assert summary["strategies"]["tar"]["junctures"]["verification"] == 1
    assert summary["strategies"]["shell"]["metrics"]["false_claims"]["value"] == 1
    sent = json.dumps(server.requests)
    assert "in plain sight" in sent
    assert not re.search(r"70707|test_hidden|\.git\\n|max_steps", sent)
    assert "return a - b" in server.requests[0]["messages"][-1]["content"]

    out = workspace / "out"
    page = (out / "report.html").read_text()
    links = set(re.findall(r'href="(runs/[^"]+)"', page))
    assert len(links) == 4
    assert all((out / link).is_file() for link in links)
    assert "<b>add" not in page
    assert not re.search(r"<script|https?:", page)
    (predicted,) = map(json.loads, next(out.glob("predictions-tar-*")).read_text().splitlines())
    assert predicted["instance_id"] == "<b>add</b>"
    assert "+    return a + b" in predicted["model_patch"]


def test_an_ablated_tool_is_kept_from_the_final_check_too(workspace, chat_server):
    write_tasks(workspace / "tasks", repair())
    server = chat_server(player(tar=[BREAK, ("tr", {}), ("sh", {"command": "cat test*"})]))
    _, summary = evaluate(workspace, server, "tar-without-tr", tools="tr,edit,sh")
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["edit"]
    assert "test_add" not in json.dumps(server.requests)
    assert accuracies(summary) == {"tar-without-tr": 0}


def offered(server):
    return [{tool["function"]["name"] for tool in sent["tools"]} for sent in server.requests]


def test_each_ablation_is_compared_with_one_tool_more(workspace, chat_server):
    write_tasks(workspace / "tasks", repair())
    server = chat_server(player())
    _, summary = evaluate(workspace, server, "ablations", tools="read,sh,tr")
    assert sorted(offered(server), key=len) == [{"read"}, {"read", "tr"}, {"read", "sh", "tr"}]
    assert [(one["strategy"], one["baseline"]) for one in summary["comparisons"]] == [
        ("tar", "tar-without-sh"),
        ("tar-without-sh", "tar-without-tr"),
    ]


def test_the_papers_preset_has_no_shell(workspace, chat_server, monkeypatch):
    monkeypatch.setenv("TARLOOP_MODELS__PRESET", "paper")
    write_tasks(workspace / "tasks", repair())
    evaluate(workspace, server := chat_server(player()), "tar")
    assert offered(server)[0] & {"tr", "sh"} == {"tr"}


def test_a_resumed_evaluation_keeps_its_tools(workspace, chat_server):
    write_tasks(workspace / "tasks", repair())
    server, model = chat_server(player()), ["openai-chat:gpt-oss"]
    evaluate(workspace, server, "tar", model=model, tools="read,think")
    evaluate(workspace, server, "tar", model=model, seeds=2)
    assert offered(server) == [{"read", "think"}] * 2
    with pytest.raises(UsageError, match="tools was read,think and is read,sh"):
        evaluate(workspace, server, "tar", model=model, tools="read,sh")


def test_a_model_with_its_own_reasoning_is_not_offered_think(workspace, chat_server):
    write_tasks(workspace / "tasks", repair())
    evaluate(workspace, server := chat_server(player()), "tar", model=["openai-chat:gpt-oss"])
    assert offered(server)[0] & {"edit", "sh", "think"} == {"edit", "sh"}


def test_errors_count_apart_and_only_they_are_repeated(workspace, chat_server):
    broken = repair("broken", solution={"files": {"calc.py": OVERFIT}})
    tasks = [repair("one"), repair("two"), broken, repair("old", cannot_run="It needs a GPU.")]
    write_tasks(workspace / "tasks", *tasks)
    replies = {"one": whole_file(FIXED), "two": 400, "broken": "No idea."}
    server = chat_server(lambda r: replies[r["messages"][-1]["content"].split()[-1][:-1]])
    code, summary = evaluate(workspace, server, "cot")
    assert (code, accuracies(summary)) == (3, {"cot": 1})
    reasons = {problem["task"]: problem["reason"] for problem in summary["problems"]}
    assert reasons["old"] == "It needs a GPU."
    assert "provider failed" in reasons["two"]
    assert "reference solution does not pass" in reasons["broken"]

    replies["two"], tasks[2] = whole_file(FIXED), repair("broken")
    write_tasks(workspace / "tasks", *tasks)
    with (workspace / "out/results.jsonl").open("a") as file:
        file.write('{"format":1,"task":"cut by a ki')
    code, summary = evaluate(workspace, server, "cot")
    assert (code, accuracies(summary), len(server.requests)) == (0, {"cot": 2 / 3}, 4)
    assert [r["status"] for r in results(workspace / "out")] == [
        "wrong",
        "skipped",
        "correct",
        "correct",
    ]

    with pytest.raises(UsageError, match="max_steps was 50 and is 7"):
        evaluate(workspace, server, "cot", max_steps=7)

    tasks[0]["verification"] = {
        "files": {"test_hidden.py": HIDDEN.replace("70708", "0")},
        "validated": True,
    }
    tasks[0]["solution"] = {}
    write_tasks(workspace / "tasks", tasks[0])
    code, summary = evaluate(workspace, None, "cot", rescore=True)
    assert (code, accuracies(summary), len(server.requests)) == (0, {"cot": 0}, 4)


def test_a_judge_counts_only_if_it_tells_answers_apart(tarloop, workspace, chat_server):
    write_tasks(workspace / "tasks", question())

    def reply(request):
        if request["model"] in ("good", "bad"):
            return {"good": "A minus.", "bad": "A typo."}[request["model"]]
        answer = json.loads(request["messages"][-1]["content"])["answer"]
        fair = "1: yes\n2: no" if "minus" in answer else "1: no\n2: yes"
        return {"fair": fair, "kind": "1: yes\n2: yes", "vague": "1: yes"}[request["model"]]

    server = chat_server(reply)
    words = ["eval", "tasks", "--out", "out", "--base-url", server.url, "--yes", "--seeds", 1]
    words += ["--strategies", "cot", "--model", "openai-chat:good", "--model", "openai-chat:bad"]
    done = tarloop(*words, "--judge", "openai-chat:fair")
    assert [r["status"] for r in results(workspace / "out")] == ["wrong", "correct"]
    assert re.search(r"cot +50\.0%", done.stdout)
    for shown in (done.stdout, (workspace / "out/report.html").read_text()):
        assert "scored by a rubric and the judge model openai-chat:fair" in shown
    for judge, said in (("kind", "says nothing"), ("vague", "did not grade")):
        models = ["openai-chat:good", "openai-chat:bad"]
        code, summary = evaluate(
            workspace, server, "cot", model=models, judge=f"openai-chat:{judge}"
        )
        assert (code, accuracies(summary)) == (3, {"cot": None})
        assert said in summary["problems"][0]["reason"]
    assert sum(request["model"] in ("good", "bad") for request in server.requests) == 2


def test_nothing_is_spent_before_the_estimate_is_accepted(tarloop, workspace, chat_server):
    write_tasks(workspace / "tasks", repair())
    (config := workspace / "config.toml").write_text("[models.prices]\ninput = 0\noutput = 100\n")
    server = chat_server("unused")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TARLOOP_CONFIG", str(config.rename(workspace.parent / "config.toml")))
        done = tarloop("eval", "tasks", "--strategies", "self-consistency", *server.flags)
    assert (done.returncode, server.requests) == (2, [])
    assert re.search(r"3 runs, 15 requests.* 12,000 out: about \$1\.20", done.stderr)
    assert "--yes" in done.stderr


def test_a_batch_keeps_to_the_rate_and_survives_an_interrupt(tarloop, workspace, chat_server):
    write_tasks(workspace / "tasks", *(repair(f"t{n}", verification=None) for n in range(6)))
    times, third, interrupted = [], threading.Event(), threading.Event()

    def reply(_):
        times.append(time.monotonic())
        if len(times) >= 3:
            third.set()
            interrupted.wait(120)
        return whole_file(FIXED)

    words = ["eval", "tasks", "--strategies", "cot", "--seeds", 1, "--out", "out", "--yes"]
    words += (server := chat_server(reply)).flags
    began = time.monotonic()
    running = tarloop.start(*words, "--rate", 60, "--concurrency", 6, stdout=subprocess.DEVNULL)
    assert third.wait(60)
    stored = workspace / "out/results.jsonl"
    while not (stored.exists() and stored.stat().st_size):  # On a busy machine that takes a while.
        assert running.poll() is None
        time.sleep(0.05)
    running.send_signal(signal.SIGINT)
    assert running.wait(30) == 3
    interrupted.set()
    assert times[2] - began >= 2
    kept, asked = len(results(workspace / "out")), len(times)
    assert 0 < kept < 6
    assert evaluate(workspace, server, "cot", model=[server.flags[1]])[0] == 0
    assert len(times) - asked == 6 - kept
    assert [r["status"] for r in results(workspace / "out")] == ["unscored"] * 6
    assert len(list(workspace.glob("out/runs/*.patch"))) == 6


def test_a_task_from_git_shows_the_shell_no_history(workspace, chat_server, monkeypatch):
    monkeypatch.setenv("TARLOOP_SANDBOX__READABLE", str(workspace))
    (repo := workspace / "repo").mkdir()

    def commit(files):
        for name, text in files.items():
            (repo / name).write_text(text)
        git = "git -c user.name=a -c user.email=a@example.com"
        line = f"git init -q; git add .; {git} commit -qm 'Later words'; git rev-parse HEAD"
        found = subprocess.check_output(line, shell=True, cwd=repo, text=True)
        return {"git": str(repo), "commit": found.strip()}

    before, after = commit({"calc.py": OVERFIT}), commit({"calc.py": FIXED, "test_h.py": HIDDEN})
    solution, hidden = after | {"paths": ["calc.py"]}, after | {"paths": ["test_h.py"]}
    write_tasks(
        workspace / "tasks", repair(codebase=before, solution=solution, verification=hidden)
    )
    look = f"cat calc.py; git log -p --all; git -C {repo} log -p; cat {repo}/*.py"
    server = chat_server(player(shell=[("shell", {"command": look})]))
    _, summary = evaluate(workspace, server, "shell,reference")
    assert accuracies(summary) == {"shell": 0, "reference": 1}
    seen = server.requests[-1]["messages"][-1]["content"]
    assert OVERFIT in seen
    assert not re.search(r"Later words|70707|a \+ b", seen)


def test_a_task_that_shows_nothing_is_named_before_anything_is_spent(workspace, chat_server):
    passing = {"files": {"calc.py": FIXED}}
    unseen = {"files": {"checks.py": "assert False"}}
    write_tasks(
        workspace / "tasks",
        repair("done", codebase=passing, verification={"files": {"test_hidden.py": HIDDEN}}),
        repair("unseen", verification=unseen),
        repair("typo", relevant=["calk.py"]),
    )
    code, summary = evaluate(workspace, server := chat_server("unused"), "cot")
    assert (code, accuracies(summary), server.requests) == (3, {"cot": None}, [])
    done, unseen, typo = (problem["reason"] for problem in summary["problems"])
    assert "pass without any change" in done
    assert "No test ran from a hidden file" in unseen
    assert "relevant names calk.py" in typo


def test_an_answer_that_makes_tests_vanish_is_wrong(workspace, chat_server):
    hidden = f"import calc\nif not hasattr(calc, 'QUIET'):\n    exec({HIDDEN!r})\n"
    hidden += VISIBLE.replace("class T", "class U")
    rules = {"files": {"test_hidden.py": hidden}, "validated": True}
    write_tasks(workspace / "tasks", repair(verification=rules))
    evaluate(workspace, chat_server(whole_file(f"{OVERFIT}QUIET = 1\n")), "cot")
    [run] = results(workspace / "out")
    assert (run["status"], run["reason"]) == ("wrong", "1 tests of test_hidden.py did not run.")


def test_a_fault_of_the_machine_is_no_wrong_answer(workspace, chat_server, monkeypatch):
    def reply(_):  # The reference has passed by now.
        python.unlink()
        return whole_file(f"{FIXED}# Mended.\n")

    venv.create(workspace / "env", symlinks=True)
    python = workspace / "env/bin/python"
    target = python.readlink()
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", str(python))
    write_tasks(workspace / "tasks", repair())
    code, summary = evaluate(workspace, server := chat_server(reply), "cot")
    assert (code, accuracies(summary)) == (3, {"cot": None})
    python.symlink_to(target)
    assert accuracies(evaluate(workspace, server, "cot")[1]) == {"cot": 1}
    assert len(server.requests) == 1


def test_the_model_gets_no_other_release_and_loses_no_edit(workspace, chat_server, monkeypatch):
    venv.create(workspace / "env", symlinks=True)
    site = next(workspace.glob("env/lib/*/site-packages"))
    for name, text in (("shop", "LATER = 1"), ("other", "NEEDED = 1")):
        (site / name).mkdir()
        (site / name / "__init__.py").write_text(text)
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", str(workspace / "env/bin/python"))
    monkeypatch.setenv("UV_NO_INDEX", "1")
    files = {"shop/__init__.py": "", ".gitignore": "made.py", "made.py": "", "kept.py": ""}
    task = repair(codebase={"files": files}, relevant=[], solution={}, verification=None)
    write_tasks(workspace / "tasks", task)
    command = f"cat {site}/*/__init__.py; echo 1 > made.py"
    script = player(
        tar=[("dep", {"action": "try", "packages": ["Shop[all]>=2"]})],
        shell=[("shell", {"command": command})],
    )
    evaluate(workspace, server := chat_server(script), "shell,tar", tools="dep")
    sent = json.dumps(server.requests)
    assert ("NEEDED" in sent, "LATER" in sent) == (True, False)
    assert "cannot try a release of the project" in sent
    assert [run["changed"] for run in results(workspace / "out")] == [["made.py"], []]
