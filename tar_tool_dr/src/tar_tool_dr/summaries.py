"""Documentation as short, plain text."""

import re

_ROLE = re.compile(r":[\w:]+:`[~!.]*([^`<]+?)\s*(?:<[^`]*>)?`")
_LINK = re.compile(r"\{@link\w* +([^}|\s]+)[^}]*\}|\[([^\[\]]+)\]\([^()\s]*\)")
_NOT_PROSE = re.compile(r"[\w.]+\(.*\)( *-+>.*)?$|[@#>]|\.\. |```|<|[-=~*]{3}|\[?!\[", re.DOTALL)


def plain(text: str) -> str:
    """Text without the markup of cross-references."""
    text = _ROLE.sub(r"\1", text) if ":`" in text else text
    return _LINK.sub(r"\1\2", text) if "](" in text or "{@" in text else text


def summary(doc: str) -> str:
    """The first sentences of the first paragraph of prose, on one line."""
    prose = "".join(doc.split("```")[::2]) if "```" in doc else doc
    for paragraph in prose.split("\n\n", 4)[:4]:
        text = " ".join(paragraph.partition("\n@")[0].split())
        if text and not _NOT_PROSE.match(text):
            text = plain(text)
            end = text.find(". ", 50)
            text = text[: end + 1] if end > 0 else text
            return text if len(text) <= 240 else text[:240].rpartition(" ")[0] + "…"
    return ""
