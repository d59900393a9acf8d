"""A server's calls follow the agent, and never reach another tree than its own."""

import json
import os
import subprocess

import pytest
from mcp import Client, StdioServerParameters, types

pytestmark = pytest.mark.needs("git")


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def repository(host):
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(host.root, *words)
    return host.root


async def write(client, path, **more):
    return await client.call_tool("write", {"path": path, "content": "x\n", **more})


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_calls_follow_the_hosts_roots(host, repository, tmp_path, mode):
    other, roots = tmp_path / "a tree é", [repository]

    async def list_roots(_):
        if not roots:
            return types.ErrorData(code=types.INTERNAL_ERROR, message="No.")
        return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

    async with host.client("stdio", mode=mode, list_roots_callback=list_roots) as client:
        assert "worktree:" not in (await write(client, "before.txt")).content[0].text
        git(repository, "worktree", "add", "--detach", other)
        roots[:] = [tmp_path, other, repository]
        assert (await write(client, "inside.txt")).content[0].text.endswith(f"worktree: {other}")
        roots[:] = [repository]
        await write(client, "after.txt")
        if mode == "legacy":
            roots.clear()
            assert "Pass `worktree`" in (await write(client, "lost.txt")).content[0].text
    assert sorted(path.name for path in repository.glob("*.txt")) == ["after.txt", "before.txt"]
    assert [path.name for path in other.glob("*.txt")] == ["inside.txt"]
    assert {run.started.workspace for run in host.runs()} == {str(repository), str(other)}


async def test_a_call_may_name_a_worktree_and_no_other_folder(host, repository, tmp_path):
    (below := repository / "docs").mkdir()
    git(repository, "clone", ".", tmp_path / "clone")
    trees = [tmp_path / f"tree{number}" for number in range(6)]  # More than are kept open.
    for tree in trees:
        git(repository, "worktree", "add", tree)
    program = StdioServerParameters(
        command=host.command.path, args=["mcp", "--tools", "write,tr"], env=os.environ, cwd=below
    )
    async with Client(program) as client:
        assert f"It works on {repository}," in client.instructions
        assert "\n- tr: Run the project's tests." in client.instructions
        assert "worktree" in (await client.list_tools()).tools[0].input_schema["properties"]
        for number, tree in enumerate([*trees, trees[0]]):
            assert not (await write(client, f"{number}.txt", worktree=str(tree))).is_error
            assert (tree / f"{number}.txt").exists()
        for wrong in (str(tmp_path), str(tmp_path / "clone"), "missing", "a\0b", 7):
            assert (await write(client, "no.txt", worktree=wrong)).is_error
        await write(client, "own.txt")
    assert [path.name for path in repository.rglob("*.txt")] == ["own.txt"]
    assert (repository / "own.txt").exists() and not list(tmp_path.rglob("no.txt"))


def test_the_hook_names_a_subagents_folder(tarloop):
    event = {"cwd": "/trees/a", "tool_input": {"base": "main"}, "agent_id": "a1"}
    reply = json.loads(tarloop("mcp", "--hook", stdin=json.dumps(event)).stdout)
    arguments = {"worktree": "/trees/a", "base": "main"}
    assert reply["hookSpecificOutput"] == {"hookEventName": "PreToolUse", "updatedInput": arguments}
    done = tarloop("mcp", "--hook", stdin="[")
    assert (done.returncode, list(json.loads(done.stdout))) == (0, ["systemMessage"])
