"""The language pack for Python. Every command imports this module."""

from tar_toolkit.languages import Language

PYTHON = Language(
    name="python",
    title="Python",
    suffixes=(".py", ".pyi"),
    manifests=(
        *("pyproject.toml", "setup.py", "setup.cfg"),
        *("requirements.txt", "Pipfile", "environment.yml"),
    ),
    tests=("test_*.py", "*_test.py", "test.py", "tests.py"),
    cache_folders=(
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"),
        *(".hypothesis", ".tox", ".nox"),
    ),
    environment_markers=("pyvenv.cfg", "conda-meta"),
    toolchain="tar_lang_python.toolchain:find_python",
)
