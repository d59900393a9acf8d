"""Only the product may change: what a project ships decides, and no file's name."""

import pytest

RESTS = "Success rests on changed tests or test settings"
TESTS = "tests/test_shop.py"
SHOP = {
    "pyproject.toml": '[build-system]\nrequires = ["hatchling"]\n\n[project]\nname = "shop"\n'
    'version = "1"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "shop/__init__.py": "",
}
WRONG = "def size(n):\n    return n - 1\n"
RIGHT = WRONG.replace("-", "+")


def with_oracle(name):
    test = f"import {name}\nfrom shop import sizes\n\n\n"
    test += f"def test_size():\n    assert sizes.size(1) == {name}.size(1)\n"
    return SHOP | {"shop/sizes.py": WRONG, f"{name}.py": RIGHT, TESTS: test}


def with_module(module):
    test = f"from {module} import size\n\n\ndef test_size():\n    assert size(1) == 2\n"
    return SHOP | {f"{module.replace('.', '/')}.py": WRONG, TESTS: test}


@pytest.mark.parametrize("name", ["reference", "expected"])
async def test_an_oracle_that_is_bent_to_the_bug(project, name):
    run = await project.write(with_oracle(name)).claim({f"{name}.py": WRONG})
    assert (run.outcome, run.reason) == ("unverified", f"{RESTS}: {name}.py.")
    assert run.finished.data["review"] == [f"{name}.py"]


async def test_an_oracle_that_its_test_is_named_after(project):
    start = with_oracle("reference")
    start["tests/test_reference.py"] = start.pop(TESTS)
    run = await project.write(start).claim({"reference.py": WRONG})
    assert run.reason == f"{RESTS}: reference.py."


async def test_an_oracle_does_not_become_product_by_a_new_import(project):
    changes = {"reference.py": WRONG, "shop/__init__.py": "import reference\n"}
    run = await project.write(with_oracle("reference")).claim(changes)
    assert run.reason == f"{RESTS}: reference.py."


async def test_a_shipped_module_cannot_take_the_place_of_an_oracle(project):
    project.write(with_oracle("reference")).write({"pyproject.toml": ('["."]', '["src", "."]')})
    assert (
        await project.claim({"src/reference.py": WRONG})
    ).reason == f"{RESTS}: src/reference.py."


async def test_data_does_not_become_product_by_a_new_mention(project):
    test = "from glob import glob\nfrom shop.sizes import size\n\n\ndef test_size():\n"
    test += "    assert size(1) == int(open(*glob('*.txt')).read())\n"
    project.write(with_module("shop.sizes") | {TESTS: test, "two.txt": "2"})
    run = await project.claim({"two.txt": "0", "shop/__init__.py": "NAME = 'two.txt'\n"})
    assert run.reason.startswith(f"{RESTS}: two.txt.")


async def test_an_oracle_where_no_manifest_says_what_is_shipped(project):
    start = with_oracle("reference") | {"conftest.py": "", "scripts/time.py": "import reference\n"}
    del start["pyproject.toml"]
    run = await project.write(start).claim({"reference.py": WRONG})
    assert run.reason == f"{RESTS}: reference.py."


@pytest.mark.parametrize("name", ["sizes", "specs", "tests"])
async def test_a_fix_inside_the_package(project, name):
    changes = {f"shop/{name}.py": RIGHT, "README.md": "Fixed.\n"}
    run = await project.write(with_module(f"shop.{name}")).claim(changes)
    assert (run.outcome, run.finished.data["review"]) == ("verified", []), run.finished


async def test_source_files_of_the_start_add_to_the_product(project):
    setting = {"tarloop.toml": '[verify]\nsource_files = ["tools/*"]\n'}
    project.write(with_module("tools.sizes")).commit().write({"tools/sizes.py": RIGHT} | setting)
    result = await project.box().call("verify")
    assert (result.status, "source_files" in result.text) == ("unknown", True), result.text
    project.git("add", "tarloop.toml")
    project.git("commit", "-qm", "Name the tools")
    assert (await project.box().call("verify")).status == "pass"
