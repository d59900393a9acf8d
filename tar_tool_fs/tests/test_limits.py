"""Input past a limit is refused quickly, with the limit."""

import pytest
from capped import capped

# Each case: the files, a call, and what its result says. All is Python source, so it can be vast.
CASES = {
    "files": r"""[
        ({"a": "x" * (33 << 20)}, read("a"), "the limit is 33,554,432"),
        ({"a": "ab\n" * 9_000_000}, read("a"), "1,000,000 lines"),
        ({"a": "ab\r\n" * 7_000_000}, edit("a", 1), "1,000,000 lines"),
        ({}, write("a", "\n" * 9_000_000), "1,000,000 lines"),
        ({"a": "x" * (30 << 20) + "<0><1><2><3><4>"}, edit("a", 500), "may search 134,217,728"),
        ({"a": ""}, edit("a", 501), "to 500 edits"),
        ({"a": "<0>" * 3_000_000}, edit("a", 1), "over 10,000 times"),
        ({"a.py": "x = 1\n" * 900_000}, read("a.py", symbol="x"), "2,097,152 characters"),
        ({}, write("a.ts", "(<a{" * 500_000), "not checked, since it has over 1,048,576 bytes"),
        ({}, write("a.toml", "a" + ".a" * 200_000 + "=1"), "1000 parts"),
        ({}, write("a.json", "[" * 500_000), "does not parse"),
        ({}, read("a" * 5_000), "4,096 characters"),
        ({}, write("d/" * 2_000 + "a", ""), "200 folders deep"),
    ]""",
    "trees": r"""[
        ({"d/" * 210 + "a": ""}, scan, "200 folders deep"),
        ({str(n): "" for n in range(301)}, scan, "more than 300 files"),
        ({".gitignore": "o", **{f"o/{n}/a": "" for n in range(301)}}, scan, "300 folders to"),
        ({".gitignore": "a\n" * 600_000}, scan, "the limit is 1,048,576"),
        ({".gitignore": "[" * 900_000}, scan, "500 characters in a pattern"),
        ({".gitignore": "a*b?c\n" * 90_000}, scan, "20,000 wildcards"),
    ]""",
}
RUNNER = """
import asyncio, sys
from pathlib import Path
from tar_toolkit.workspace import Workspace
from tarloop import Context, Toolbox, tool

@tool(effects="read")
def look(ctx: Context):
    ctx.service(Workspace).secret_paths()

def read(path, **more):
    return "read", {"path": path, **more}

def write(path, content):
    return "write", {"path": path, "content": content}

def edit(path, count):
    return "edit", {"edits": [{"path": path, "old": f"<{n}>", "new": ""} for n in range(count)]}

scan, tools = ("look",), ["read", "edit", "write", look]
for number, (files, call, expected) in enumerate(eval(sys.argv[2])):
    (root := Path(sys.argv[1], str(number))).mkdir()
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    files.clear()
    box = Toolbox(root, tools=tools, approve=True, files={"max_files": 300})
    assert expected in (text := asyncio.run(box.call(*call)).text), text[:500]
    print(number)
"""


@pytest.mark.parametrize("kind", CASES)
def test_each_limit_is_named(workspace, kind):
    assert len(capped(RUNNER, workspace, CASES[kind]).split()) == CASES[kind].count("\n") - 1
