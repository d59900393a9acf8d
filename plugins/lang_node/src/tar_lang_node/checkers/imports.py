"""What a source's text tells of its reach. Where unsure, it errs towards checking more."""

import re
from functools import cached_property

from .. import TYPESCRIPT

_GAP = r"(?:\s|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/|//[^\n]*\n)*"
_SPECIFIER = re.compile(rf"""(?:from|import|require){_GAP}(?:\({_GAP})?(?=["'`]([^"'`\n]+)["'`])""")
_MODULE = re.compile(r"""^(?:export[\s{*]|import[\s{*"'](?![\s\w]*=\s*\w+\.))""", re.M)
_COMMENT = re.compile(r"^/\*.*?\*/", re.M | re.S)
_GLOBAL = re.compile(r"""declare\s+(?:global|module\s*["'])|export\s+as\s+namespace|///\s*<ref""")
_IMPLIED = re.compile("jsx-runtime|jsx-dev-runtime|tslib")
# The global types that these need are missed in no particular file.
_FEATURE = re.compile(r"using(?=\s+\w+\s*[=:o])|yield|function\s*\*|async|import\.meta|@jsx\w*")
_QUOTED = re.compile(r"""["'`]([\w$]+)(?=["'`])""")
_PRIVATE = re.compile(r"private (?:(?:static|readonly|get|set|accessor|override) )*([\w$]+)")


class Reach:
    """A source as it was read. Most are never asked about, so each answer is found on demand."""

    def __init__(self, name: str, text: str | None) -> None:
        self._name = name
        self._text = text or ""
        self.is_unread = text is None
        """Binary, vast or secret, so it may import anything."""

    @cached_property
    def specifiers(self) -> set[str]:
        return set(_SPECIFIER.findall(self._text))

    @cached_property
    def is_global(self) -> bool:
        """Whether files that do not import it may depend on it."""
        is_module = self._name.endswith(".json") or _MODULE.search(_COMMENT.sub("", self._text))
        return bool(not is_module or _IMPLIED.search(self._name) or _GLOBAL.search(self._text))

    @cached_property
    def features(self) -> set[str]:
        return set(_FEATURE.findall(self._text))

    @cached_property
    def quoted(self) -> set[str]:
        return set(_QUOTED.findall(self._text))

    @property
    def hides(self) -> bool:
        """Whether its declarations may leave out something that its importers can see."""
        return "@internal" in self._text or not self._name.endswith(TYPESCRIPT)


def private_names(declarations: str) -> set[str]:
    """Declarations drop a private member's type, which `object["name"]` still reaches."""
    return set(_PRIVATE.findall(declarations))
