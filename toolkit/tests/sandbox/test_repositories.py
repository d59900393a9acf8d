"""What a command sees of git, and that it can change no repository."""

import subprocess

import pytest

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view

LEAKS = """
    git show HEAD~:.env; git log -p; git cat-file --batch-all-objects --batch
    cat .git/COMMIT_EDITMSG .git/config .git/lfs/kept; git -C lib show HEAD:.env
"""
USES = "git describe --dirty; git log --format=%s; git ls-files; git status --short a.txt"


@pytest.fixture
def committed(workspace, put, git):
    """The secrets are in the history alone: one was deleted again, and one only staged."""
    put(workspace, {".env": "dummy-secret-1", "a.txt": "a", "lib/.env": "dummy-secret-2"})
    for folder, names in (("lib", [".env"]), (".", [".env", "a.txt"])):
        git("-C", folder, "init", "-q")
        git("-C", folder, "add", *names)
        git("-C", folder, "commit", "-qm", "First")
    git("tag", "-am", "One", "v1")
    put(workspace, {".env": "dummy-secret-3"})
    git("add", ".env")
    git("rm", "-qf", ".env")
    git("commit", "-qm", "Second")
    git("remote", "add", "origin", "https://user:dummy-secret@example.invalid/x")
    git("config", "credential.helper", "!f() { echo password=dummy-secret; }; f")
    git("config", "github.oauth-token", "dummy-secret")
    git("config", "core.sshCommand", "sshpass -p dummy-secret ssh")
    put(workspace, {".git/COMMIT_EDITMSG": "dummy-secret-4", ".git/lfs/kept": "dummy-secret-5"})


def outside(script, workspace):
    done = subprocess.run(["sh", "-c", script], cwd=workspace, capture_output=True)
    return done.stdout.decode(errors="replace")


async def test_git_works_but_shows_no_committed_secret(opened, backend, workspace, committed, git):
    assert all(f"dummy-secret-{n}" in outside(LEAKS, workspace) for n in range(1, 6))
    box = await opened(backend)
    async with open_view(box.ctx, box.ctx.service(Snapshots).take()) as view:
        for sandbox in (box.sandbox, view.toolbox.context.service(Sandbox)):
            for read_only in (False, True):
                done = await sandbox.run(["sh", "-c", LEAKS], read_only=read_only)
                assert "dummy-secret" not in done.output
            assert (await sandbox.run(["sh", "-c", USES])).output == outside(USES, workspace)
    (workspace / "a.txt").write_text("changed")
    git("commit", "-qam", "Third")
    assert (await box.sandbox.run(["sh", "-c", USES])).output == outside(USES, workspace)


async def test_git_describes_a_checkout_with_a_submodule(
    opened, backend, workspace, committed, git
):
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", f"{workspace}/lib", "sub")
    git("submodule", "absorbgitdirs")
    git("commit", "-qm", "Third")
    git("tag", "-am", "Two", "v2")
    done = await (await opened(backend)).sandbox.run(["git", "describe", "--dirty"])
    assert done.output == "v2\n"


async def test_a_suite_that_reads_history_is_told_the_grant(opened, backend, workspace, committed):
    argv = ["git", "show", "v1:a.txt"]
    sandbox = (await opened(backend)).sandbox
    assert 'readable = [".git"' in sandbox.blame((await sandbox.run(argv)).output)
    box = await opened(backend | {"readable": [".git"]})
    async with open_view(box.ctx, box.ctx.service(Snapshots).take()) as view:
        for sandbox in (box.sandbox, view.toolbox.context.service(Sandbox)):
            assert (await sandbox.run(argv)).output == "a"
            await sandbox.run(["git", "tag", "new"])
    assert outside("git tag", workspace) == "v1\n"


@pytest.mark.parametrize("place", ["docs", "../tree"])
async def test_so_is_one_in_a_subfolder_or_a_worktree(opened, workspace, committed, git, place):
    (workspace / "docs").mkdir()
    git("worktree", "add", "-q", "../tree")
    root, argv = (workspace / place).resolve(), ["git", "show", "v1:a.txt"]
    sandbox = (await opened(root=root)).sandbox
    assert f'readable = ["{workspace}/.git"]' in sandbox.blame((await sandbox.run(argv)).output)
    box = await opened({"readable": [f"{workspace}/.git"]}, root)
    assert (await box.sandbox.run(argv)).output == "a"


@pytest.mark.parametrize("kind", ["worktree", "submodule"])
async def test_git_works_in_a_linked_checkout(opened, any_backend, workspace, committed, git, kind):
    if kind == "worktree":
        git("worktree", "add", "-q", "../tree", "v1")
        root = workspace.parent / "tree"
    else:
        git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(workspace), "sub")
        root = workspace / "sub"
    (root / "a.txt").write_text("changed")
    box = await opened(any_backend, root)
    async with open_view(box.ctx, box.ctx.service(Snapshots).take()) as view:
        for sandbox in (box.sandbox, view.toolbox.context.service(Sandbox)):
            assert (await sandbox.run(["sh", "-c", USES])).output == outside(USES, root)
            if any_backend.get("enabled", True):
                assert "dummy-secret" not in (await sandbox.run(["sh", "-c", LEAKS])).output


async def test_a_git_file_cannot_point_at_another_repository(opened, workspace, committed, put):
    put(root := workspace.parent / "other", {".git": f"gitdir: {workspace}/.git"})
    done = await (await opened(root=root)).sandbox.run(["git", "log"])
    assert done.returncode and "Second" not in done.output


async def test_corrupt_records_are_made_again(opened, workspace, committed):
    sandbox = (await opened()).sandbox
    for spoil in ("*.git/objects/pack/*", "*.git/HEAD", "*.copied", "backends/*"):
        await sandbox.run(["true"])
        found = list(sandbox.cache.parent.glob(spoil))
        assert found
        for path in found:
            path.chmod(0o600)
            path.write_bytes(b"\xff(junk")
        sandbox = (await opened()).sandbox
        assert (await sandbox.run(["sh", "-c", USES])).output == outside(USES, workspace)


async def test_a_nested_repository_stays_as_it_is(opened, backend, workspace, put, git):
    put(workspace, {".gitignore": "build/\n"})
    for name in ("vendor/lib", "build/clone"):
        git("init", "-q", name)
    before = outside("find . -type f | sort | xargs cksum", workspace)
    script = """for d in vendor/lib build/clone; do
        echo x > $d/.git/hooks/pre-commit; echo x >> $d/.git/config; mv $d/.git $d/x; mv $d $d-x
        rm -rf $d/.git
    done"""
    await (await opened(backend)).sandbox.run(["sh", "-c", script])
    assert outside("find . -type f | sort | xargs cksum", workspace) == before


async def test_a_new_repository_runs_nothing_later(opened, backend, workspace, tmp_path):
    ran = tmp_path / "ran"
    script = f"""
        for d in . sub/deep; do
            git init -q $d; git -C $d config core.fsmonitor 'touch {ran}'
            printf '#!/bin/sh\\ntouch {ran}' > $d/.git/hooks/pre-commit; chmod +x $d/.git/hooks/*
        done
        cp -r .git stash; mkdir a b; echo 'gitdir: ../stash' > a/.git; ln -s ../stash b/.git
        chmod 500 sub/deep/.git b
    """
    assert not (await (await opened(backend)).sandbox.run(["sh", "-c", script])).output
    commit = "git -c user.name=A -c user.email=a@b commit --allow-empty -m x"
    outside(f"for d in . sub/deep a b; do (cd $d; git status; {commit}); done", workspace)
    assert not ran.exists()


async def test_a_suite_can_remake_a_repository_that_it_left(opened, backend):
    sandbox = (await opened(backend)).sandbox
    for _ in range(2):
        script = "rm -rf out && git init -q out/repo && git -C out/repo config core.bare"
        assert (await sandbox.run(["sh", "-c", script])).output == "false\n"


async def test_a_suite_can_remove_a_nested_repository(opened, backend, workspace, committed):
    done = await (await opened(backend)).sandbox.run(["sh", "-c", "rm -rf lib && mkdir lib"])
    assert (done.returncode, done.output) == (0, "") and (workspace / "lib/.git/HEAD").exists()


async def test_with_no_sandbox_git_works_on_a_copy(opened, workspace, committed):
    script = f"{USES}; git show v1:a.txt; git -C lib log --format=%s; git tag new"
    done = await (await opened({"enabled": False})).sandbox.run(["sh", "-c", script])
    assert outside("git tag", workspace) == "v1\n"
    assert done.output == outside(script, workspace)
