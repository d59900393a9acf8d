"""The two projects of the wide benchmark, and what a model does in them."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import corpus
from wide_model import Calls

DJANGOS = {"small": 0, "large": 10}
SOURCE = "shop/pricing.py"
CODE = '''\
def postage(grams: int) -> int:
    """In cents."""
    return 120 if grams <= 100 else 250
'''
_TESTS = """\
from shop.pricing import postage


def test_letter():
    assert postage(20) == 120


def test_parcel():
    assert postage(900) == 250
"""
_LAST_TEST = "\n\ndef test_heaviest_letter():\n    assert postage(100) == 120\n"
_PYPROJECT = """\
[project]
name = "shop"
version = "1"
dependencies = ["asgiref==3.9.1", "sqlparse==0.5.3"]

[dependency-groups]
test = ["pytest==8.4.2"]

[tool.pytest.ini_options]
pythonpath = ["."]
testpaths = ["tests"]
"""
CALLS: Calls = [
    ("cs", {"query": "postage", "mode": "def"}),
    ("read", {"path": SOURCE}),
    ("write", {"path": SOURCE, "content": f"{CODE}\n\nCURRENCY = 'EUR'\n"}),
    ("tr", {}),
]


def _build(root: Path, djangos: int) -> None:
    """Two commits, of which the second fixes a fault and adds its test."""
    first = {
        ".gitignore": ".venv/\n__pycache__/\n",
        "pyproject.toml": _PYPROJECT,
        "shop/__init__.py": "",
        SOURCE: CODE.replace("<=", "<"),
        "tests/test_pricing.py": _TESTS,
    }
    second = {SOURCE: CODE, "tests/test_pricing.py": _TESTS + _LAST_TEST}
    root.mkdir()
    for copy in range(djangos):
        site = corpus.copy_django(root / f"site{copy}")
        (site / "django/views/templates/i18n_catalog.js").unlink()
    corpus.make_environment(root / ".venv", "asgiref==3.9.1", "sqlparse==0.5.3", "pytest==8.4.2")
    corpus.git(root, "init", "-q")
    for message, files in (("Start", first), ("Fix the postage of 100 grams", second)):
        for path, content in files.items():
            (root / path).parent.mkdir(exist_ok=True)
            (root / path).write_text(content)
        corpus.git(root, "add", ".")
        corpus.git(root, "-c", "gc.auto=0", "commit", "-qm", message)
    corpus.git(root, "gc", "-q")


@contextmanager
def project(size: str) -> Iterator[Path]:
    """It is edited where it is cached, so a second benchmark waits for the first."""
    name = f"wide-{size}"
    corpus.CACHE.mkdir(parents=True, exist_ok=True)
    with (corpus.CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with corpus.building(name) as folder:
            if folder:
                _build(folder, DJANGOS[size])
        root = corpus.CACHE / name
        corpus.git(root, "reset", "-q", "--hard")
        corpus.git(root, "clean", "-qfd")
        yield root
