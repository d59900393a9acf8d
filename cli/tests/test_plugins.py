import pytest

THINK = ["call", "think", '{"thought_process": "x"}']
BROKEN = ["raise ImportError('no such thing')", "raise SystemExit(9)", "assert False"]
HELLO = """
from tarloop import hookimpl, tool

print("noise at import")

@tool(effects="read")
def hello(name: str):
    "Greet."
    print("noise in a call")
    return f"Hello, {name}\\x1b[2J"

@hookimpl
def register_tools():
    return [hello]
"""


@pytest.mark.parametrize("source", BROKEN)
def test_a_broken_plugin_costs_one_warning_that_names_it(tarloop, install, source):
    install("shaky", source, "plugins", "shaky")
    done = tarloop(*THINK)
    assert (done.returncode, done.stdout) == (0, "Recorded.\n")
    assert [line[:27] for line in done.stderr.splitlines()] == ["warning: The plugin 'shaky'"]


def test_a_broken_tool_fails_only_when_it_is_asked_for(tarloop, install):
    install("shaky", BROKEN[0], "plugins", "tool.shaky")
    install("rickety", BROKEN[1], "commands", "rickety", ":main")
    assert tarloop(*THINK).stderr == ""
    assert "doctor" in tarloop("--help").stdout
    assert "think" in [tool["name"] for tool in tarloop.json("tools")[1]]
    assert [row["name"] for row in tarloop.json("plugins")[1] if row["error"]] == [
        "rickety",
        "tool.shaky",
    ]
    asked = tarloop("call", "shaky")
    assert (asked.returncode, "no such thing" in asked.stderr) == (2, True)
    assert tarloop("rickety").returncode == 2


def test_a_broken_policy_stops_everything(tarloop, install):
    install("strict", BROKEN[0], "policies", "strict")
    code, result = tarloop.json(*THINK)
    assert (code, result["status"]) == (2, "error")
    assert "'strict'" in result["text"]


def test_a_policy_that_crashes_in_a_run_stops_it(tarloop, install, chat_server):
    source = "from tarloop import hookimpl\n@hookimpl\ndef before_answer():\n    1 / 0"
    install("strict", source, "policies", "strict")
    code, run = tarloop.json("run", "Go", *chat_server("Done.").flags)
    assert (code, run["outcome"]) == (3, "stopped")
    assert "'strict' failed in before_answer" in run["reason"]


def test_a_second_policy_cannot_take_anothers_name(tarloop, install):
    install("impostor", "", "policies", "guard")
    assert "is claimed by" in tarloop(*THINK).stderr


def test_a_plugin_for_another_api_is_refused_with_both_versions(tarloop, install):
    install("later", f"TARLOOP_API = 2\n{HELLO}", "plugins", "tool.hello")
    assert "needs plugin API 2, and this tarloop has 1" in tarloop("call", "hello").stderr


def test_a_plugins_prints_and_escapes_do_not_reach_the_output(tarloop, install):
    install("greeter", HELLO, "plugins", "tool.hello")
    assert tarloop.json("call", "hello", '{"name": "A"}')[1]["text"] == "Hello, A\x1b[2J"
    assert tarloop("call", "hello", '{"name": "A"}').stdout == "Hello, A\\x1b[2J\n"


def test_a_plugin_adds_a_subcommand(tarloop, install):
    install(
        "waver", "def wave(times: int = 1):\n    print('o/' * times)", "commands", "wave", ":wave"
    )
    assert tarloop("wave", "--times", "2").stdout == "o/o/\n"
    assert "wave" in tarloop("--help").stdout


def test_a_second_verifier_is_refused(tarloop, install):
    install("lenient", "TARLOOP_VERIFIER = True", "policies", "lenient")
    done = tarloop("call", "think", '{"thought_process": "x"}')
    assert done.returncode == 2
    assert "both claim to be the verifier" in done.stderr
