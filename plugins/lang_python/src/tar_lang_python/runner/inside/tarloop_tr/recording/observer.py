"""What both observers of code have in common."""

from __future__ import annotations

from .. import facts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from types import CodeType, FrameType

    from .recorder import Recorder

IS_FUNCTION = 1
"""The flag of code that is not the body of a module or class."""


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and all that is defined within it."""
    yield code
    for constant in code.co_consts:
        if type(constant) is type(code):
            yield from nested(constant)


def place(lines: Iterable[int], path: str) -> str:
    """Lines of a source, as facts name them."""
    return f"{','.join(map(str, lines))} {path}"


class Observer:
    """Hears of each body of a file that is run."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._endings: dict[str, list[str]] = {}
        for path in recorder.watched:
            self._endings.setdefault(path.rpartition("/")[2], []).append(path)

    def prepare(self, code: CodeType, path: str) -> bool:
        """Get ready for a source of the workspace, and return whether it can be observed."""
        raise NotImplementedError

    def on_exec(self, caller: FrameType | None, code: CodeType) -> None:
        file = getattr(code, "co_filename", "<")
        if file.startswith("<") or code.co_name != "<module>":
            return
        path = self.recorder.source(file)
        is_visible = bool(path and self.prepare(code, path))
        self.recorder.module_starts(code, caller, is_visible)
        for watched in () if path else self._endings.get(file.rpartition("/")[2], ()):
            *folders, name = watched.split("/")
            package = [folder for folder in folders[-1:] if folder not in ("src", "lib")]
            if file.endswith("/".join(["", *package, name])):
                self.recorder.note(facts.TWIN + watched)
