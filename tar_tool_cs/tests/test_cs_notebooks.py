import json
import sys

import pytest


def notebook(language="python"):
    printed = {"output_type": "stream", "text": ["Bergen\n"]}
    cells = [
        {"cell_type": "markdown", "source": ["def go(): it's a city\n"]},
        {"cell_type": "code", "source": ["%time 1\n", 'city = "Oslo"'], "outputs": [printed]},
        {"cell_type": "code", "source": "def go():\r\n    print(city)"},
    ]
    return json.dumps({"cells": cells, "metadata": {"language_info": {"name": language}}}, indent=1)


async def test_a_line_is_found_with_its_cell(cs, write, places):
    write({"n.ipynb": notebook()})
    for query, mode in (('city = "Oslo"', "text"), (r'^city = "\w+"$', "regex")):
        result = await cs(query, mode)
        assert 'n.ipynb:6:1: city = "Oslo"  (cell 2)' in result.text
        assert [match["cell"] for match in result.data["matches"]] == [2]
    assert places(await cs("go():\n    print", path="n.ipynb")) == ["n.ipynb:8:5"]


async def test_outputs_and_headings_are_not_searched(cs, write):
    write({"n.ipynb": notebook()})
    for query in ("Bergen", "cell"):
        result = await cs(query)
        assert result.data["total"] == 0
        assert "Only cells were searched in 1 notebook, not outputs." in result.text


async def test_code_cells_are_parsed_in_the_kernels_language(cs, write, places):
    write({"n.ipynb": notebook(), "r.ipynb": notebook("R")})
    result = await cs("go", "def")
    assert places(result) == ["n.ipynb:8:5"] and "(cell 3; function, to line 9)" in result.text
    assert "1 with a kernel whose language is unknown (r.ipynb)" in result.text
    assert places(await cs("city", "refs")) == ["n.ipynb:6:1", "n.ipynb:9:11"]
    assert places(await cs("print($A)", "ast", path="*.ipynb")) == ["n.ipynb:9:5"]
    assert places(await cs("n.ipynb", "outline")) == ["n.ipynb:6:1", "n.ipynb:8:5"]


async def test_a_broken_notebook_is_searched_as_text_and_named(cs, write, places):
    write({"n.ipynb": "<<<<<<< ours\n" + notebook()})
    result = await cs("<<<<")
    assert places(result) == ["n.ipynb:1:1"]
    assert "as plain text: 1 not valid as a notebook (n.ipynb)" in result.text
    assert "Left out: 1 not valid as a notebook" in (await cs("go", "def")).text
    write({"n.ipynb": notebook()})
    assert places(await cs("go", "def")) == ["n.ipynb:8:5"]


@pytest.mark.parametrize(
    "settings", [{"cs": {"exact_references": True}, "toolchains": {"python": sys.executable}}]
)
async def test_uses_in_a_notebook_stay_by_name(cs, write):
    write({"n.ipynb": notebook().replace("print", "show"), "a.py": "def show(x): ...\nshow(1)\n"})
    result = await cs("show", "refs")
    assert "3 references in 2 files, exact but for 1 marked as by name" in result.text
