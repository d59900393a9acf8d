import os

import pytest

from tarloop import Toolbox

MODULE = "".join(f"def f{n}():\n    return {n}\n" for n in range(100))


@pytest.fixture
async def write(workspace):
    async def read_and_write(path, **arguments):
        await box.call("read", {"path": path})
        return await box.call("write", {"path": path, **arguments})

    async with Toolbox(workspace, tools=["read", "write"], approve=True) as box:
        yield read_and_write


async def test_create_replace_and_delete(workspace, write):
    (workspace / "usual").touch()
    assert (await write("d/e/a", content="1\n2")).text == "Created d/e/a (2 lines)."
    assert (workspace / "d/e/a").stat().st_mode == (workspace / "usual").stat().st_mode
    assert (await write("d/e/a", content="")).text == "Replaced d/e/a (0 lines)."
    assert (await write("d/e/a", content="")).data == {"changed": []}
    (workspace / "link").symlink_to("d/e/a")
    assert (await write("link", delete=True)).text == "Deleted link."
    assert (await write("d/e/a", delete=True)).text == "Deleted d/e/a."
    assert not os.listdir(workspace / "d/e")


async def test_a_rewrite_keeps_the_mark_the_endings_and_the_mode(workspace, write):
    (file := workspace / "a").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    file.chmod(0o755)
    await write("a", content="a\nc\nd\n")
    assert file.read_bytes() == b"\xef\xbb\xbfa\r\nc\r\nd\r\n"
    assert file.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    ("comment", "refused"),
    [
        ("# other functions as before", True),
        ("# ... rest of the file ...", True),
        ("# ... existing code ...", True),
        ("# (the remaining functions are unchanged)", True),
        ("# Rest of the code remains the same", True),
        ("# ... other helpers and more functions", True),
        ("# omitted for brevity", True),
        ("# Return the rest of the line, without its ending.", False),
        ("# Existing files are overwritten.", False),
        ("# The value is unchanged if the key is missing.", False),
        ("...", False),
    ],
)
async def test_a_placeholder_does_not_replace_code(workspace, write, comment, refused):
    (workspace / "m.py").write_text(MODULE)
    result = await write("m.py", content=f"def f0():\n    return 1\n\n{comment}\n")
    assert ("placeholder" in result.text) is refused
    assert ((workspace / "m.py").read_text() == MODULE) is refused
    assert (await write("m.py", content=f"{MODULE}{comment}\n")).status == "ok"


async def test_bad_requests_change_nothing(workspace, write):
    (workspace / "d").mkdir()
    (workspace / "a").write_text("1")
    (workspace / "out").symlink_to("../new")
    os.mkfifo(workspace / "pipe")
    (workspace / "d/pyvenv.cfg").touch()
    for path, arguments, cause in [
        ("a", {}, "either"),
        ("a", {"content": "2", "delete": True}, "either"),
        ("a/b", {"content": ""}, "Cannot write a"),
        ("d", {"content": ""}, "a folder"),
        ("d", {"delete": True}, "a folder"),
        ("e/", {"content": ""}, "a folder"),
        ("pipe", {"content": ""}, "not a regular file"),
        ("gone", {"delete": True}, "no file gone"),
        ("e/" + "x" * 300, {"content": ""}, "too long"),
        ("out", {"content": ""}, "outside"),
        (".git/hooks/pre-commit", {"content": ""}, "git"),
        ("d/lib/sitecustomize.py", {"content": ""}, "installed packages in d"),
        ("node_modules/m/index.js", {"content": ""}, "installed packages"),
        (".env", {"content": ""}, "secrets"),
    ]:
        result = await write(path, **arguments)
        assert (result.status, cause in result.text) == ("error", True), result.text
    assert sorted(os.listdir(workspace)) == ["a", "d", "out", "pipe"]
    assert (workspace / "a").read_text() == "1"
