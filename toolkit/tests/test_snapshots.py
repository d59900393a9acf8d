import os
import subprocess
import sys

import pytest

from tar_toolkit.snapshots import Found, Snapshots
from tar_toolkit.snapshots.contents import mode_of
from tar_toolkit.workspace import MAX_FILE_BYTES
from tarloop import Toolbox, ToolError


def opened(root, **settings):
    return Toolbox(root, tools=[], **settings).context.service(Snapshots)


def shell(root, script):
    git = "git -c user.name=t -c user.email=t@example.com "
    subprocess.run(script.replace("git ", git), shell=True, cwd=root, check=True)


def test_a_snapshot_comes_back_with_modes_and_links_and_no_secrets(workspace, tmp_path):
    shell(workspace, "mkdir d; echo 1 > d/run; chmod 750 d/run; ln -s d/run l; echo KEY=77x > .env")
    (workspace / os.fsdecode(b"\xff")).write_bytes(b"\0\1")
    first = opened(workspace, state_dir=tmp_path / "state").take().id
    shell(workspace, "rm -r d l")
    later = opened(workspace, state_dir=tmp_path / "state")
    files = later.load(first).files
    assert {path: later.read(content) for path, content in files.items()} == {
        "d/run": b"1\n",
        "l": b"d/run",
        os.fsdecode(b"\xff"): b"\0\1",
    }
    assert [mode_of(files[path]) for path in ("d/run", "l")] == [0o100750, 0o120777]
    for path in (tmp_path / "state").rglob("*"):
        assert not path.stat().st_mode & 0o077
        assert path.is_dir() or b"KEY=77x" not in path.read_bytes()


def test_ids_follow_bytes_and_mode_but_not_times(workspace):
    (file := workspace / "a").write_text("1")
    snapshots = opened(workspace)
    first = snapshots.take()
    assert snapshots.take() is first
    file.write_text("1")
    assert snapshots.take().id == first.id
    file.chmod(0o755)
    assert snapshots.take().changes_since(first).modified == ["a"]
    file.write_text("2")
    assert snapshots.read(opened(workspace).take().files["a"]) == b"2"
    assert snapshots.read(first.files["a"]) == b"1"


def test_a_huge_file_is_not_copied_and_never_stands_in_for_its_old_self(workspace):
    (huge := workspace / "huge").touch()
    os.truncate(huge, MAX_FILE_BYTES + 1)
    snapshots = opened(workspace)
    first = snapshots.take()
    assert snapshots.find(first.files["huge"]) is None
    os.truncate(huge, MAX_FILE_BYTES + 2)
    assert snapshots.take().id != first.id


def test_found_is_absent_for_one_call_and_past_the_limit(workspace):
    (workspace / "a").write_bytes(bytes(2_000_000))
    assert Toolbox(workspace, tools=[], one_shot=True).context.service(Found).snapshot is None
    found = Toolbox(workspace, tools=[], files={"max_snapshot_mb": 1}).context.service(Found)
    assert found.snapshot is None
    assert "max_snapshot_mb" in found.problem
    assert list(Toolbox(workspace, tools=[]).context.service(Found).snapshot.files) == ["a"]


@pytest.mark.needs("git")
@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.usefixtures("all_files_seen")
async def test_a_large_tree_is_kept_as_found_though_it_is_copied_later(
    workspace, monkeypatch, in_git
):
    monkeypatch.setattr("tar_toolkit.snapshots._QUICKLY_COPIED", 2)
    monkeypatch.setattr("tar_toolkit.snapshots._HEAD_START_S", 600)
    names = ["a.py", "dirty.py", "gone.py", "ours.txt", "same.txt", "theirs.txt"]
    shell(workspace, f"for f in {' '.join(names)}; do echo $f > $f; done; sleep 0.05")
    shell(workspace, "git init -q; git add ." * in_git)
    shell(workspace, "echo DIRTY.py > dirty.py")
    before = {name: (workspace / name).read_bytes() for name in names}
    async with Toolbox(workspace, tools=["write"], approve=True) as box:
        found, snapshots = box.context.service(Found), box.context.service(Snapshots)
        shell(workspace, "echo 1 > a.py; echo 1 > dirty.py; rm gone.py; echo 1 > theirs.txt; >new")
        await box.call("write", {"path": "ours.txt", "content": "1"})
        kept = {path: snapshots.find(content) for path, content in found.snapshot.files.items()}
        assert kept == before | ({} if in_git else {"theirs.txt": None})
        changed = snapshots.take().changes_since(found.snapshot).paths
        assert changed == sorted({*names, "new"} - {"same.txt"})


@pytest.mark.needs("git")
def test_a_later_process_has_the_revision_of_a_file_that_changed_since(workspace, monkeypatch):
    monkeypatch.setattr("tar_toolkit.snapshots._QUICKLY_COPIED", 0)
    shell(workspace, "echo 1 > a; echo 2 > b; git init -q; git add .; git commit -qm a")
    first = opened(workspace).of_revision("HEAD").files
    shell(workspace, "echo 3 > a")
    later = opened(workspace, state_dir=workspace.parent / "emptied")
    assert later.of_revision("HEAD").files == first
    assert [later.read(first[path]) for path in "ab"] == [b"1\n", b"2\n"]


def test_a_revision_and_the_index_of_a_subfolder(workspace):
    shell(workspace, "git init -q; mkdir p; cd p; echo 1 > a; echo s > same; chmod 664 same")
    shell(workspace, "touch top p/.env p/empty; ln -s a p/l; git add .; git commit -qm 1")
    shell(workspace, "echo 2 > p/a; git add .; echo 3 > p/a; echo '* filter=f' > .gitattributes")
    shell(workspace, f"git config filter.f.smudge 'touch {workspace}/ran'")
    index = (workspace / ".git/index").read_bytes()
    snapshots = opened(workspace / "p")
    head, staged, now = snapshots.of_revision("HEAD"), snapshots.of_index(), snapshots.take()
    assert sorted(head.files) == ["a", "empty", "l", "same"]
    assert [snapshots.read(s.files["a"]) for s in (head, staged, now)] == [b"1\n", b"2\n", b"3\n"]
    assert now.changes_since(head).paths == now.changes_since(staged).paths == ["a"]
    assert (workspace / ".git/index").read_bytes() == index
    assert not (workspace / "ran").exists()
    for wrong in ("nowhere", "--all"):
        with pytest.raises(ToolError, match="no revision"):
            snapshots.of_revision(wrong)


def test_processes_share_one_store(workspace):
    for number in range(100):
        (workspace / str(number)).write_text(str(number))
    script = (
        "from tarloop import Toolbox; from tar_toolkit.snapshots import Snapshots;"
        "print(Toolbox(tools=[]).context.service(Snapshots).take().id)"
    )
    command = [sys.executable, "-c", script]
    children = [subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE) for _ in range(3)]
    (name,) = {child.communicate()[0].decode().strip() for child in children}
    snapshots = opened(workspace)
    assert all(snapshots.read(c).decode() == p for p, c in snapshots.load(name).files.items())
