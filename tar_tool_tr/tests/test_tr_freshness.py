"""Nothing that an earlier run loaded or compiled changes a result."""

import compileall
import os
import shutil
import subprocess

import pytest

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view

USES = "import shop\ndef test_a():\n    assert shop.RATE == 1\n"


@pytest.fixture
async def box(project):
    async with project.box() as box:
        yield box


@pytest.fixture
def install(project):
    """Writes a package into the environment, for one test."""
    made = []

    def install(name, source):
        made.append(folder := project.site / name)
        folder.mkdir()
        (folder / "__init__.py").write_text(source)
        return folder

    yield install
    for folder in made:
        shutil.rmtree(folder)


async def expect(box, status):
    result = await box.call("tr")
    assert result.status == status, result.text


def rewrite_with_old_times(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cached(box, source):
    prefix = box.context.service(Sandbox).cache / "tr-bytecode"
    return list((prefix / source.parent.relative_to("/")).glob(f"{source.stem}.*.pyc"))


async def test_a_call_into_one_library_changes_the_import_of_another(project, box, install):
    install("liba", "modes = ['fast']\nuse = modes.append\n")
    install("libb", "import liba\nMODE = liba.modes[-1]\n")
    test = "import libb\ndef test_a():\n    assert libb.MODE == 'fast'\n"
    project.write({"test_a.py": f"import liba\n{test}"})
    await expect(box, "pass")
    await expect(box, "pass")
    project.write({"test_a.py": f"import liba\nliba.use('slow')\n{test}"})
    await expect(box, "fail")


async def test_tests_see_the_process_that_plain_pytest_gives(project, box):
    project.write({"test_a.py": """
        import builtins, os, signal, sys, threading, pytest

        def test_a():
            assert sys.path[0] == os.getcwd() and sys.argv[0].endswith("pytest/__main__.py")
            assert type(builtins.__import__) is type(len) and threading.active_count() == 1
            assert signal.alarm(0) == 0
            assert os.pathsep not in os.environ["PYTHONPATH"]  # Only the recorder's own folder.
            with pytest.raises(ChildProcessError):
                os.wait()
        """})  # fmt: skip
    await expect(box, "pass")


async def test_a_changed_library_is_seen(project, box, install):
    package = install("shop", "RATE = 1\n")
    project.write({"test_a.py": USES})
    await expect(box, "pass")
    rewrite_with_old_times(package / "__init__.py", "RATE = 2\n")
    await expect(box, "fail")


async def test_installed_bytecode_is_used_and_the_rest_is_compiled_once(project, box, install):
    compileall.compile_dir(ready := install("ready", ""), quiet=1)
    bare = install("shop", "import ready\nRATE = 1\n")
    project.write({"test_a.py": USES})
    await expect(box, "pass")
    assert [path.is_symlink() for path in cached(box, ready / "__init__.py")] == [True]
    (compiled,) = cached(box, bare / "__init__.py")
    first = compiled.stat().st_mtime_ns
    await expect(box, "pass")
    assert compiled.stat().st_mtime_ns == first


async def test_a_folder_that_is_moved_into_place_is_seen(project, box):
    files = {"shop/__init__.py": "RATE = 1\n", "other/__init__.py": "RATE = 2\n"}
    project.write({**files, "test_a.py": USES})
    for name in files:
        os.utime(project.root / name, (1e9, 1e9))
    await expect(box, "pass")
    (project.root / "shop").rename(project.root / "old")
    (project.root / "other").rename(project.root / "shop")
    await expect(box, "fail")


async def test_bytecode_of_a_source_that_a_test_changed_is_not_kept(project, box):
    project.write({"shop.py": "RATE = 2\n", "test_a.py": USES, "conftest.py": """
        import os

        def put(text):
            with open("shop.py", "w") as file:
                file.write(text)
            os.utime("shop.py", (1e9, 1e9))

        put("RATE = 1\\n")
        import shop
        put("RATE = 2\\n")
        """})  # fmt: skip
    os.utime(project.root / "shop.py", (1e9, 1e9))
    await expect(box, "pass")
    (project.root / "conftest.py").unlink()
    await expect(box, "fail")


async def test_views_that_follow_each_other_at_one_path_run_their_own_code(project, box):
    project.write({"shop.py": "", "test_a.py": USES})
    snapshot = box.context.service(Snapshots).take()
    for rate, status in ((1, "pass"), (2, "fail"), (1, "pass")):
        async with open_view(box.context, snapshot, {"shop.py": b"RATE = %d\n" % rate}) as view:
            os.utime(view.root / "shop.py", (1e9, 1e9))
            await expect(view, status)


@pytest.mark.parametrize("settings", [{}, {"command": "python -m pytest"}], ids=str)
async def test_a_test_that_looks_for_bytecode_finds_it_in_the_usual_place(project, settings):
    test = """import compileall

def test_it(tmp_path):
    (tmp_path / "a.py").touch()
    compileall.compile_dir(tmp_path)
    assert list(tmp_path.glob("__pycache__/*.pyc"))
"""
    project.write({"pytest.ini": "", "test_a.py": test})
    assert (await project.once(tr=settings)).status == "pass"


async def test_damaged_bytecode_is_compiled_again(project, box):
    project.write({"shop.py": "RATE = 1\n", "test_a.py": USES})
    await expect(box, "pass")
    (compiled,) = cached(box, project.root / "shop.py")
    compiled.write_bytes(compiled.read_bytes()[:20])
    await expect(box, "pass")


@pytest.mark.parametrize("settings", [{}, {"command": "python -m pytest"}], ids=str)
async def test_the_users_last_failures_do_not_narrow_a_run(project, settings):
    tests = "def test_a():\n    assert {}\ndef test_b():\n    assert {}\n"
    project.write({"pytest.ini": "[pytest]\naddopts = --lf\n", "test_a.py": tests.format(0, 1)})
    subprocess.run([project.python, "-B", "-m", "pytest"], cwd=project.root, capture_output=True)
    project.write({"test_a.py": tests.format(1, 0)})
    assert (await project.once(tr=settings)).data["counts"] == {"passed": 1, "failed": 1}


@pytest.mark.parametrize("settings", [{}, {"command": "python -m pytest -p no:cacheprovider"}])
async def test_a_strict_project_without_pytests_cache_runs(project, settings):
    options = "addopts = -p no:cacheprovider --strict-config\nfilterwarnings = error"
    project.write({"pytest.ini": f"[pytest]\n{options}\n", "test_a.py": "def test_a(): pass\n"})
    result = await project.once(tr=settings)
    assert result.status == "pass", result.text


async def test_the_warm_setting_of_the_first_release_still_loads(project, caplog):
    project.write({"tarloop.toml": "[tr]\nwarm = false\n", "test_a.py": "def test_a(): pass\n"})
    assert (await project.once()).status == "pass"
    assert "[tr] warm has no effect" in caplog.text
