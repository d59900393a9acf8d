"""Small helpers for readers that parse with tree-sitter."""

from tree_sitter import Node


def node_text(node: Node | None) -> str:
    """A node's source text, or nothing for a node that is missing."""
    return (node.text or b"").decode(errors="replace") if node else ""


def field_text(node: Node, field: str) -> str:
    """The source text of the node's child with this field name, or nothing."""
    return node_text(node.child_by_field_name(field))


def named_children(node: Node | None) -> list[Node]:
    """A node's children without punctuation, or none for a node that is missing."""
    return node.named_children if node else []


def line_of(node: Node) -> int:
    """The line on which a node starts, counted from 1."""
    return node.start_point[0] + 1


def one_line(code: str) -> str:
    """Code on one line, with no space inside parentheses, cut at 2,000 characters."""
    code = " ".join(code[:2000].split())
    return code.replace("( ", "(").replace(", )", ")").replace(" )", ")")


def signature_of(data: bytes, node: Node, body: Node | None = None) -> str:
    """A declaration's text up to its body, on one line. `data` is the file that it is in."""
    end = min(body.start_byte if body else node.end_byte, node.start_byte + 2000)
    return one_line(data[node.start_byte : end].decode(errors="replace"))
