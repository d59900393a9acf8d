import json

import pytest
from capped import capped

SCRIPT = """
    import asyncio, json, sys, tarloop

    async def main():
        async with tarloop.Toolbox(sys.argv[1], tools=["cs"], cache_dir=sys.argv[2]) as box:
            print(json.dumps([(await box.call("cs", each)).text for each in sys.argv[3:]]))

    asyncio.run(main())
"""


@pytest.fixture
def texts(workspace, cache):
    return lambda *calls: json.loads(capped(SCRIPT, workspace, cache, *map(json.dumps, calls)))


def test_queries_past_a_limit_are_refused(texts, write):
    write({"a.txt": "a" * 60 + "!\n"})
    cases = {
        "4,000 characters": {"query": "a" * 4_001},
        "100,000": {"query": "((a{999}){999}){999}", "mode": "regex"},
        "64 choices": {"query": "{a,b}" * 100, "mode": "files"},
        "timed out (a.txt)": {"query": "^(a|aa)+(?!.)", "mode": "regex"},
    }
    for told, text in zip(cases, texts(*cases.values()), strict=True):
        assert told in text


def test_files_past_a_limit_are_named(texts, write, workspace):
    write({"data.js": "var f = f([" + "1," * 3_500_000 + "])", "good.js": "var f = f(1)"})
    with (workspace / "huge.txt").open("wb") as file:
        file.truncate(1 << 30)
    everywhere, named, *parsed = texts(
        {"query": "f"},
        {"query": "f", "path": "huge.txt"},
        {"query": "f", "mode": "def"},
        {"query": "f", "mode": "refs"},
        {"query": "f($A)", "mode": "ast"},
    )
    assert "over 8 MB (huge.txt)" in everywhere and "over 256 MB (huge.txt)" in named
    for text in parsed:
        assert "good.js:1:" in text and "1,000,000 punctuation marks to parse (data.js)" in text


def test_deep_and_wide_files_take_no_long_time(texts, write):
    deep = "function f() {" * 20_000 + "}" * 20_000
    write({"deep.js": deep, "wide.js": "var " + "a = 1, " * 20_000 + "f = 1"})
    [text] = texts({"query": "f", "mode": "def", "limit": 1_000})
    assert "wide.js:1:" in text and "did not fully parse (deep.js)" in text


def test_references_past_the_limit_are_by_name(write, workspace, cache):
    write({"a.py": "def f(): ...\n" + "f()\n" * 3_000})
    script = SCRIPT.replace("tools=", 'cs={"exact_references": True}, tools=')
    text = capped(script, workspace, cache, json.dumps({"query": "f", "mode": "refs"}))
    assert "3,001 references" in text and "over 3,000 uses" in text
