"""The language pack for Python. Every command imports this module."""

from tar_toolkit.languages import Language

from .sandbox import NEEDS, VIRTUAL_ENVIRONMENT

PYTHON = Language(
    name="python",
    title="Python",
    suffixes=(".py", ".pyi"),
    manifests=(
        *("pyproject.toml", "setup.py", "setup.cfg"),
        *("requirements.txt", "Pipfile", "environment.yml"),
    ),
    test_settings=(
        *("conftest.py", "conftest.pyc", "manage.py", "runtests.py", "run_tests.py", "noxfile.py"),
        *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc"),
        *("sitecustomize*", "usercustomize*", "*.pth", "*.dist-info"),
        "**/*.egg-info/entry_points.txt",
        *(  # These would take the place of the runner itself.
            f"{folder}/{module}{suffix}"
            for folder in ("", "/src")
            for module in ("pytest", "_pytest", "pluggy", "unittest", "doctest", "tarloop_tr")
            for suffix in ("", ".py", ".pyc")
        ),
    ),
    commented_json=("pyrightconfig.json",),
    tests=("test_*.py", "*_test.py", "test.py", "tests.py"),
    cache_folders=(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    bytecode_folders=("__pycache__",),
    environment=VIRTUAL_ENVIRONMENT,
    sandbox=NEEDS,
    tasks="tar_lang_python.tasks:PythonTasks",
    projects="tar_lang_python.projects:pick_projects",
    conventions="tar_lang_python.conventions:PythonConventions",
    toolchain="tar_lang_python.toolchain:find_python",
    runner="tar_lang_python.runner:PythonRunner",
    syntax="tar_lang_python.syntax:SYNTAX",
    packages="tar_lang_python.packages:PythonPackages",
    docs="tar_lang_python.docs:PythonDocs",
    checkers="tar_lang_python.checkers:CHECKERS",
)
