"""Search and docs see writes that raise no event, and those that change no time."""

import mmap
import os
import tempfile
import time
from pathlib import Path

import pytest

from tarloop import Toolbox


@pytest.fixture(params=[None, "/dev/shm"], ids=["disk", "tmpfs"])
def root(request):
    with tempfile.TemporaryDirectory(dir=request.param) as folder:
        (root := Path(folder, "project")).mkdir()
        for number in range(3_000):
            (root / f"{number}.dat").touch()
        (root / "shop.py").write_text('def price():\n    """Costs 0 cents."""\n')
        yield root


def age():
    """A file that has only just changed is compared by its checksum anyway."""
    time.sleep(0.05)


async def finds(box, digit):
    searched = await box.call("cs", {"query": f"Costs {digit} cents"})
    looked_up = await box.call("dr", {"query": "shop.price", "package": "project"})
    return searched.data["total"] == 1, f"Costs {digit} cents" in looked_up.text


@pytest.mark.parametrize("dirty_at_start", [False, True])
async def test_each_write_through_a_memory_map(root, dirty_at_start):
    with (root / "shop.py").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        place = memory.find(b"0")
        if dirty_at_start:
            memory[place] = ord("0")
        age()
        async with Toolbox(root, tools=["cs", "dr"]) as box:
            assert await finds(box, 0) == (True, True)
            for digit in "12":
                memory[place] = ord(digit)
                age()
                assert await finds(box, digit) == (True, True)


async def test_a_write_through_a_new_hard_link(root):
    age()
    async with Toolbox(root, tools=["cs", "dr"]) as box:
        assert await finds(box, 0) == (True, True)
        os.link(root / "shop.py", outside := root.with_name("outside"))
        outside.write_text(outside.read_text().replace("0", "1"))
        assert await finds(box, 1) == (True, True)
