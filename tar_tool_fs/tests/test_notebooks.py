import json
import random

import pytest

from tarloop import Toolbox

PICTURE = {"output_type": "display_data", "data": {"image/png": "QUJD" * 9_000}, "metadata": {}}
PRINTED = {"output_type": "stream", "name": "stdout", "text": ["printed Oslo\n"]}


def cell(source, kind="code", outputs=()):
    more = {"execution_count": 1, "outputs": list(outputs)} if kind == "code" else {}
    return {"cell_type": kind, "metadata": {}, **more, "source": source.splitlines(True)}


def notebook(*cells):
    metadata = {"kernelspec": {"language": "python", "name": "python3"}}
    return {"cells": list(cells), "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def saved(content):
    """As Jupyter saves it."""
    return (json.dumps(content, indent=1, ensure_ascii=False, sort_keys=True) + "\n").encode()


TRIP = notebook(
    cell("# Trip\ndef go(): a walk", "markdown"),
    cell('city = "Oslo"\nprint(city)', outputs=[PRINTED, PICTURE]),
    cell("%time 1\ndef go():\n    return 1"),
)


@pytest.fixture
def file(workspace):
    (path := workspace / "n.ipynb").write_bytes(saved(TRIP))
    return path


@pytest.fixture
async def box(workspace, file):
    async with Toolbox(workspace, tools=["read", "edit", "write"], approve=True) as opened:
        yield opened


async def edit(box, old, new, **more):
    return await box.call("edit", {"edits": [{"path": "n.ipynb", "old": old, "new": new, **more}]})


async def read(box, **more):
    return (await box.call("read", {"path": "n.ipynb", **more})).text


def sources(file):
    return ["".join(each["source"]) for each in json.loads(file.read_bytes())["cells"]]


async def test_read_shows_cells_and_no_outputs(box):
    head, *lines = (await read(box)).split("\n")
    assert head.startswith("n.ipynb: lines 1-10 of 10, in cells 1-3 of 3")
    assert lines[3:7] == [
        "4|[cell 2: code, 2 outputs]",
        '5|city = "Oslo"',
        "6|print(city)",
        "7|[cell 3: code]",
    ]
    assert "printed" not in str(lines) and "QUJD" not in str(lines)


async def test_read_by_symbol_and_by_cell(box):
    assert (await read(box, symbol="go")).endswith("\n9|def go():\n10|    return 1")
    text = await read(box, symbol="cell 2")
    assert text.endswith("6|print(city)\n[output]\nprinted Oslo\n[image/png]")
    assert "There is no cell 4: the notebook has 3" in await read(box, symbol="cell 4")


async def test_an_edit_changes_the_cell_and_not_its_output(box, file):
    result = await edit(box, "Oslo", 'Bodø" + "\\n')
    assert result.text == "Edited n.ipynb:5 (cell 2)."
    assert file.read_bytes() == saved(TRIP).replace(b'\\"Oslo', r"\"Bodø\" + \"\\n".encode())


async def test_headings_are_not_matched_as_text(box, file):
    assert (await edit(box, "1", "2", all=True)).status == "ok"
    assert sources(file)[2] == "%time 2\ndef go():\n    return 2"
    assert "only a part of a cell's heading" in (await edit(box, "cell", "x", all=True)).text


async def test_cells_are_added_and_removed_by_their_headings(box, file):
    result = await edit(box, "[cell 3: code]", "[new cell: markdown]\nNext\n[cell 3: code]")
    assert result.status == "ok", result.text
    await edit(box, "[cell 1: markdown]\n# Trip\ndef go(): a walk\n", "")
    added = json.loads(file.read_bytes())["cells"][1]
    assert added == cell("Next", "markdown") | {"id": added["id"]}
    assert file.read_bytes() == saved(notebook(TRIP["cells"][1], added, TRIP["cells"][2]))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("return 1", "return 1\n[cell 3: code]\nx", "[cell 3: code] is repeated"),
        ("[cell 3: code]", "[cell 3: markdown]", "is no cell's heading"),
        ("[cell 1: markdown]\n", "", "starts with a cell's heading"),
        ("printed", "x", "`old` is not in the file"),
        ("return 1", "\0", "would no longer parse"),
    ],
)
async def test_a_bad_edit_changes_nothing(box, file, old, new, reason):
    assert reason in (await edit(box, old, new)).text
    assert file.read_bytes() == saved(TRIP)


async def test_write_takes_cells_or_json(box, file):
    async def write(content, path="n.ipynb"):
        return (await box.call("write", {"path": path, "content": content})).text

    kept = '[cell 2: code, 2 outputs]\ncity = "Oslo"\nprint(city)\n'
    refusal = await write(kept)
    assert "You have not seen all" in refusal and "QUJD" not in refusal
    assert await write(kept) == "Replaced n.ipynb (1 cell)."
    assert file.read_bytes() == saved(notebook(TRIP["cells"][1]))
    assert "starts with a cell's heading" in await write("x = 1\n")
    assert "no longer parse. n.ipynb:1:1: no list of `cells`" in await write("{}")
    assert await write(saved(TRIP).decode()) == "Replaced n.ipynb (3 cells)."
    assert await write("[new cell: code]\nx = 1\n", "m.ipynb") == "Created m.ipynb (1 cell)."
    assert sources(file.with_name("m.ipynb")) == ["x = 1"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b'{\n<<<<<<< ours\n "cells": []}', "2:1: not JSON"),
        (b'{"worksheets": [], "nbformat": 3}', "no list of `cells`"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 lacks"),
        (b'{"cells": [{"cell_type": "code", "source": "\\ud83d"}]}', "cell 1 lacks"),
        (b'{"cells": [null]}', "cell 1 lacks"),
        (b'{"cells": [], "a": "\xe9"}', "not saved as UTF-8"),
        (b"[" * 100_000, "not JSON"),
    ],
    ids=range(7),
)
async def test_a_broken_notebook_is_plain_text_and_says_why(box, file, data, reason):
    file.write_bytes(data)
    head = (await read(box)).split("\n")[0]
    assert "as plain text. It is no valid notebook" in head and reason in head


async def test_a_broken_notebook_can_be_mended(box, file):
    file.write_bytes(b"<<<<<<< ours\n" + saved(TRIP))
    assert (await edit(box, "<<<<<<< ours\n", "")).text == "Edited n.ipynb:1."
    assert file.read_bytes() == saved(TRIP)


@pytest.mark.parametrize("seed", range(4))
async def test_an_edit_leaves_every_other_byte(box, file, seed):
    chance = random.Random(seed)
    parts = [*'ab \n\n"\\<é😀\t\f\u2028', "[cell 1: code]", '"source": [', "[new cell: raw]"]

    def text(choices=parts):
        return "".join(chance.choices(choices, k=chance.randint(0, 8)))

    def spelt(texts, style):
        """The file, as another program would have saved these sources."""
        whole, options, ending, encoding = style
        cells = [cell(each, outputs=[PRINTED | {"text": each[:1]}]) for each in before]
        for one, source in zip(cells, texts, strict=True):
            one["source"] = source if whole else source.splitlines(True)
        written = json.dumps({"x": {"cells": [1.0e100]}, **notebook(*cells)}, **options)
        return written.replace("\n", ending).encode(encoding)

    for _ in range(40):
        options = {"indent": chance.choice([None, 1, 2, "\t"]), "ensure_ascii": False}
        options["separators"] = chance.choice([(",", ":"), (",", ": ")])
        encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16"])
        style = chance.random() < 0.3, options, chance.choice(["\n", "\r\n"]), encoding
        before = [text() for _ in range(chance.randint(1, 4))]
        at, old, new = chance.randrange(len(before)), f"X{text(parts[:-3])}Y", text(parts[:-3])
        before[at] += old + text()
        after = [each.replace(old, new) for each in before]
        file.write_bytes(spelt(before, style))
        result = await edit(box, old, new)
        assert result.status == "ok", result.text
        assert file.read_bytes() == spelt(after, style)


async def test_lines_that_stay_keep_their_escapes_and_endings(box, file):
    data = rb'{"cells":[{"cell_type":"code","source":["a \u003c \u00e9\r\n", "b\r\n", "c"]}]}'
    file.write_bytes(data)
    await edit(box, "b\nc", "b\nd\ne")
    assert file.read_bytes() == data.replace(b'"c"', rb'"d\r\n", "e"')
