"""A plugin's verdict counts wherever a change is judged."""

import json

import pytest

from tarloop import Retry, Verdict, hookimpl
from tarloop.testing import call

pytestmark = pytest.mark.needs("git")

FIX = {"calc.py": ("a - b", "a + b")}
BREAK = {"calc.py": ("a * 2", "a * 3")}
FROZEN = """
from tarloop import Verdict, hookimpl

STARTED = set()

@hookimpl
def run_started(ctx):
    STARTED.add(ctx.run.id)

@hookimpl
def before_answer(ctx, answer):
    print("Looking at", answer.strip())
    assert ctx.run.id in STARTED
    diffs = [c.diff for e in ctx.run.events if e.type == "files_changed" for c in e.changes]
    if "calc.py" in ctx.run.changed and "+    return a + b" in diffs[0]:
        return Verdict(outcome="failed", reason="calc.py is frozen.", receipt="Ask its owner.")
"""


def judging(hook):
    class Rule:
        before_answer = staticmethod(hookimpl(hook))

    return Rule()


def stop(tarloop, **given):
    return json.loads(tarloop("verify", "--hook", "claude-code", stdin=json.dumps(given)).stdout)


@pytest.mark.parametrize("name", ["frozen", "tool.frozen"])
def test_an_installed_plugin_has_a_say_in_every_command(calc, tarloop, install, chat_server, name):
    calc.commit()
    install("frozen", FROZEN, "plugins", name)
    edit = {"path": "calc.py", "old": "a - b", "new": "a + b"}
    server = chat_server(("edit", {"edits": [edit]}), "Done.")
    assert tarloop("run", "Fix add.", *server.flags, "--yes").returncode == 1
    code, found = tarloop.json("verify")
    assert (code, found["outcome"], found["reason"]) == (1, "failed", "calc.py is frozen.")
    assert found["findings"][0]["evidence"] == [f"from the plugin {name!r}", "Ask its owner."]
    called = tarloop("call", "verify")
    assert (called.returncode, "failed: calc.py is frozen." in called.stdout) == (1, True)
    said = stop(tarloop)
    assert (said["decision"], "calc.py is frozen." in said["reason"]) == ("block", True)


def test_a_plugin_reads_the_staged_files(calc, tarloop, install):
    source = """from tarloop import Verdict, hookimpl
@hookimpl
def before_answer(ctx):
    if "TODO" in (ctx.workspace / "calc.py").read_text():
        return Verdict(outcome="failed", reason="A TODO is left.")
"""
    install("tidy", source, "plugins", "tidy")
    calc.commit().write({"calc.py": ("a - b", "a + b  # TODO")}).git("add", ".")
    calc.write({"calc.py": ("  # TODO", "")})
    assert tarloop.json("verify", "--staged")[1]["reason"] == "A TODO is left."


def test_a_plugin_reads_the_answer_that_a_host_gives(calc, tarloop, install):
    source = """from tarloop import Retry, hookimpl
@hookimpl
def before_answer(answer):
    return None if "ticket" in answer else Retry(reason="Name the ticket.")
"""
    install("tickets", source, "plugins", "tickets")
    calc.commit().write(FIX)
    assert "Name the ticket." in stop(tarloop, last_assistant_message="Done.")["reason"]
    assert "tarloop: verified" in stop(tarloop, prompt_response="See ticket 4.")["systemMessage"]
    done = tarloop("verify")
    assert (done.returncode, "asks: Name the ticket." in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("group", "source"),
    [
        ("plugins", "import absent"),
        ("policies", "from tarloop import hookimpl\n@hookimpl\ndef before_answer():\n    1 / 0"),
    ],
)
def test_a_broken_installed_plugin_withholds_verified(calc, tarloop, install, group, source):
    install("strict", source, group, "strict")
    calc.commit().write(FIX)
    code, found = tarloop.json("verify")
    assert (code, found["outcome"], "'strict'" in found["reason"]) == (3, "unverified", True)


@pytest.mark.parametrize(
    ("hook", "change", "outcome"),
    [
        (lambda: Verdict(outcome="unverified", reason="Not reviewed."), FIX, "unverified"),
        (lambda: Verdict(outcome="verified", reason="Trust me."), BREAK, "failed"),
        (lambda: Verdict(outcome="answered", reason="Fine."), FIX, "verified"),
        (lambda: 1 / 0, FIX, "unverified"),
        (lambda: 1 / 0, BREAK, "failed"),
        (lambda: "failed", FIX, "unverified"),
    ],
)
async def test_a_run_and_the_tool_give_the_same_verdict(calc, hook, change, outcome):
    calc.commit()
    steps = [*calc.steps(change), call("verify"), "Done.", "Done."]
    run = await calc.agent(steps, tools=["edit", "verify"], plugins=[judging(hook)]).run("Go.")
    within = [e.result for e in run.events if e.type == "call_finished"][-1]
    outside = await calc.box(plugins=[judging(hook)]).call("verify")
    verdicts = [(result.data["outcome"], result.data["reason"]) for result in (within, outside)]
    assert verdicts == [(outcome, run.reason)] * 2
    assert run.outcome == outcome


async def test_a_retry_is_a_doubt_only_if_the_plugin_insists(calc):
    calc.commit().write(FIX)
    retry = Retry(reason="Add a line to the changelog.")
    result = await calc.box(plugins=[judging(lambda: retry)]).call("verify")
    assert (result.status, result.data["reason"]) == ("unknown", retry.reason)
    once = iter([retry])
    result = await calc.box(plugins=[judging(lambda: next(once, None))]).call("verify")
    assert (result.status, retry.reason in result.text) == ("pass", True)


async def test_a_plugin_may_call_verify_itself_or_stop_the_run(calc):
    async def hook(ctx):
        ctx.stop(f"It gave {(await ctx.call('verify')).status}, but it is Friday.")

    calc.commit().write(FIX)
    result = await calc.box(plugins=[judging(hook)]).call("verify")
    assert (result.status, result.data["reason"]) == ("unknown", "It gave pass, but it is Friday.")


async def test_what_a_plugin_redacts_stays_out_of_the_evidence(calc):
    class Hide:
        @hookimpl
        def redact(self, text):
            return text.replace("db.internal", "[host]")

    calc.write({"host.py": "HOST = 'db.internal'\n"})
    change = {"calc.py": ("return a * 2", "raise OSError(__import__('host').HOST)")}
    run = await calc.claim(change, plugins=[Hide()])
    assert "[host]" in run.finished.receipt and "[host]" in calc.told(run)[0]
    assert "db.internal" not in run.trace.read_text()
