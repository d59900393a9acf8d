"""A warm parent gives what a new process would."""

import asyncio
import os

import pytest

from tar_toolkit.sandbox import Sandbox

# Each process that imports it adds a line to the file `loads`.
LIBRARY = """import csv, math, os
open('loads', 'a').write('x')
MODE = os.environ.get('MODE') or math.pi == 3
VERSION = 1
"""
USES = "import heavy\ndef test_a():\n    assert heavy.VERSION == 1 and not heavy.MODE\n"


@pytest.fixture
async def box(project):
    package = project.site / "heavy"
    package.mkdir(exist_ok=True)
    (package / "__init__.py").write_text(LIBRARY)
    (package / "part.py").write_text("")
    project.write({"test_a.py": USES})
    async with project.box() as box:
        yield box


async def warm_up(box):
    for _ in range(2):
        assert (result := await box.call("tr")).status == "pass", result.text


async def test_libraries_are_loaded_once(project, box):
    await asyncio.sleep(2.1)  # The bytecode of a file that is newer than this is not trusted.
    await warm_up(box)
    loads = (project.root / "loads").read_text()
    await warm_up(box)
    assert (project.root / "loads").read_text() == loads


async def test_a_changed_library_is_seen(project, box):
    await warm_up(box)
    path = project.site / "heavy/__init__.py"
    before = path.stat()
    path.write_text(LIBRARY.replace("= 1", "= 2"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await box.call("tr")).status == "fail"


EDITS = {
    "conftest": {"conftest.py": "import heavy\nheavy.VERSION = 2\n"},
    "a variable set before the import": {"conftest.py": "import os\nos.environ['MODE'] = 'x'\n"},
    "a patch before the import": {"conftest.py": "import math\nmath.pi = 3"},
    "a module blocked before the import": {"conftest.py": "import sys\nsys.modules['csv'] = None"},
    "a module of the library's name": {"heavy.py": "VERSION = 2\n"},
    "one that pytest puts on the path": {
        "lib/heavy.py": "VERSION = 2\n",
        "pytest.ini": "[pytest]\npythonpath = lib\n",
    },
    "a module of the standard library's name": {"argparse.py": "raise SystemExit(1)\n"},
    "settings": {"pytest.ini": "[pytest]\npython_files = *.py\n", "other.py": "1 / 0\n"},
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
async def test_an_edit_is_seen(project, box, edit):
    await warm_up(box)
    project.write(edit)
    assert (await box.call("tr")).status == "fail"
    for name in edit:
        (project.root / name).unlink()
    assert (await box.call("tr")).status == "pass"


@pytest.mark.parametrize("patch", ["base.LEVEL = 2", "base.Options.level = 2"])
async def test_a_patch_to_one_library_reaches_the_import_of_another(project, box, patch):
    (project.site / "base.py").write_text("LEVEL = 1\nclass Options:\n    level = 1\n")
    (project.site / "user.py").write_text("import base\nSEEN = base.LEVEL * base.Options.level\n")
    test = "import user\ndef test_a():\n    assert user.SEEN == 1\n"
    project.write({"test_a.py": f"import base\n{test}"})
    await warm_up(box)
    project.write({"test_a.py": f"import base\n{patch}\n{test}"})
    assert (await box.call("tr")).status == "fail"


async def test_a_removed_import_is_missed(project, box):
    test = "def test_a():\n    heavy.part\n"
    project.write({"test_a.py": f"import heavy\nimport heavy.part\n{test}"})
    await warm_up(box)
    project.write({"test_a.py": f"import heavy\n{test}"})
    assert "has no attribute 'part'" in (await box.call("tr")).text


async def test_a_warning_on_import_still_becomes_an_error(project, box):
    (project.site / "heavy/__init__.py").write_text(
        f"{LIBRARY}import warnings\nwarnings.warn('old')"
    )
    await warm_up(box)
    project.write({"pytest.ini": "[pytest]\nfilterwarnings = error\n"})
    assert "UserWarning: old" in (await box.call("tr")).text


async def test_a_library_that_imports_the_project_is_not_kept(project, box):
    (project.site / "heavy/__init__.py").write_text(f"{LIBRARY}from local import VERSION\n")
    project.write({"local.py": "VERSION = 1\n"})
    await warm_up(box)
    project.write({"local.py": "VERSION = 2\n"})
    assert (await box.call("tr")).status == "fail"


async def test_a_parent_that_died_is_replaced(project, box):
    await warm_up(box)
    project.write({"test_b.py": "import os\ndef test_b():\n    os.kill(os.getppid(), 9)\n"})
    assert (await box.call("tr")).status == "fail"
    (project.root / "test_b.py").unlink()
    assert (await box.call("tr")).status == "pass"


async def test_a_parent_that_died_while_it_waited_costs_nothing(project, box, monkeypatch):
    started, spawn = [], Sandbox.spawn

    async def noting(*arguments, **options):
        started.append(await spawn(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(Sandbox, "spawn", noting)
    await warm_up(box)
    for process in started:
        await process.aclose()
    await warm_up(box)
