"""The two projects of the wide benchmark, and a model that works on them."""

import fcntl
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import corpus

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
_TURNS: list[tuple[str, dict[str, Any]]] = [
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


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        message: dict[str, Any] = {"role": "assistant", "content": "Status: solved"}
        if (turn := sum(each["role"] == "assistant" for each in messages)) < len(_TURNS):
            function = {"name": _TURNS[turn][0], "arguments": json.dumps(_TURNS[turn][1])}
            call = {"id": f"call_{turn}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def model() -> Iterator[list[str]]:
    """The command's options for a scripted model on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield ["--model=openai-chat:scripted", f"--base-url={url}"]
        server.shutdown()
