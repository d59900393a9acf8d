"""The manual's examples, other agents' libraries, and an installation of one tool."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from chat_server import Handler

from tarloop import Toolbox

ROOT = Path(__file__).resolve().parents[1]
FIND = ("cs", {"query": "postage", "mode": "def"})
PRINTED = {
    "Call tools": r"\['cs', 'cc'\]\nok store/delivery.py\n.*[Cc]ompile",
    "Run an agent": r"answered .*store/delivery.py:4",
    "Approve changes": r".*\+# Postage\n+ok .*error Denied: Only notes may change",
    "Stream": r"\[cs: ok\]\n.*store/delivery.py:4.*\nanswered\n",
    "Resume": r"stopped\nanswered\n3 steps\n",
    "Your own functions and hooks": r"\['3', 'That item is confidential.'\]",
    "Keep a trace of your own loop": r"unverified \['NOTES.md'\]",
}
# None of these libraries may call home.
QUIET = {
    "DO_NOT_TRACK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
}


@pytest.fixture
def demo(tmp_path):
    return shutil.copytree(ROOT / "examples/demo", tmp_path / "demo")


def manual():
    sections = (ROOT / "docs/embedding.md").read_text().split("\n## ")
    return [
        pytest.param(title := section.partition("\n")[0], code, id=title)
        for section in sections
        for code in re.findall(r"```python\n(.*?)```", section, re.S)
    ]


def repeat_results(request):
    return "\n".join(m["content"] for m in request["messages"] if m["role"] == "tool")


@pytest.mark.parametrize(("title", "code"), manual())
def test_the_manuals_example_runs(title, code, demo, chat_server, monkeypatch, capsys):
    monkeypatch.chdir(demo)
    monkeypatch.setenv("TARLOOP_MODEL", "openai-chat:scripted")
    monkeypatch.setenv("TARLOOP_BASE_URL", chat_server(FIND, repeat_results).url)
    exec(code, {"__name__": "__main__"})
    printed = capsys.readouterr().out
    assert re.match(PRINTED[title], printed, re.S), printed


class Messages(Handler):
    """The same scripts in Anthropic's format. The last step repeats the results."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        turn = len(request["messages"]) // 2
        if isinstance(step := self.server.steps[turn], tuple):
            block = {"type": "tool_use", "id": f"use_{turn}", "name": step[0], "input": step[1]}
        else:
            results = [message["content"][0] for message in request["messages"][2::2]]
            assert [r["tool_use_id"] for r in results] == [f"use_{n}" for n in range(turn)]
            block = {"type": "text", "text": "\n".join(result["content"] for result in results)}
        body = {"id": "m", "type": "message", "role": "assistant", "content": [block]}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.mark.parametrize("example", sorted(p.name for p in ROOT.glob("examples/agents/*.py")))
def test_another_agent_uses_the_tools(example, demo, chat_server):
    wrong, change = ("read", {"file": "x"}), ("write", {"path": "x.txt", "content": ""})
    server = chat_server(FIND, wrong, change, repeat_results)
    if example == "with_anthropic.py":
        server.RequestHandlerClass = Messages
    env = {"OPENAI_BASE_URL": server.url, "ANTHROPIC_BASE_URL": server.url.removesuffix("/v1")}
    env |= {
        "OPENAI_API_KEY": "unused",
        "ANTHROPIC_API_KEY": "unused",
        "PATH": os.environ["PATH"],
    } | QUIET
    env |= {name: value for name, value in os.environ.items() if name.startswith("TARLOOP_")}
    command = [sys.executable, ROOT / "examples/agents" / example, "scripted", "Find postage."]
    done = subprocess.run(command, cwd=demo, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"store/delivery.py:4.*Wrong arguments.*Denied", done.stdout, re.S)
    assert not (demo / "x.txt").exists()
    offered = {t["name"]: t for t in (t.get("function", t) for t in server.requests[0]["tools"])}
    assert offered.keys() >= {"cc", "tr", "sa", "dr", "dep", "cs", "read", "edit", "write", "sh"}
    assert "think" not in offered
    assert "rewind" not in offered  # Plain calls keep no record to go back in.
    schema = offered["cs"].get("parameters") or offered["cs"]["input_schema"]
    assert schema["required"] == ["query"] and "def" in schema["properties"]["mode"]["enum"]


async def test_rewind_is_offered_where_it_works(demo, tarloop):
    async with Toolbox(demo, tools=["write", "rewind"], approve=True) as box:
        async with box.record("Add notes") as ctx:
            assert [schema["name"] for schema in box.schemas()] == ["write", "rewind"]
            await box.call("write", {"path": "NOTES.md", "content": "x"}, within=ctx)
            assert (await box.call("rewind", within=ctx)).status == "ok"
        assert not (demo / "NOTES.md").exists()
        assert [schema["name"] for schema in box.schemas()] == ["write"]
    done = tarloop("call", "rewind")
    assert done.returncode == 2 and "only within a run" in done.stdout


def test_the_core_and_one_tool_bring_no_other_tool_command_or_server(tmp_path, demo):
    uv, env = Path(sys.executable).with_name("uv"), tmp_path / "env"
    members = [ROOT / name for name in ("core", "toolkit", "tar_tool_cs", "plugins/lang_python")]
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, env], check=True, cwd=tmp_path)
    install = [uv, "pip", "install", "-q", "--no-sources", "-p", env, *members]
    subprocess.run(install, check=True, cwd=tmp_path)
    code = f"""if True:
        import asyncio, json
        from importlib import metadata
        from tarloop import Toolbox
        box = Toolbox(".")
        names = [found.name.lower() for found in metadata.distributions()]
        print(json.dumps([names, list(box.tools), asyncio.run(box.call(*{FIND})).text]))
    """
    printed = subprocess.check_output([env / "bin/python", "-c", code], cwd=demo)
    names, tools, text = json.loads(printed)
    assert tools == ["cs"] and "store/delivery.py:4" in text
    ours = {"tar-core", "tar-toolkit", "tar-tool-cs", "tar-lang-python"}
    assert {name for name in names if name.startswith("tar")} == ours
    assert not {"mcp", "starlette", "uvicorn", "typer", "httpx"} & set(names)
    assert not (env / "bin/tarloop").exists()
