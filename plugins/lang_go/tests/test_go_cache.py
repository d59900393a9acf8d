import subprocess
import uuid

import pytest

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view
from tarloop import Toolbox

pytestmark = pytest.mark.needs("go", "gcc")

BLIND = """package a
import ("os"; "testing")
func TestBlind(t *testing.T) { if _, err := os.ReadFile("%s/README"); err == nil { t.Fail() } }
"""


def go(folder, *arguments):
    done = subprocess.run(["go", *arguments], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode().strip()


def outputs(cache):
    return {path for path in cache.glob("*/*-d") if path.read_bytes().startswith(b"!<arch>")}


async def test_a_workspace_gets_its_own_entries_of_the_users_cache(
    workspace, tmp_path, write_files
):
    own, other, header = (uuid.uuid4().hex for _ in range(3))
    users = go(tmp_path, "env", "GOCACHE")
    files = {
        "project/go.mod": "module shop\n",
        "project/a/a_test.go": BLIND % users,
        "project/b/b.go": f'package b\nconst Own = "{own}"\n',
        "project/c/c.go": f'package c\n// #include "{tmp_path}/hidden.h"\nimport "C"\n'
        "const Word = C.WORD\n",
        "project/d/d.go": 'package d\nimport "shop/c"\nconst Word = c.Word\n',
        "hidden.h": f'#define WORD "{header}"\n',
        "other/go.mod": "module other\n",
        "other/b.go": f'package b\nconst Other = "{other}"\n',
    }
    write_files(tmp_path, files)
    go(workspace, "build", "./...")
    go(tmp_path / "other", "build", "./...")
    async with Toolbox(workspace, tools=["tr"]) as box:
        sandbox, only_a = box.context.service(Sandbox), {"select": ["a"]}
        assert (await box.call("tr", only_a)).status == "pass"
        built = outputs(sandbox.cache / "go-build")
        words = (own, other, header)
        assert {w for path in built for w in words if w.encode() in path.read_bytes()} == {own}
        assert all(path.stat().st_nlink == 1 and not path.is_symlink() for path in built)

        async with open_view(box.context, box.context.service(Snapshots).take(), {}) as view:
            assert (await view.call("tr", only_a)).status == "pass"
        assert outputs(sandbox.cache / "go-build") == built


async def test_a_link_in_the_workspaces_cache_is_not_followed(workspace, tmp_path, write_files):
    write_files(workspace, {"go.mod": "module shop\n", "a_test.go": BLIND % tmp_path})
    (outside := tmp_path / "outside").mkdir()
    async with Toolbox(workspace, tools=["tr"]) as box:
        (cache := box.context.service(Sandbox).cache / "go-build").mkdir()
        for number in range(256):
            (cache / f"{number:02x}").symlink_to(outside)
        await box.call("tr")
    assert not any(outside.iterdir())
