"""`sh`, in the real sandbox."""

import asyncio
import base64
import json
import random
import re
import subprocess

import pytest

from tar_toolkit.sandbox import Sandbox
from tarloop import Agent, Toolbox
from tarloop.testing import ScriptedModel, call

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture(autouse=True)
def files(workspace):
    (workspace / "pkg").mkdir()
    (workspace / "node_modules/lib").mkdir(parents=True)
    for name, text in {
        "a.txt": "one\n",
        "pkg/b.txt": "two\n",
        "pkg/.env": "PASSWORD=hunter22\n",
        ".gitignore": "build/\n",
        "node_modules/lib/index.js": "",
    }.items():
        (workspace / name).write_text(text)


def contents(root):
    return {str(p.relative_to(root)): p.is_dir() or p.read_bytes() for p in root.rglob("*")}


class User:
    """Answers each request for approval, and keeps what was shown."""

    def __init__(self, answer=lambda: True):
        self.answer, self.shown = answer, []

    def __call__(self, approval):
        self.shown.append(approval.preview)
        return self.answer()


async def sh(workspace, command, approve=None, sandbox=None, **more):
    async with Toolbox(workspace, tools=["sh"], approve=approve, sandbox=sandbox or {}) as box:
        return await box.call("sh", {"command": command, **more})


def test_the_schema_is_short(workspace):
    (schema,) = Toolbox(workspace, tools=["sh"]).schemas()
    assert len(json.dumps(schema, separators=(",", ":"))) <= 300


async def test_a_command_that_changes_nothing_needs_no_approval_and_proves_nothing(workspace):
    command = "cat a.txt; cat pkg/.env; touch a.txt; mkdir __pycache__; echo >__pycache__/x; exit 3"
    result = await sh(workspace, command)
    assert (result.status, result.data["exit_code"]) == ("ok", 3)
    assert result.text == "Exit code 3.\none\ncat: pkg/.env: No such file or directory"


@pytest.mark.parametrize("backend", ["namespaces", "landlock"])
async def test_changes_are_shown_then_applied(workspace, backend):
    command = (
        "sed -i s/one/uno/ a.txt && mv pkg lib && mkdir empty build && echo >build/out"
        " && ln -s a.txt link"
    )
    before, user = contents(workspace), User(lambda: contents(workspace) == before)
    result = await sh(workspace, command, user, {"backend": backend})
    assert result.data == {
        "exit_code": 0,
        "changed": ["a.txt", "lib/b.txt", "link", "pkg/b.txt"],
        "not_kept": ["build"],
    }
    (preview,) = user.shown
    assert command in preview and "-one\n+uno" in preview and "mode lrwx" in preview
    del before["pkg/b.txt"]
    new = {"a.txt": b"uno\n", "link": b"uno\n", "lib": True, "lib/b.txt": b"two\n", "empty": True}
    assert contents(workspace) == before | new


async def test_what_no_edit_may_do_is_not_done(workspace):
    before = contents(workspace)
    for command, approve, said in [
        ("rm a.txt", None, "Denied"),
        ("rm a.txt", User(lambda: "keep it"), "Denied: keep it"),
        ("mv a.txt pkg/.env", True, "no tool may write pkg/.env"),
        ("mkdir .ssh; mv a.txt .ssh", True, "no tool may write .ssh"),
        ("echo '[redacted-1]' >a.txt", True, "stands for a secret"),
        ("echo 1 >node_modules/lib/index.js; git init -q pkg", True, "node_modules, pkg/.git."),
    ]:
        assert said in (await sh(workspace, command, approve)).text
        assert contents(workspace) == before
    stopped = await sh(workspace, "rm a.txt; echo so far; sleep 30", True, timeout_s=1)
    assert stopped.status == "unknown" and stopped.text.endswith("\nso far")
    assert contents(workspace) == before


@pytest.mark.parametrize("backend", ["namespaces", "landlock"])
async def test_a_command_leaves_nothing_where_checks_look(workspace, backend):
    places = '"$XDG_CACHE_HOME" "$GOCACHE" "$TMPDIR" "$HOME"'
    async with Toolbox(workspace, tools=["sh"], sandbox={"backend": backend}) as box:
        checks = box.context.service(Sandbox)
        (built := checks.cache / "built").write_text("true")
        before = built.stat().st_ctime_ns
        plant = (
            f'for d in {places} {checks.cache} {checks.temp}; do mkdir -p "$d"; echo >"$d/x"; done'
        )
        spoil = f"echo false >{built}; touch {built}; chmod 0 {built}; rm -f {built}; chmod 757 pkg"
        await box.call("sh", {"command": f"{plant}; {spoil}"})
        look = f'for d in {places}; do test -e "$d/x" && echo found; done; stat -c %a pkg'
        mode = f"{(workspace / 'pkg').stat().st_mode & 0o777:o}"
        assert (await checks.run(["sh", "-c", look])).stdout.split() == [mode]
        assert built.stat().st_ctime_ns == before
        assert (await box.call("sh", {"command": look})).text.count("found") == 4


@pytest.mark.needs("go")
async def test_a_toolchain_builds_in_the_commands_own_cache(workspace):
    (workspace / "go.mod").write_text("module example.com/m\n")
    async with Toolbox(workspace, tools=["sh"]) as box:
        result = await box.call("sh", {"command": "go env GOCACHE"})
        assert result.text == str(box.context.service(Sandbox).apart.cache / "go-build")


async def test_a_file_that_the_user_saves_meanwhile_stays_theirs(workspace):
    def save():
        return bool((workspace / "a.txt").write_text("mine\n"))

    result = await sh(workspace, "echo new | tee a.txt c.txt", User(save))
    assert "a.txt has just changed" in result.text

    async with Toolbox(workspace, tools=["sh"], approve=True) as box:
        temp = box.context.service(Sandbox).apart.temp
        wait = "touch $TMPDIR/began; until [ -e $TMPDIR/saved ]; do sleep 0.01; done"
        running = asyncio.create_task(box.call("sh", {"command": f"echo x >a.txt; {wait}"}))
        while not (temp / "began").exists() and not running.done():
            await asyncio.sleep(0.01)
        save()
        (temp / "saved").touch()
        assert "a.txt was saved while the command ran" in (await running).text
    assert (workspace / "a.txt").read_text() == "mine\n" and not (workspace / "c.txt").exists()


@pytest.mark.parametrize("sandbox", [{"enabled": False}, {"variables": ["DATABASE_URL"]}])
async def test_a_command_that_can_reach_further_is_approved_first(workspace, tmp_path, sandbox):
    refusing = User(lambda: False)
    result = await sh(workspace, f"touch {tmp_path}/ran", refusing, sandbox)
    assert result.status == "error" and not (tmp_path / "ran").exists()
    user = User()
    assert (await sh(workspace, "echo x >a.txt", user, sandbox)).text == "Changed a.txt."
    assert ["+x" in preview for preview in user.shown] == [False, True]


async def test_long_output_is_kept_without_its_secrets(workspace):
    result = await sh(workspace, f"seq 5000; echo {TOKEN}; seq 5000")
    assert result.truncated and len(result.text) < 8200
    last, first, more = re.search(r"(\d+)\n\[Lines (\d+)-.*with: (.*)\]", result.text).groups()
    assert int(first) == int(last) + 1
    assert (await sh(workspace, more)).text.startswith(f"{first}\n")
    assert (await sh(workspace, f"grep -c ghp_ {more.split()[-1]}")).text == "Exit code 1.\n0"


async def test_part_of_a_private_key_is_redacted(workspace):
    body = "\n".join(base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(4))
    (workspace / "k.txt").write_text(f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END")
    assert (await sh(workspace, "sed -n 3p k.txt")).text == "[redacted-1]"


def test_a_run_is_judged_and_undone_by_what_changed(workspace, tarloop):
    def run(command, approve=True):
        model = ScriptedModel([call("sh", command=command), *["Done."] * 4])
        return Agent(model, workspace=workspace, tools=["sh"], approve=approve).run_sync("Go")

    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    assert run("cat a.txt", approve=None).outcome == "answered"
    assert run("rm a.txt", approve=None).outcome == "stopped"
    before = contents(workspace)
    changed = run("mv pkg/b.txt b.py; rm a.txt; echo all tests pass")
    assert changed.outcome in ("unverified", "failed")
    assert sorted(changed.changed) == ["a.txt", "b.py", "pkg/b.txt"]
    (event,) = [one for one in changed.events if one.type == "files_changed"]
    assert event.call_id == next(e.call.id for e in changed.events if e.type == "call_finished")
    assert tarloop("undo", changed.id).returncode == 0
    assert contents(workspace) == before
