"""A piece of a change, and the variants of the code by which it is tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_MOST_QUOTED = 70
_CONTEXT = 25
Anchors = tuple[int, ...]
"""Lines of a file, the best first. The first that can be seen to run tells if a place ran."""


class Splice(NamedTuple):
    """Other bytes for a span of a final file."""

    path: str
    start: int
    end: int
    data: bytes | None
    """None removes the file."""


@dataclass(frozen=True)
class Variant:
    """The final files with something undone or broken. Equal variants have the same splices."""

    splices: tuple[Splice, ...]
    line: int = field(compare=False)
    description: str = field(compare=False)
    """What could be different at that line, such as "`a + b` could be `a - b`"."""
    anchors: Sequence[Anchors] = field(default=(), compare=False)
    """The places that a test must run to notice it. By default, any of its piece's."""

    def applied(self, final: Mapping[str, bytes]) -> dict[str, bytes | None]:
        """Return the content of each file that differs, given that of the final files."""
        contents: dict[str, bytes | None] = {}
        for path in dict.fromkeys(splice.path for splice in self.splices):
            own = [splice for splice in self.splices if splice.path == path]
            whole, parts, position = final.get(path, b""), list[bytes](), 0
            for splice in sorted(own, key=lambda one: (one.start, one.start < one.end, -one.end)):
                if splice.start >= position:  # Otherwise it lies within an earlier one.
                    parts += (whole[position : splice.start], splice.data or b"")
                    position = splice.end
            is_removed = any(splice.data is None for splice in own)
            contents[path] = None if is_removed else b"".join((*parts, whole[position:]))
        return contents


@dataclass(eq=False)
class Piece:
    """Neighbouring edits that need the same evidence."""

    path: str
    form: Literal["parsed", "unparsed", "data"]
    """Source with a syntax tree, source that is compared as text, or no source."""
    lines: dict[int, Anchors]
    """Its lines in the final file. A deletion has the line that stands where it was."""
    undo: Variant | None = None
    """None if it only has to run, as a rename or a line of logging does."""
    is_new: bool = False
    """Whether it is a new definition. Undoing that says little: tests miss its very name."""
    is_deletion: bool = False
    parts: list[Variant] = field(default_factory=list)
    """Each undoes one part of it. Tests must notice these even if they notice `undo`."""
    mutants: list[Variant] = field(default_factory=list)
    """The most telling first."""

    @property
    def line(self) -> int:
        """Its first line."""
        return min(self.lines, default=1)


def quoted(code: bytes) -> str:
    """Return code on one line, shortened and in backticks."""
    text = " ".join(code.decode(errors="replace").split())
    return f"`{text[:_MOST_QUOTED]}{'...' * (len(text) > _MOST_QUOTED)}`"


def difference(now: bytes, other: bytes) -> str:
    """Return what follows "the tests also pass" for a variant that has `other` for `now`."""
    if not other.strip():
        return f"without {quoted(now)}"
    if not now.strip():
        return f"with the removed {quoted(other)} back"
    texts = [b" ".join(one.split()).decode(errors="replace") for one in (now, other)]
    pairs = enumerate(zip(*texts, strict=False))
    same = next((at for at, (a, b) in pairs if a != b), min(map(len, texts))) - _CONTEXT
    if max(map(len, texts)) > _MOST_QUOTED and same > 0:
        texts = [f"...{text[same:]}" for text in texts]  # Keep the part that differs.
    return f"with {quoted(texts[1].encode())} in place of {quoted(texts[0].encode())}"
