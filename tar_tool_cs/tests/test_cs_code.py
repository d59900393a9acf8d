"""The code that comes with a few matches, and Python that is newer than the grammar."""

import pytest

SHOP = "RATE = 2\n\n\ndef total(prices):\n    net = sum(prices)\n    return net * RATE\n"
TOTAL = "--- shop.py\n4|def total(prices):\n5|    net = sum(prices)\n6|    return net * RATE\n"


@pytest.mark.parametrize(
    ("query", "mode"), [("total", "def"), ("total", "text"), (r"sum\(", "regex")]
)
async def test_a_match_comes_with_its_function(cs, write, query, mode):
    write({"shop.py": SHOP, "tests/test_shop.py": "assert total([]) == sum([])\n"})
    text = (await cs(query, mode)).text
    assert TOTAL in text and "--- tests" not in text


async def test_many_matches_come_alone(cs, write):
    write({f"m{number}.py": "print(rate)\n" for number in range(5)})
    assert "---" not in (await cs("rate")).text


async def test_a_long_definition_says_what_is_left(cs, write):
    write({"long.py": "def long():\n" + "    print('a line of some length')\n" * 999})
    text = (await cs("long", "def")).text
    assert len(text) < 4_500 and "-1000 are left." in text


@pytest.mark.parametrize(
    "newer",
    [
        "lazy import json",
        "lazy from json import loads",
        "merged = {**one for one in ()}",
        "type Pair[T = int] = tuple[T, T]",
        "# A comment.\n" * 3_000,
    ],
    ids=["import", "from", "unpacking", "default", "comments"],
)
async def test_the_newest_python_is_read_whole(cs, write, newer):
    write({"shop.py": f"{newer}\n{SHOP}"})
    result = await cs("total", "def")
    assert result.data["complete"] and result.text.endswith("Searched 1 source file.")
    assert "|    return net * RATE" in result.text
