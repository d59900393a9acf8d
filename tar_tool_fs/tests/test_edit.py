import asyncio
import errno
import os
import random
import stat

import pytest

from tarloop import Toolbox


@pytest.fixture
async def box(workspace):
    async with Toolbox(workspace, tools=["read", "edit", "write"], approve=True) as opened:
        yield opened


async def edit(box, data, old, new, path="f.txt", **more):
    """Saves a file and edits it. Gives the result and the file's bytes."""
    (file := box.workspace / path).write_bytes(data)
    result = await box.call("edit", {"edits": [{"path": path, "old": old, "new": new, **more}]})
    return result, file.read_bytes()


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"x=1\r\ny=2\r\n", "x=1\ny=2", "x=1\ny=3", b"x=1\r\ny=3\r\n"),
        (b"x=1\r\ny=2", "y=2", "y=2\nz=3", b"x=1\r\ny=2\r\nz=3"),
        (b"x=1\ny=2\n", "x=1\r\ny", "x=2\r\ny", b"x=2\ny=2\n"),
        (b"x=1\ry=2\r", "x=1\ny", "x=1\nz=0\ny", b"x=1\rz=0\ry=2\r"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nc\nD", b"a\r\nc\r\nD\n"),
        (b"# caf\xe9\nn=1\n", "n=1", "n=2", b"# caf\xe9\nn=2\n"),
        (b"# caf\xe9 1\n", "caf\\xe9 1", "caf\\xe9 2", b"# caf\xe9 2\n"),
        (b"V=1\nall:\n\ttrue\n", "V=1", "V=2", b"V=2\nall:\n\ttrue\n"),
        (b"\xef\xbb\xbfa=1", "a=1", "b=\\1", b"\xef\xbb\xbfb=\\1"),
        ("é=1\r\n".encode("utf-16"), "é=1\n", "é=2\n", "é=2\r\n".encode("utf-16")),
    ],
)
async def test_untouched_bytes_are_kept(box, data, old, new, expected):
    result, after = await edit(box, data, old, new)
    assert (result.status, after) == ("ok", expected)


async def test_random_edits_change_only_their_line(box):
    rng = random.Random(3)
    for _ in range(120):
        endings = rng.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
        noise = [b"\t", b" ", "é\u2028".encode(), b"\x0c", b"\\n", b"\r.", b"\xe9"]
        rows = [b"<%d>" % n + b"".join(rng.choices(noise, k=2)) for n in range(rng.randint(2, 9))]
        ends = [*rng.choices(endings, k=len(rows) - 1), rng.choice([*endings, b""])]
        mark = rng.choice([b"", b"\xef\xbb\xbf"])
        first, target, last = sorted(rng.choices(range(len(rows)), k=3))
        data = mark + b"".join(row + end for row, end in zip(rows, ends, strict=True))
        (box.workspace / "f.txt").write_bytes(data)
        shown = await box.call("read", {"path": "f.txt", "lines": [first + 1, last + 1]})
        old = "\n".join(row.partition("|")[2] for row in shown.text.split("\n")[1:])
        _, after = await edit(box, data, old, old.replace(f"<{target}>", "changed"))
        assert after == data.replace(b"<%d>" % target, b"changed")


async def test_random_replacements_agree_with_plain_strings(box):
    rng = random.Random(4)
    for _ in range(200):
        text, old, new = ("".join(rng.choices("ab\n", k=k)) for k in (12, rng.randint(1, 4), 2))
        text, ending, every = text + "\n", rng.choice(["\n", "\r\n"]), rng.random() < 0.5
        count = sum(text.startswith(old, at) for at in range(len(text)))
        applies = old != new and (count == 1 or (count > 1 and every))
        result, after = await edit(box, text.replace("\n", ending).encode(), old, new, all=every)
        assert result.status == ("ok" if applies else "error")
        assert after.decode() == (text.replace(old, new) if applies else text).replace("\n", ending)


TWO = b"def a():\n    return None\n\ndef b():\n    return None\n"


@pytest.mark.parametrize(
    ("data", "old", "new", "advice"),
    [
        (TWO, "return None", "return 1", "matches 2 times, at lines 2, 5"),
        (TWO, "def b():\n\treturn None", "", "white space differs. The nearest text is:\n4|def b"),
        (TWO, "def b(x):", "", "nearest text is:\n4|def b():"),
        (TWO, "4|def b():", "", "line numbers"),
        (TWO, "def c():\n    pass", "def b():\n    return", "already at line 4"),
        (TWO, "zzzzzzzz", "", "Nothing in the file is like it"),
        (TWO, "", "x", "`old` is empty"),
        (TWO, TWO.decode(), "# ... existing code ...\n", "placeholder"),
        (b"caf\xe9 1", "1", "\u00fc", "not UTF-8"),
        (b"", "a", "b", "The file is empty"),
        ("cafe\u0301".encode(), "caf\u00e9", "b", "accented letters"),
        (b"a\0", "a", "b", "not text"),
        (b"a", "a", "\0", "not text"),
    ],
)
async def test_a_refusal_says_how_to_do_better(box, data, old, new, advice):
    result, after = await edit(box, data, old, new)
    assert (result.status, after) == ("error", data)
    assert advice in result.text


@pytest.mark.parametrize(
    ("path", "text", "broken"),
    [
        ("a.py", "x = 1\n", "1\nreturn"),
        ("a.json", '\ufeff{"x": 1}', "1,"),
        ("a.toml", "x = 1\r\n", "1\nx = 2"),
        pytest.param("a.ts", "let x: number = 1;\n", "(1", marks=pytest.mark.needs("node", "tsc")),
        pytest.param(
            "a.jsx", "let x = <b>{1}</b>;\n", "{1", marks=pytest.mark.needs("node", "tsc")
        ),
        pytest.param("a.go", "package a\n\nvar x = 1\n", "1 +", marks=pytest.mark.needs("go")),
    ],
)
async def test_a_file_that_parsed_must_still_parse(box, path, text, broken):
    result, after = await edit(box, text.encode(), "1", broken, path)
    assert (result.status, after) == ("error", text.encode())
    assert f"no longer parse. {path}:" in result.text
    content = text.replace("1", broken)
    await box.call("read", {"path": path})
    assert "no longer parse" in (await box.call("write", {"path": path, "content": content})).text
    assert (await edit(box, text.encode(), "1", "2", path))[0].status == "ok"
    (box.workspace / path).write_bytes(content.encode())
    await box.call("read", {"path": path})
    result, _ = await edit(box, content.encode(), "x", "y", path, all=True)
    assert (result.status, "still does not parse" in result.text) == ("ok", True)


async def test_syntax_of_a_newer_python_is_allowed_where_the_project_asks_for_one(box):
    (box.workspace / "pyproject.toml").write_text('[project]\nrequires-python = ">=3.99"')
    result, _ = await edit(box, b"import json\n", "import", "eager import", "a.py")
    assert result.status == "ok"
    assert "It may not parse. a.py:" in result.text and "needs Python 3.99" in result.text


@pytest.mark.needs("go")
async def test_go_that_only_the_grammar_rejects_is_allowed(box):
    result, data = await edit(box, b"package a\n\nvar x = 1\n", "1", 'new("goat")', "a.go")
    assert (result.text, data) == ("Edited a.go:3.", b'package a\n\nvar x = new("goat")\n')
    result, after = await edit(box, data, '")', '"', "a.go")
    assert ("no longer parse. a.go:3:" in result.text, after) == (True, data)


@pytest.mark.needs("go")
async def test_a_go_that_is_older_than_the_project_only_warns(box):
    (box.workspace / "go.mod").write_text("module a\n\ngo 1.999\n")
    result, data = await edit(box, b"package a\n\nvar x = 1\n", "1", "1 ?? 2", "a.go")
    assert b"1 ?? 2" in data
    assert "It may not parse. a.go:3:" in result.text and "needs Go 1.999" in result.text


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.go", "package a\nvar x = 1\n"), ("a.ts", "let x = 1;\n"), ("a.js", "let x = 1;\n")],
)
async def test_with_only_a_grammar_to_ask_an_edit_goes_through(workspace, path, text):
    missing = dict.fromkeys(["go", "node"], str(workspace / "missing"))
    async with Toolbox(workspace, tools=["edit"], approve=True, toolchains=missing) as box:
        result, data = await edit(box, text.encode(), "1", "(1", path)
    assert b"(1" in data and f"It may not parse. {path}:" in result.text


async def test_a_batch_applies_in_order_and_is_judged_as_a_whole(box):
    (file := box.workspace / "a.py").write_text("x = 1\n")
    file.chmod(0o751)
    (box.workspace / "link.py").symlink_to("a.py")
    edits = [
        {"path": "a.py", "old": "1", "new": "(2"},
        {"path": "link.py", "old": "2", "new": "3)"},
    ]
    assert (await box.call("edit", {"edits": edits})).text == "Edited a.py:1."
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("x = (3)\n", 0o751)
    assert (box.workspace / "link.py").is_symlink()


@pytest.mark.parametrize("fault", ["no match", "full disk"])
async def test_a_batch_applies_whole_or_not_at_all(box, monkeypatch, fault):
    def replace(source, target, real=os.replace):
        if target.name == "b":
            raise OSError(errno.ENOSPC, "No space left on device")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    for name in "ab":
        (box.workspace / name).write_text("1")
    second = {"path": "b", "old": "7" if fault == "no match" else "1", "new": "2"}
    result = await box.call("edit", {"edits": [{"path": "a", "old": "1", "new": "2"}, second]})
    assert ("Edit 2 of 2, in b" if fault == "no match" else "Cannot write b") in result.text
    assert {path.name: path.read_text() for path in box.workspace.iterdir()} == {"a": "1", "b": "1"}


async def test_edits_at_once_all_land(box):
    (box.workspace / "a").write_text("abcdef")
    edits = [{"edits": [{"path": "a", "old": c, "new": c.upper()}]} for c in "abcdef"]
    async with box.record("Go.") as ctx:
        await asyncio.gather(*(box.call("edit", each, within=ctx) for each in edits))
    assert (box.workspace / "a").read_text() == "ABCDEF"


async def test_approval_shows_the_diff_and_a_denial_changes_nothing(workspace):
    previews = []
    box = Toolbox(workspace, tools=["edit"], approve=lambda asked: previews.append(asked.preview))
    result, after = await edit(box, b"a\r\nb\r\n", "b", "c")
    assert previews == ["--- a/f.txt\n+++ b/f.txt\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"]
    assert (result.status, after) == ("error", b"a\r\nb\r\n")


async def test_extended_attributes_stay(workspace):
    (file := workspace / "a").write_text("old")
    os.setxattr(file, "user.note", b"kept")
    async with Toolbox(workspace, tools=["edit"], approve=True) as box:
        await box.call("edit", {"edits": [{"path": "a", "old": "old", "new": "new"}]})
    assert (file.read_text(), os.getxattr(file, "user.note")) == ("new", b"kept")


@pytest.mark.needs("node", "tsc")
async def test_typescript_that_only_the_grammar_rejects_is_allowed(box):
    valid = b"type A = {\n  <T>(a: T): T\n\n  <T>(): T\n}\nf<typeof import('a')>(\n'a',\n)\n"
    result, data = await edit(box, b"old", "old", valid.decode(), "a.ts")
    assert (result.text, data) == ("Edited a.ts:1.", valid)
    result, data = await edit(box, valid, "(a: T)", "(a: T", "a.ts")
    assert ("no longer parse. a.ts:" in result.text, data) == (True, valid)
