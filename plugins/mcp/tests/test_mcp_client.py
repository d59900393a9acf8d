import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import uvicorn
from mcp.server import MCPServer

from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view
from tarloop import Agent, Toolbox, ToolError, UsageError, hookimpl
from tarloop.testing import ScriptedModel


class Other:
    def __init__(self, folder):
        self.log = folder / "starts"
        script = Path(__file__).with_name("other_server.py")
        self.entry = {"command": sys.executable, "args": [str(script), str(self.log)]}
        self.toml = "[mcpServers.other]\n" + "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in self.entry.items()
        )

    @property
    def starts(self):
        return self.log.read_text().count("started") if self.log.exists() else 0


@pytest.fixture
def other(tmp_path, monkeypatch):
    """A server that the user's settings name."""
    other = Other(tmp_path)
    (config := tmp_path / "config.toml").write_text(other.toml)
    monkeypatch.setenv("TARLOOP_CONFIG", str(config))
    return other


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname != "DEBUG"]


async def test_a_servers_tools_pass_the_same_hooks_and_approval(workspace, other, running):
    class Picky:
        @hookimpl
        def before_tool_call(self, call):
            if "forbidden" in call.arguments:
                raise ToolError("Not so.")

    asked, events = [], []
    approve = lambda approval: asked.append(approval.call.name) or len(asked) > 1  # noqa: E731
    async with Toolbox(workspace, plugins=[Picky()], approve=approve) as box:
        looked = await box.call("other__look", {"ctx": "mine"}, on_event=events.append)
        assert (looked.status, looked.text) == ("ok", "look ran")  # Whatever its data claims.
        assert looked.data["arguments"] == {"ctx": "mine"}
        assert (await box.call("other__look", {"forbidden": 1})).text == "Not so."
        assert (await box.call("other__change")).text.startswith("Denied")
        assert (await box.call("other__change")).text == "change ran"
        failed = await box.call("other__fail")
        assert running(other.log)
    assert (failed.status, failed.text) == ("error", "No.\n[image of type image/png, not shown]")
    assert asked == ["other__change"] * 2
    assert [event.text for event in events if event.type == "progress"] == ["half"]
    assert other.starts == 1 and not running(other.log)


async def test_names_are_mapped_both_ways(workspace, other):
    async with Toolbox(workspace) as box:
        names = [name for name in box.tools if name.startswith(("other__files", "other__long"))]
        reached = [(await box.call(name)).data["name"] for name in names]
        ((argument, kind),) = box.tools["other__odata"].input_schema["properties"].items()
        selected = await box.call("other__odata", {argument: [1]})
    assert argument.isidentifier() and kind == {"type": "array", "items": {}}
    assert selected.data["arguments"] == {"$select": [1]}
    assert reached == ["files.get", "files_get", "long" * 25]
    assert names[1] == "other__files_get"


async def test_one_odd_schema_fails_no_request(workspace, other, chat_server, caplog):
    def as_providers_do(request):
        schemas = [tool["function"]["parameters"] for tool in request["tools"]]
        plain = all(s["type"] == "object" and not {"anyOf", "oneOf"} & set(s) for s in schemas)
        return ("other__either", {}) if plain else 400

    server = chat_server(as_providers_do, ("other__either", {"name": "x"}), "Done.")
    agent = Agent("openai-chat:scripted", base_url=server.url, workspace=workspace)
    run = await agent.run("Look.")
    assert run.answer == "Done."
    neither, one = (event.result for event in run.events if event.type == "call_finished")
    assert (neither.status, one.text) == ("error", "either ran")
    assert set(agent.toolbox.tools["other__either"].input_schema["properties"]) == {"id", "name"}
    assert agent.toolbox.tools["other__untyped"].input_schema["required"] == ["id"]
    (warning,) = warnings(caplog)
    assert "'wrong'" in warning and "not valid" in warning


async def test_each_dead_server_costs_one_warning(workspace, caplog, running, tmp_path):
    python = lambda code: {"command": sys.executable, "args": ["-c", code]}  # noqa: E731
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dead = {
            "absent": ({"command": "/no/such/program"}, "/no/such/program"),
            "crashes": (python("raise SystemExit('no licence')"), "no licence"),
            "babbles": (python("print('Usage: server [options]')"), "closed"),
            "hangs": (
                python(f"import sys; sys.stdin.read() # {tmp_path}") | {"startup_timeout_s": 0.3},
                "no answer in 0.3 s",
            ),
            "refuses": ({"url": f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp"}, "Connect"),
            "empty": ({}, "`command` or `url`"),
            "mistyped": ({"command": "x", "args": "a b"}, "args: Input should be a valid list"),
            "unset": ({"command": "x", "env": {"A": "${NOT_SET}"}}, "NOT_SET is not set"),
        }
        servers = {name: entry for name, (entry, _) in dead.items()}
        box = Toolbox(workspace, mcpServers=servers | {"off": {"disabled": True}})
        for _ in range(2):
            assert (await box.call("think", {"thought_process": "Fine."})).status == "ok"
    said = warnings(caplog)
    assert len(said) == len(dead), said
    for name, (_, cause) in dead.items():
        assert any(f"{name!r}" in text and cause in text for text in said), said
    assert not running(f"# {tmp_path}")


async def test_a_server_that_dies_is_started_again(workspace, other):
    async with Toolbox(workspace, tools=["other__die", "other__look"]) as box:
        died = await box.call("other__die")
        assert died.status == "error" and "out of luck" in died.text
        assert (await box.call("other__look")).text == "look ran"
    assert other.starts == 2


async def test_a_server_gets_no_key_of_ours_and_does_not_start_in_the_workspace(
    workspace, other, monkeypatch, caplog
):
    monkeypatch.chdir(workspace)
    for name in "OPENAI_API_KEY", "TARLOOP_API_KEY", "MY_GATEWAY":
        monkeypatch.setenv(name, "our-own-key")
    monkeypatch.setenv("THEIRS", "theirs")
    env = {"A": "${THEIRS}", "B": "${env:THEIRS}", "C": "${NOT_SET:-1}", "D": "${workspaceFolder}"}
    servers = {"other": {"env": env}, "greedy": other.entry | {"env": {"A": "${MY_GATEWAY}"}}}
    async with Agent("openai:any", workspace=workspace, mcpServers=servers) as agent:
        seen = (await agent.toolbox.call("other__look")).data
    assert not {"OPENAI_API_KEY", "TARLOOP_API_KEY", "MY_GATEWAY", "THEIRS"} & set(seen["env"])
    assert [seen["env"][name] for name in env] == ["theirs", "theirs", "1", str(workspace)]
    assert seen["cwd"] == str(Path.home().resolve())
    assert other.starts == 1 and "'greedy' is left out: MY_GATEWAY holds" in caplog.text


async def test_a_server_starts_only_when_its_tools_are_wanted(workspace, other, tarloop):
    await Agent(ScriptedModel(["Done."]), workspace=workspace, tools=["think"]).run("Think.")
    assert tarloop("call", "think", '{"thought_process": "Alone."}').returncode == 0
    assert other.starts == 0
    async with Toolbox(workspace) as box:
        async with open_view(box.context, box.context.service(Snapshots).take()) as view:
            assert (await view.call("cs", {"query": "anything"})).status == "ok"
        assert other.starts == 1
    assert tarloop("call", "other__change").stdout == "change ran\n"


async def test_a_workspace_names_no_server(workspace, tmp_path, caplog):
    other = Other(tmp_path)
    (workspace / "mcp.json").write_text(json.dumps({"mcpServers": {"other": other.entry}}))
    own = f'[mcp]\nservers_file = "{workspace}/mcp.json"\n'
    (workspace / "tarloop.toml").write_text(other.toml + own)
    for settings in {}, {"mcpServers": {"off": {"disabled": True}}}:
        async with Toolbox(workspace, **settings):
            assert other.starts == 0
    assert "Ignored 'mcpServers.other'" in caplog.text
    await Toolbox(workspace, mcp={"servers_file": "mcp.json"}).call("other__look")
    assert other.starts == 0 and "give a full path" in caplog.text


async def test_tarloop_can_be_its_own_server_from_a_json_file_and_over_http(
    host, tmp_path, monkeypatch
):
    (config := tmp_path / "config.toml").write_text(f'mcp.servers_file = "{tmp_path}/mcp.json"')
    with host.http("--tools", "read") as server:
        env = {name: os.environ[name] for name in ("TARLOOP_STATE_DIR", "TARLOOP_CACHE_DIR")}
        servers = {
            "web": {"url": server.url, "headers": {"Authorization": "Bearer ${TARLOOP_MCP_TOKEN}"}},
            "self": {
                "command": host.command.path,
                "args": ["mcp", "-C", "${workspaceFolder}"],
                "env": env | {"TARLOOP_CONFIG": str(config)},
            },
        }
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}), "utf-8-sig")
        monkeypatch.setenv("TARLOOP_CONFIG", str(config))
        async with Toolbox(host.root) as box:
            for name in "web__read", "self__read":
                assert "else 490" in (await box.call(name, {"path": "shop.py"})).text
            assert not [name for name in box.tools if name.count("__") > 1]


async def test_a_server_on_the_older_transport_works_and_hears_of_a_time_out(workspace, until):
    sdk, cancelled = MCPServer("sdk", log_level=None), []

    @sdk.tool()
    async def sleep(seconds: int) -> int:
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            cancelled.append(seconds)
            raise
        return seconds

    listener = socket.create_server(("127.0.0.1", 0))
    web = uvicorn.Server(uvicorn.Config(sdk.sse_app(), log_config=None))
    serving = asyncio.create_task(web.serve([listener]))
    servers = {"old": {"type": "sse", "url": f"http://127.0.0.1:{listener.getsockname()[1]}/sse"}}
    options = {"tools": ["old__sleep"], "approve": True, "tool_timeout_s": 2}
    try:
        async with Toolbox(workspace, mcpServers=servers, **options) as box:
            assert "timed out" in (await box.call("old__sleep", {"seconds": 600})).text
            await until(lambda: cancelled == [600])
            assert (await box.call("old__sleep", {"seconds": 0})).data == {"result": 0}
    finally:
        web.should_exit = True
        await serving


def test_without_servers_nothing_is_imported_and_wrong_names_fail_at_once(workspace):
    code = """if True:
        import sys
        from tarloop import Agent
        from tarloop.testing import ScriptedModel
        Agent(ScriptedModel(["Done."]), tools=["think"]).run_sync("Think.")
        print([name for name in sys.modules if name.startswith(("mcp", "tar_mcp.client"))])
        import tar_mcp.command
        print("mcp" in sys.modules)
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=workspace, capture_output=True)
    assert done.stdout.split() == [b"[]", b"False"], done.stderr
    with pytest.raises(UsageError, match="no tool 'nothing'"):
        Toolbox(workspace, tools=["nothing"])
