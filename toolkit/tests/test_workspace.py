"""Which paths a tool may use, and which files are visible."""

import contextlib
import os
import random
import shutil
import subprocess

import pytest

from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Toolbox, ToolError


def opened(root, **settings):
    return Toolbox(root, tools=[], **settings).context.service(Workspace)


def put(root, *paths, text="x"):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def git(root, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
    return subprocess.run(command, cwd=root, check=True, capture_output=True).stdout


@pytest.mark.parametrize("path", ["../out.txt", "out", "up/out.txt", "a/../../out.txt", "gone"])
def test_paths_that_lead_outside_are_refused(workspace, path):
    put(workspace.parent, "out.txt")
    (workspace / "out").symlink_to("../out.txt")
    (workspace / "up").symlink_to("..")
    (workspace / "gone").symlink_to("../not-yet.txt")
    with pytest.raises(ToolError, match="outside the workspace"):
        opened(workspace).resolve(path, write=True)


def test_a_link_loop_cannot_carry_a_path_outside(workspace):
    put(workspace.parent, "out.txt")
    (workspace / "loop").symlink_to("loop")
    (workspace / "up").symlink_to("..")
    with pytest.raises(ToolError):
        opened(workspace).read("loop/../up/out.txt")


def test_a_sibling_with_the_same_start_is_outside(workspace):
    with pytest.raises(ToolError, match="outside"):
        opened(workspace).resolve(f"{workspace}-2/a")
    assert opened(workspace).resolve(workspace / "a") == workspace / "a"


@pytest.mark.parametrize(
    ("path", "secret"),
    [
        *[(p, True) for p in (".env", "a/.env.local", ".ENV", "prod.env", "k/id_rsa", "tls.key")],
        *[(p, True) for p in (".aws/config", "a/.docker/config.json", "private/a/b.txt")],
        *[(p, False) for p in (".env.example", "env.py", "id_rsa.pub", "keys.py", "test.pem")],
        *[(p, False) for p in ("a/private/b.txt", ".environment", "config.json")],
    ],
)
def test_one_rule_decides_what_is_secret(workspace, path, secret):
    put(workspace, path)
    ws = opened(workspace, files={"secrets": ["/private/", "!test.pem"]})
    assert ws.is_secret(path) is secret
    assert (path not in ws.scan().files) is secret
    assert any((workspace / path).is_relative_to(p) for p in ws.secret_paths()) is secret
    (workspace / "link").symlink_to(path)
    for name in (path, "link"):
        if secret:
            with pytest.raises(ToolError, match="secrets"):
                ws.read(name)
        else:
            assert ws.read(name) == b"x"


def test_the_workspace_cannot_loosen_the_rule(workspace):
    put(workspace, "tarloop.toml", text='[files]\nsecrets = ["!.env"]')
    assert opened(workspace).is_secret(".env")


def test_secrets_in_ignored_folders_are_found(workspace):
    put(workspace, ".gitignore", text="deploy\n.env\n")
    put(workspace, "deploy/eu/prod/.env", "node_modules/.npmrc", ".env/pyvenv.cfg")
    ws = opened(workspace)
    assert [ws.relative(p) for p in ws.secret_paths()] == [
        "deploy/eu/prod/.env",
        "node_modules/.npmrc",
    ]
    put(workspace, "deploy/eu/a.key")
    assert workspace / "deploy/eu/a.key" in ws.secret_paths()


@pytest.mark.parametrize("watch", [True, False])
def test_secrets_are_found_at_any_depth_of_ignored_folders_as_they_change(workspace, watch):
    put(workspace, ".gitignore", text="out\n")
    put(workspace, *(f"out/wide/{number}/x" for number in range(250)))
    put(workspace, "out/e/pyvenv.cfg", "out/e/lib/roots.pem", "out/e/src/app/.env")
    ws, rng = opened(workspace, files={"watch": watch}), random.Random(3)

    def somewhere():
        return workspace.joinpath("out", *rng.choices("yz", k=rng.randint(1, 4)))

    actions = [lambda path: put(path, "a.key"), lambda path: path.mkdir(parents=True)] * 2
    actions += [shutil.rmtree, lambda path: path.rename(somewhere())] * 2
    for _ in range(60):
        for action in rng.choices(actions, k=3):
            with contextlib.suppress(OSError):
                action(somewhere())
        keys = [key for top in "yz" for key in (workspace / "out" / top).rglob("a.key")]
        assert set(ws.secret_paths()) == {workspace / "out/e/src/app/.env", *keys}
    ws.close()


def test_repositories_and_pipes_are_found_in_ignored_folders_too(workspace):
    put(workspace, ".gitignore", text="out\n*.sock\n")
    put(workspace, ".git/HEAD", "a/.git", "out/b/.git/HEAD")
    for name in ("pipe", "a.sock", "out/b/pipe"):
        os.mkfifo(workspace / name)
    ws = opened(workspace)
    found = {ws.relative(path) for path in ws.special_paths()}
    assert found == {".git", "a/.git", "out/b/.git", "pipe", "a.sock", "out/b/pipe"}
    with pytest.raises(ToolError, match="hidden"):
        ws.read(".git/HEAD")


def test_our_own_folders_are_hidden(workspace):
    put(workspace, "a/state/runs/1.jsonl", "cache/index", "a/code.py")
    ws = opened(workspace, state_dir=workspace / "a/state", cache_dir=workspace / "cache")
    assert set(ws.scan().files) == {"a/code.py"}
    assert ws.secret_paths() == [workspace / "a/state", workspace / "cache"]
    with pytest.raises(ToolError, match="hidden"):
        ws.resolve("a/state/runs/1.jsonl")


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", "a/.git", ".GIT/x", "hooks/pre-commit"])
def test_git_is_not_writable(workspace, path):
    (workspace / "hooks").symlink_to(".git/hooks")
    with pytest.raises(ToolError, match="belongs to git"):
        opened(workspace).resolve(path, write=True)


def test_odd_entries_neither_hang_nor_crash(workspace):
    odd = ["a b\n.txt", "-rf", os.fsdecode(b"caf\xe9.py"), "[x]*"]
    put(workspace, *odd)
    os.mkfifo(workspace / "pipe")
    os.mkfifo(workspace / ".gitignore")
    (workspace / "loop").symlink_to("loop")
    (workspace / "self").symlink_to(".")
    ws = opened(workspace)
    assert (set(ws.scan().files), set(ws.scan().links)) == (set(odd), {"loop", "self"})
    for path in ("pipe", "loop", "a\0b", "x" * 300, "\ud800"):
        with pytest.raises(ToolError):
            ws.read(path)


def test_ignore_files_work_without_git(workspace):
    put(workspace, ".gitignore", text="\ufeff*.log\r\n/build/\r\n")
    put(workspace, "a/.gitignore", text="!keep.log")
    put(workspace, "x.log", "a/keep.log", "build/o", "a/build/o", "a/__pycache__/m.pyc")
    put(workspace, "py/pyvenv.cfg", "py/lib/m.py", "a/node_modules/m.js")
    tree = opened(workspace).scan()
    assert set(tree.files) == {".gitignore", "a/.gitignore", "a/keep.log", "a/build/o"}
    assert tree.left_out == {"build", "py", "a/node_modules", "a/__pycache__"}
    assert tree.ignored == tree.left_out | {"x.log"}


@pytest.mark.needs("git")
def test_tracked_files_stay_visible_and_gits_programs_do_not_run(workspace):
    put(workspace, ".gitignore", text="dist\n*.log")
    put(workspace, "p/dist/kept.js", "p/dist/built.js", "p/a.log", "p/mine")
    git(workspace, "init")
    git(workspace, "add", "-f", "p/dist/kept.js")
    put(workspace, ".git/info/exclude", text="mine")
    git(workspace, "config", "core.fsmonitor", f"touch {workspace}/ran #")
    index = (workspace / ".git/index").read_bytes()
    ws = opened(workspace / "p")
    assert set(ws.scan().files) == {"dist/kept.js"}
    assert not (workspace / "ran").exists()
    assert (workspace / ".git/index").read_bytes() == index
    git(workspace, "add", "-f", "p/a.log")
    assert set(ws.scan().files) == {"dist/kept.js", "a.log"}
    put(workspace, ".git/info/exclude", text="nine")
    assert "mine" in ws.scan().files
    assert set(opened(workspace / "p/dist").scan().files) == {"kept.js", "built.js"}


@pytest.mark.needs("git")
def test_ignore_rules_agree_with_git(workspace):
    rng = random.Random(1)
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"]
    put(workspace, *(f + name for f in folders for name in ("ab", "a.c", "b.c", "#", "1 ")))
    git(workspace, "init")
    parts = [
        "a",
        "b",
        "*",
        "**",
        "*.c",
        "a*",
        "?",
        "[ab].c",
        "[^a]*",
        r"\#",
        r"1\ ",
        "[[:digit:]]*",
    ]
    ws = opened(workspace)
    for _ in range(150):
        for folder in folders[:3]:
            lines = [
                rng.choice(["", "", "!"])
                + rng.choice(["", "", "/"])
                + "/".join(rng.choices(parts, k=rng.choice([1, 1, 2, 3])))
                + rng.choice(["", "", "/", " "])
                for _ in range(rng.randrange(5))
            ]
            put(workspace, f"{folder}.gitignore", text="\n".join(lines))
        listed = git(workspace, "ls-files", "-oz", "--exclude-per-directory=.gitignore")
        assert set(ws.scan().files) == set(listed.decode().split("\0")[:-1])


def test_too_many_files_are_refused_until_there_are_fewer(workspace):
    put(workspace, "a.py", *(f"data/{n}" for n in range(20)))
    ws = opened(workspace, files={"max_files": 10})
    with pytest.raises(CannotCheck, match="more than 10 files"):
        ws.scan()
    put(workspace, ".gitignore", text="data")
    assert set(ws.scan().files) == {"a.py", ".gitignore"}
