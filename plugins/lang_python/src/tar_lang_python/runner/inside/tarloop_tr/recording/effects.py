"""Observes the files that are read and the programs that are started, through audit events."""

from __future__ import annotations

import sys

from .. import facts
from .system import HERE, OWN_FLAG, STANDARD, Real, as_text, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, Dict

    from .recorder import Recorder

    Handlers = Dict[str, Callable[..., None]]
    """By event. Each takes the frame that raised it, and then the event's arguments."""

# These read sources and settings, and list folders, to import, collect, measure or quote.
_LOADING = frozenset(("get_code", "exec_module", "find_spec", "getframeinfo"))
_MACHINERY = (
    *("/_pytest/", "/coverage/", "/unittest/loader.py", "/traceback.py", "warnings.py"),
    *("/importlib/metadata", "/importlib_metadata/", "/pkg_resources/", "/tarloop_tr/"),
)
# These start programs only to ask about the machine.
_ASKING = tuple(STANDARD + name for name in ("platform.py", "ctypes/util.py", "uuid.py"))


class Effects:
    """Owns the process's audit hook, which no tracer or debugger sees."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.handlers: Handlers = {
            "open": self._open,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "sqlite3.connect": self._connect,
            "import": lambda frame, module, file, *_: self._load_compiled(frame, file),
            "ctypes.dlopen": self._load_compiled,
            "subprocess.Popen": self._start,
            "os.exec": lambda frame, file, words, env: self._start(frame, file, words, None, env),
            "os.system": lambda frame, command: self._start(frame, "sh", [command], None, None),
        }
        self.handlers["os.posix_spawn"] = self.handlers["os.exec"]

    def start(self) -> None:
        handlers, frame, recorder = self.handlers, Real.frame, self._recorder

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                try:
                    handlers[event](frame().f_back, *arguments)
                except (RecursionError, TypeError, ValueError, AttributeError):
                    recorder.note(facts.PARTIAL)  # The call itself decides what is an error.

        sys.addaudithook(hook)

    def _open(self, frame: FrameType, file: object, mode: object, flags: int) -> None:
        if not flags & Real.NOT_READING and flags & OWN_FLAG != OWN_FLAG:
            self._read(frame, file)

    def _connect(self, frame: FrameType, database: object) -> None:
        name = as_text(database)
        if name.startswith("file:"):
            name = "" if "mode=memory" in name else name[len("file:") :].partition("?")[0]
        if name != ":memory:":
            self._read(frame, name)

    def _read(self, frame: FrameType, file: object) -> None:
        name = as_text(file)
        path = name and not name.endswith(".pyc") and self._recorder.places.own(name)
        if path and not (path.endswith((".py", "pyproject.toml")) and self._is_machinery(frame)):
            self._recorder.note(facts.READ + path, frame)
            root = self._recorder.places.root
            if name.startswith(root) and "/." not in name[len(root) - 1 :] and "//" not in name:
                self._recorder.note(facts.READ + name[len(root) :], frame)  # It may be a link.

    def _list(self, frame: FrameType, folder: object) -> None:
        name = "." if folder is None else as_text(folder)
        if name and (path := self._recorder.places.own(name)) and not self._is_machinery(frame):
            self._recorder.note(f"{facts.READ}{path}/", frame)

    def _is_machinery(self, frame: FrameType | None) -> bool:
        """Whether the nearest caller with a purpose of its own is Python's or the runner's."""
        if frame is None:  # Python itself opens the script.
            return True
        while frame:
            code = frame.f_code
            file = code.co_filename
            if self._recorder.source(file):
                return False
            if code.co_name in _LOADING or any(part in file for part in _MACHINERY):
                return True
            if "-packages/" in file and "/py/_" not in file:
                return False
            frame = frame.f_back
        return False

    def _load_compiled(self, frame: FrameType, file: object) -> None:
        """Which tests call into it cannot be seen, so it counts for all."""
        name = as_text(file)
        if "/" in name and (path := self._recorder.places.own(name)):
            self._recorder.note(facts.PARTIAL, frame)
            if self._recorder.is_for_all:
                self._recorder.note_for(facts.SHARED, facts.PARTIAL)
            folder, slash, base = path.rpartition("/")
            self._recorder.note(f"{facts.TWIN}{folder}{slash}{base.partition('.')[0]}.py")

    def _start(self, frame: FrameType, file: object, given: Any, cwd: object, env: Any) -> None:
        if _only_asks(frame):
            return
        variables = {
            as_text(k): as_text(v) for k, v in (Real.environ if env is None else env).items()
        }
        words = [as_text(word) for word in ([given] if as_text(given) else given)]
        program = _find(as_text(file), as_text(cwd), variables.get("PATH", ""))
        if not _is_python(program) and (start := read(program, 300)).startswith(b"#!"):
            self._read(frame, program)
            first = as_text(start[2:].partition(b"\n")[0]).split()
            if b"'''exec'" in start:  # How pip and uv start a Python whose path is long.
                first = ["python"]
            words = [*first[first[0].endswith("/env") :], *words]
        else:
            words = [program, *words[1:]] if _is_python(program) else ["", *words]
        is_python = _is_python(words[0])
        if not is_python:
            words = " ".join(words).replace('"', " ").replace("'", " ").split()
        pythons = [at for at, word in enumerate(words) if _is_python(word)]
        is_recorded = self._passes_us_on(variables) and not (
            any(_is_isolated(words[at + 1 :]) for at in pythons)
            or (not is_python and any(w == "-i" or w.startswith("PYTHONPATH=") for w in words))
        )
        if not (is_python and is_recorded):
            self._recorder.note(facts.PARTIAL, frame)
        if pythons and not is_recorded:
            self._recorder.note(facts.BLIND)

    def _passes_us_on(self, variables: dict[str, str]) -> bool:
        for folder in variables.get("PYTHONPATH", "").split(":"):
            if Real.access(f"{folder or '.'}/sitecustomize.py", 0):
                is_ours = folder.rstrip("/") == HERE
                return is_ours and variables.get(facts.VARIABLE) == self._recorder.folder
        return False


def _only_asks(frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_filename.endswith(("/subprocess.py", "/os.py")):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_filename in _ASKING


def _find(program: str, cwd: str, path: str) -> str:
    if "/" in program:
        return program if program.startswith("/") else f"{cwd or '.'}/{program}"
    files = (f"{folder}/{program}" for folder in path.split(":"))
    return next((file for file in files if Real.access(file, 1)), program)


def _is_python(program: str) -> bool:
    return program.rpartition("/")[2].rstrip("0123456789.t") in ("python", "pypy")


def _is_isolated(arguments: list[str]) -> bool:
    """Whether Python's options keep it from loading our `sitecustomize`."""
    for before, word in zip(["", *arguments], arguments):
        if before in ("-W", "-X") or word.startswith("--"):
            continue
        if not word.startswith("-"):
            break
        for letter in word[1:]:
            if letter in "ISEcm":
                return letter in "ISE"
            if letter in "WX":
                break
    return False
