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
    tests=("test_*.py", "*_test.py", "test.py", "tests.py"),
    cache_folders=(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    bytecode_folders=("__pycache__",),
    environment=VIRTUAL_ENVIRONMENT,
    sandbox=NEEDS,
    projects="tar_lang_python.projects:pick_projects",
    toolchain="tar_lang_python.toolchain:find_python",
    runner="tar_lang_python.runner:PythonRunner",
    syntax="tar_lang_python.syntax:SYNTAX",
    packages="tar_lang_python.packages:PythonPackages",
    docs="tar_lang_python.docs:PythonDocs",
    checkers="tar_lang_python.checkers:CHECKERS",
)
