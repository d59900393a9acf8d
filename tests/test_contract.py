"""`check_tool`: every tool of ours passes, and each rule can fail."""

import itertools
import re
import sys
from pathlib import Path

import pytest

from tarloop import Catalog, Context, Example, Result, Tool, ToolError, hookimpl
from tarloop.testing import call, check_tool

PROJECT = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = ["pluggy"]\n',
    "shop.py": "RETRIES = 3\n\n\ndef total():\n    return 1\n",
    "test_shop.py": "from shop import total\n\n\ndef test_total():\n    assert total() == 1\n",
}
CALLS = {
    "cc": [{"paths": ["shop.py"]}],
    "sa": [{"paths": ["shop.py"], "checks": ["lint"]}],
    "tr": [{"select": ["test_shop.py"]}],
    "dep": [{"action": "why", "packages": ["pluggy"]}],
    "sh": [{"command": "cat shop.py"}],
    "dr": [{"query": "total", "package": "shop", "limit": 1}],
    "read": [{"path": "shop.py", "symbol": "total"}],
    "cs": [{"query": "total", "mode": "def", "path": "shop.py", "limit": 5}],
    "edit": [{"edits": [{"path": "shop.py", "old": "RETRIES = 3", "new": "RETRIES = 5"}]}],
}
OURS = [name[5:] for name in Catalog().names("tarloop.plugins") if name.startswith("tool.")]


def test_all_ten_tools_are_checked():
    assert len(OURS) >= 10


@pytest.mark.parametrize("name", OURS)
def test_our_tools_keep_the_contract(name):
    check_tool(
        name,
        files=PROJECT,
        calls=CALLS.get(name),
        before=[call("write", path="added.py", content="")] if name == "rewind" else [],
        toolchains={"python": sys.executable},
        dr={"wait_s": 1},  # An odd query would have it index all that is installed here.
    )


def inside(ctx, path):
    file = (ctx.workspace / path.replace("\0", "")).resolve()
    if not (file.is_relative_to(ctx.workspace) and file.is_file()):
        raise ToolError("There is no such file.")
    return file


def example(**arguments):
    return [Example("What is in it?", "I will look.", arguments, "Hello", "Hello.")]


def made(body=lambda ctx, path: inside(ctx, path).read_text(), **options):
    def show(ctx: Context, path: str):
        return body(ctx, path)

    sound = {"description": "Show a file.", "effects": "read", "examples": example(path="a.txt")}
    return Tool(show, **sound | options)


def broken_rules(tool, **options):
    with pytest.raises(AssertionError) as caught:
        check_tool(tool, files={"a.txt": "Hello"}, calls=[{"path": "a.txt"}], **options)
    return re.findall(r"^- (\w+):", str(caught.value), re.MULTILINE)


def after_reading(then):
    return made(lambda ctx, path: then(inside(ctx, path)))


def follows_links(ctx, path):
    if not (path[:1].isalpha() and path.endswith(".txt") and (ctx.workspace / path).is_file()):
        raise ToolError("There is no such file.")
    return (ctx.workspace / path).read_text()


def refuses(file):
    raise ToolError("No.")


_counter = itertools.count()
FAULTS = [
    ("description", made(description=" ")),
    ("effects", made(effects=None)),
    ("effects", after_reading(lambda file: file.with_name("log").write_text("read"))),
    ("schema", made(input_schema={"type": "object", "properties": {"path": {}}})),
    ("schema", made(input_schema={"type": "object", "description": 5})),
    ("schema", made(input_schema={})),
    ("examples", made(examples=[])),
    ("examples", made(examples=example(file="a.txt"))),
    ("works", after_reading(refuses)),
    ("errors", made(lambda ctx, path: path[0] + inside(ctx, path).read_text())),
    ("text", after_reading(lambda file: "")),
    ("size", after_reading(lambda file: "word " * 10_000)),
    ("quiet", after_reading(lambda file: print(file) or "Shown.")),
    ("confined", made(follows_links)),
    ("fresh", made(lambda _, path: "Hello" if path == "a.txt" else refuses(path))),
    (
        "fresh",
        made(lambda _, path: Result(status="pass" if path == "a.txt" else "error", text="?")),
    ),
    ("pure", made(lambda ctx, path: [inside(ctx, path).name, next(_counter)], pure=True)),
]


def test_a_sound_tool_passes():
    check_tool(made(pure=True), files={"a.txt": "Hello"})


@pytest.mark.parametrize(("rule", "tool"), FAULTS, ids=[rule for rule, _ in FAULTS])
def test_each_fault_breaks_its_rule_and_no_other(rule, tool):
    assert broken_rules(tool) == [rule]


def test_a_preview_must_change_nothing():
    def preview(ctx: Context, path: str):
        (ctx.workspace / "draft").touch()

    class Plugin:
        @hookimpl
        def register_tools(self):
            return [made(effects="write", preview=preview)]

    assert broken_rules("show", plugins=[Plugin()]) == ["preview"]


def test_an_installed_tool_must_name_its_api(monkeypatch):
    monkeypatch.delattr("tar_tool_think.TARLOOP_API")
    with pytest.raises(AssertionError, match="- version: "):
        check_tool("think")


def test_the_docs_list_every_rule():
    docs = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
    table = docs.partition("## The contract")[2].partition("\n## ")[0]
    listed = set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE))
    assert listed == {rule for rule, _ in FAULTS} | {"preview", "version"}
