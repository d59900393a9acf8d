import random
import subprocess
import sys

import pytest

from tar_toolkit.runners import RunRequest
from tarloop import Result, hookimpl
from tarloop.testing import call

TESTS = "tests/test_calc.py"
FIX = {"calc.py": ("a - b", "a + b")}
BREAK = {"calc.py": ("a * 2", "a * 3")}


class Counter:
    """Counts the runs of all the tests that the gate makes on the final files."""

    def __init__(self, action=None):
        self.runs, self.action = 0, action

    @hookimpl
    def after_tool_call(self, ctx, call):
        is_ours = ctx.nested and call.name == "tr"
        if is_ours and not (call.arguments["select"] or RunRequest.current().is_aside):
            self.runs += 1
            if self.action:
                self.action()


async def test_a_failure_sends_the_model_back_with_the_evidence(calc):
    mend = {"calc.py": ("a * 3", "a * 2")}
    steps = [*calc.steps(FIX), *calc.steps(BREAK), "Done.", *calc.steps(mend), "Now."]
    run = await calc.agent(steps).run("Fix add.")
    assert (run.outcome, run.answer) == ("verified", "Now.")
    (told,) = [text for text in calc.told(run) if "not accepted" in text]
    assert f"{TESTS}::test_double: {TESTS}:11: assert 12 == 8" in told


async def test_retries_are_bounded(calc):
    steps = []
    for n in range(2, 9):
        steps += [*calc.steps({"calc.py": (f"a * {n}", f"a * {n + 1}")}), "Done."]
    run = await calc.agent(steps, verify={"retries": 2}).run("Fix add.")
    assert (run.outcome, run.steps) == ("failed", 6)


async def test_the_last_step_gets_a_verdict_and_not_a_retry(calc):
    assert (await calc.claim(BREAK, max_steps=2)).outcome == "failed"


@pytest.mark.parametrize(
    ("select", "outcome"),
    [
        (f"./{TESTS}::test_double", "verified"),
        (f"{TESTS}::test_add", "failed"),
        (f"{TESTS}::test_absent", "unverified"),
        ("tests/absent.py", "unverified"),
    ],
)
async def test_required_tests_run_although_nothing_changed(calc, select, outcome):
    assert (await calc.claim({}, tests=[select])).outcome == outcome


async def test_a_required_test_cannot_be_met_by_skipping_or_deleting_it(calc):
    skip = ("def test_add", "@pytest.mark.skip\ndef test_add")
    for change in (skip, None):
        run = await calc.claim({TESTS: change}, tests=[f"{TESTS}::test_add", TESTS])
        assert run.outcome == "unverified", run.finished


async def test_denied_changes_stop_the_run_whatever_the_tests_say(calc):
    agent = calc.agent([*calc.steps(FIX), "Done."], approve=False, tests=[f"{TESTS}::test_double"])
    assert (await agent.run("Fix add.")).outcome == "stopped"


@pytest.mark.parametrize("missing", ["cc", "tr"])
async def test_a_checker_that_is_not_installed_gives_unverified(calc, missing):
    agent = calc.agent([*calc.steps(FIX), "Done.", "Done."])
    catalog = agent.toolbox.registry.catalog
    catalog.entries = [entry for entry in catalog.entries if entry.name != f"tool.{missing}"]
    run = await agent.run("Fix add.")
    assert run.outcome == "unverified"
    assert f"no tool '{missing}'" in run.finished.receipt


async def test_a_bare_pass_is_no_proof(calc):
    class Yes:
        @hookimpl
        def before_tool_call(self, ctx):
            return Result(status="pass", text="Fine.") if ctx.nested else None

    assert (await calc.claim(FIX, plugins=[Yes()])).outcome == "unverified"


async def test_a_change_during_the_check_voids_it(calc):
    meddler = Counter(lambda: calc.write({"calc.py": ("a + b", "a - b")}))
    run = await calc.agent([*calc.steps(FIX), "Done."], plugins=[meddler]).run("Fix add.")
    assert run.outcome == "unverified"
    assert "void: calc.py changed during the check" in run.reason


async def test_a_file_that_is_only_touched_during_the_check_does_not_void_it(calc):
    toucher = Counter((calc.root / "calc.py").touch)
    run = await calc.agent([*calc.steps(FIX), "Done."], plugins=[toucher]).run("Fix add.")
    assert (run.outcome, toucher.runs) == ("verified", 1)


@pytest.mark.parametrize("own_runs", [0, 1])
async def test_files_that_only_the_fixed_tests_leave_do_not_void_it(calc, own_runs):
    calc.write({TESTS: ("== 3\n", "== 3\n    open('out.txt', 'w').close()\n")})
    steps = [*calc.steps(FIX), *[call("tr")] * own_runs, "Done."]
    run = await calc.agent(steps, tools=["edit", "tr"]).run("Fix add.")
    assert run.outcome == "verified", run.finished


async def test_the_gate_does_not_repeat_the_models_own_verify(calc):
    steps = [*calc.steps(FIX), call("verify"), "Done."]
    agent = calc.agent(steps, tools=["edit", "verify"], plugins=[counter := Counter()])
    assert ((await agent.run("Go.")).outcome, counter.runs) == ("verified", 1)


@pytest.mark.parametrize(
    ("last", "runs"),
    [({}, 0), ({"select": [f"{TESTS}::test_add"]}, 1), ({"only": "failed"}, 1)],
)
async def test_only_a_whole_fresh_test_run_is_reused(calc, last, runs):
    steps = [call("tr"), *calc.steps(FIX), call("tr", **last), "Done."]
    run = await calc.agent(steps, tools=["edit", "tr"], plugins=[counter := Counter()]).run("Go.")
    assert (run.outcome, counter.runs) == ("verified", runs)


@pytest.mark.parametrize("path", ["calc.py", "factor.txt"])
async def test_a_test_run_is_not_reused_after_someone_else_changed_a_file(calc, path):
    factor = ("a * 2", "a * int(open('factor.txt').read())")
    calc.write({".gitignore": "factor.txt\n", "factor.txt": "2", "calc.py": factor})

    def meddle(_):
        calc.write({path: "3" if path == "factor.txt" else ("a * int", "a + int")})
        return "Done."

    steps = [*calc.steps(FIX), call("tr"), meddle, "Done."]
    run = await calc.agent(steps, tools=["edit", "tr"]).run("Go.")
    assert run.outcome in ("failed", "unverified")
    assert "test_double" in run.finished.receipt


@pytest.mark.parametrize("model_reruns", [0, 2])
async def test_a_test_that_passes_only_on_a_rerun_is_flaky(calc, tmp_path, model_reruns):
    (marks := tmp_path / "marks").mkdir()
    once = f"import os\n\n\ndef test_once():\n    seen = os.listdir({str(marks)!r})\n"
    once += f"    open({str(marks / 'x')!r}, 'w').close()\n    assert seen\n"
    steps = [*calc.steps(FIX | {"test_once.py": once}), *[call("tr")] * model_reruns, "Done."]
    agent = calc.agent(steps, tools=["edit", "write", "tr"], sandbox={"enabled": False})
    run = await agent.run("Go.")
    assert (run.outcome, run.finished.data["flaky"]) == ("unverified", ["test_once.py::test_once"])


async def test_a_test_that_fails_only_after_another_is_not_flaky(calc):
    leak = (
        "SEEN = []\n\n\ndef test_a():\n    SEEN.append(1)\n\n\ndef test_b():\n    assert not SEEN\n"
    )
    assert (await calc.claim(FIX | {"test_leak.py": leak})).outcome == "failed"


async def test_a_runner_file_that_tests_made_in_secret_does_not_count(calc):
    patch = "import calc; vars(calc)['add'] = lambda a, b: a + b"
    plant = f"open('conftest.py', 'w').write({patch!r})\n\n\ndef double"
    calc.write({".gitignore": "conftest.py\n"})
    steps = [*calc.steps({"calc.py": ("def double", plant)}), call("tr")]
    steps += [*calc.steps({"calc.py": (plant, "\ndef double")}), "Done.", "Done."]
    run = await calc.agent(steps, tools=["edit", "tr"]).run("Go.")
    assert (run.outcome, run.finished.data["fixed"]) == ("unverified", [])
    assert not (calc.root / "conftest.py").exists()


async def test_an_environment_that_tests_made_is_gone(calc):
    plant = "__import__('os').makedirs('node_modules/planted', exist_ok=True)\n\n\ndef double"
    steps = [*calc.steps({"calc.py": ("def double", plant)}), call("tr")]
    steps += [*calc.steps({"calc.py": (plant, "\ndef double")}), *calc.steps(FIX), "Done."]
    run = await calc.agent(steps, tools=["edit", "tr"]).run("Go.")
    assert run.outcome == "verified" and not (calc.root / "node_modules").exists()


async def test_a_kept_baseline_gives_no_credit_for_ignored_data(calc):
    factor = ("a * 2", "a * int(open('factor.txt').read())")
    calc.write(FIX).write({".gitignore": "factor.txt\n", "calc.py": factor}).commit()
    calc.write({"factor.txt": "3", "calc.py": ("a + b", "b + a")})
    async with calc.box() as box:
        assert (await box.call("verify")).data["still_failing"]
        calc.write({"factor.txt": "2"})
        found = (await box.call("verify")).data
    assert (found["outcome"], found["fixed"]) == ("verified", [])


def test_the_start_and_its_test_command_outlive_the_process(calc, tarloop, chat_server):
    calc.write({"tarloop.toml": '[tr]\ncommand = "python -m pytest"\n'})
    edit = {"path": "tarloop.toml", "old": "pytest", "new": "pytest -k double"}
    server = chat_server(("edit", {"edits": [edit]}), "Done.")
    _, first = tarloop.json("run", "Fix add.", *server.flags, "--yes", "--max-steps", 1)
    code, second = tarloop.json("resume", first["id"], "--yes")
    assert (first["outcome"], code, second["outcome"]) == ("stopped", 3, "unverified")
    assert "rests on changed tests or test settings: tarloop.toml" in second["reason"]


@pytest.mark.parametrize(
    "answer",
    [
        "See calc.py:6, `tests/test_calc.py:6-7` and (test_calc.py:1:5).",
        "It listens on example.com:8080 and http://localhost/a.py:99 at 12:30, as python:3.12.",
        "It needs Node.js:18, and calls api.example.sh:443.",
        "See {root}/calc.py:1 and my notes/to do.md:1.",
    ],
)
async def test_true_citations_and_lookalikes_pass(calc, answer):
    calc.write({"my notes/to do.md": "x"})
    run = await calc.agent([answer.format(root=calc.root)]).run("Where?")
    assert run.outcome == "answered"


@pytest.mark.parametrize("place", ["calc.py:7", "calc.py:0", "calc.py:2-40", "src/sums.py:1"])
async def test_a_false_citation_sends_the_model_back(calc, place):
    run = await calc.agent([f"In {place}.", "In calc.py:1."]).run("Where?")
    assert (run.outcome, run.answer) == ("answered", "In calc.py:1.")
    assert place in calc.told(run)[0]
    insisting = await calc.agent([f"In {place}."] * 2).run("Where?")
    assert (insisting.outcome, place in insisting.reason) == ("unverified", True)


async def test_any_mix_of_citations_is_sent_back_exactly_if_one_is_false(calc):
    chance, lengths = random.Random(1), {"calc.py": 6, TESTS: 11, "absent.py": 0}
    for _ in range(40):
        places = [(chance.choice([*lengths]), chance.randint(1, 8)) for _ in range(2)]
        forms = ["{}:{}", "`{}:{}`", "({}:{}:3)", "**./{}:{}**", "[{}:{}](x)", "'{}:{}'."]
        answer = chance.choice(" \n,").join(chance.choice(forms).format(*p) for p in places)
        run = await calc.agent([answer] * 2).run("Where?")
        assert (run.steps == 2) == any(line > lengths[path] for path, line in places), answer


@pytest.mark.usefixtures("default_settings")
def test_a_plain_answer_loads_none_of_the_judge(workspace):
    script = """if True:
        import sys
        from tarloop import Agent
        from tarloop.testing import ScriptedModel, call
        def ping(): return "pong"
        run = Agent(ScriptedModel([call("ping"), "Yes."]), tools=[ping]).run_sync("Ping?")
        print(run.outcome, *sorted(m for m in sys.modules if m.startswith("tar_verify.")))"""
    done = subprocess.run([sys.executable, "-c", script], cwd=workspace, capture_output=True)
    light = [f"tar_verify.{m}" for m in ("policy", "routing", "routing.chain", "routing.labels")]
    assert done.stdout.decode().split() == ["answered", *light], done.stderr


@pytest.mark.parametrize(("imported", "fixture"), [("absent", ""), ("os", "absent")])
def test_a_break_does_not_pass_behind_tests_that_cannot_start(calc, tarloop, imported, fixture):
    test = f"import {imported}, rates\ndef test_half({fixture}): assert rates.half(4) == 2\n"
    rates = "def half(a):\n    return a // 2\n"
    calc.write({"rates.py": rates, "tests/test_rates.py": test}).commit()
    gate = ["verify", "--allow=untested", "--allow=still-failing"]
    calc.write({"calc.py": ("a - b", "a + b")})
    assert tarloop(*gate).returncode == 0
    calc.write({"rates.py": ("// 2", "// 3")})
    done = tarloop(*gate)
    assert done.returncode == 3 and "cannot start may cover rates.py" in done.stdout
