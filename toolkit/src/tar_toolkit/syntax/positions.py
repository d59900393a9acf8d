"""Lines and columns of the nodes of a syntax tree."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter


class Positions:
    """Lines and columns of nodes. It counts on from the last one, since a line may be very long."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._byte = self._column = 0

    def of(self, node: tree_sitter.Node) -> tuple[int, int]:
        (row, offset), byte = node.start_point, node.start_byte
        if not byte - offset <= self._byte <= byte:
            self._byte, self._column = byte - offset, 0
        self._column += len(self._source[self._byte : byte].decode("utf-8-sig", "replace"))
        self._byte = byte
        return row + 1, self._column + 1
