"""Odd files, input past the limits, and faults of the machine."""

import asyncio
import os
import random
import resource

import pytest
from capped import capped_call

CLASS = (
    'class Till:\n    """Café."""\n\n    def open(self):\n        """Open it."""\n        pass\n'
)


@pytest.fixture(autouse=True)
def environment(site):
    pass


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
    ],
)
async def test_line_ends_and_encodings(workspace, write, ask, saved):
    results = []
    for save in (str.encode, saved):
        write(workspace, {"shop.py": save(f"#\n{CLASS}")})
        results.append([(await ask(name)).text for name in ("shop.Till", "shop.Till.open")])
    assert results[0] == results[1]
    assert "Café" in results[0][0]
    assert "shop.py:5" in results[0][1]


async def test_no_body_hides_or_moves_a_definition(workspace, write, ask):
    bodies = [
        'x = """\ndef fake():\n"""',
        "x = (1,\n2)",
        "x = 1 + \\\n2",
        "x = 1\n# it's a comment\n    y = 2",
        "x = 1\n#: no doc\n    y = 2",
        "def fake():\n        pass",
        "x = '#', \"'''\", '\\''",
        "if x:\n\n        pass",
    ]
    heads = ["def f{}(a):", "async def f{}(a=':',\n    b=2,  # c:\n) -> int:  # d"]
    chance, lines = random.Random(1), {}
    for file in range(40):
        code = ""
        for number in range(3):
            lines[f"shop.m{file}.f{number}"] = f"shop/m{file}.py:{code.count(chr(10)) + 1}"
            doc = chance.choice(["", '    """Doc.\n\n    def fake():\n        1\n    """\n'])
            code += f"{chance.choice(heads).format(number)}\n{doc}    {chance.choice(bodies)}\n"
        write(workspace, {f"shop/m{file}.py": code})
    for name, source in lines.items():
        assert [each["source"] for each in (await ask(name)).data["results"]] == [source]
    assert not (await ask("shop.fake", package="shop")).data["results"]


async def test_the_end_of_a_long_line_is_found(workspace, write, first):
    write(workspace, {"README.md": "# Notes\n\n" + "plain words " * 900 + "zebra stripes\n"})
    assert (await first("zebra stripes", package=workspace.name))["name"] == "Notes"


def heirs(count):
    classes = "".join(f"class A{n + 1}(A{n}):\n    def m{n}(self): ...\n" for n in range(count))
    return f"class A0:\n    def root(self): ...\n{classes}"


@pytest.mark.parametrize(
    ("code", "name", "words"),
    [
        (lambda: "x = 1\n" * 1_000_000, "x", "over 5,000,000 bytes"),
        (lambda: "".join(f"a{n} = a{n + 1}\n" for n in range(5000)), "a0", "hundreds of aliases"),
        (lambda: heirs(300), "A300.root", "shop.A300 exists, and may have more names"),
    ],
)
def test_limits(workspace, write, code, name, words):
    write(workspace, {"shop.py": code()})
    status, text = capped_call(workspace, "dr", repr({"query": f"shop.{name}", "package": "shop"}))
    assert status == "unknown"
    assert words in text


def test_a_vast_query_is_refused(workspace):
    status, text = capped_call(workspace, "dr", "{'query': 'word ' * 1_000_000}")
    assert status == "error"
    assert "at most 1,000" in text


async def test_a_changed_byte_in_the_cache_changes_no_answer(install, docs, tmp_path):
    install("shop", "1.0", {"shop.py": CLASS})
    await asyncio.sleep(0.05)  # The stamps of files that were only just written are provisional.
    for _ in range(2):
        async with docs(cache_dir=tmp_path / "cache") as ask:
            assert "Open it." in (await ask("shop.Till.open")).text
        (index,) = tmp_path.glob("cache/dr/*")
        index.write_bytes(index.read_bytes().replace(b"Open it", b"Shut it"))


async def test_a_full_disk_costs_no_answer_and_leaves_nothing(install, docs, tmp_path):
    install("shop", "1.0", {"shop.py": "".join(f"def f{n}(): 'Doc.'\n" for n in range(9000))})
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    async with docs(cache_dir=tmp_path / "cache") as ask:
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, before[1]))
        try:
            assert (await ask("shop.f7")).data["results"]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not os.listdir(tmp_path / "cache/dr")
