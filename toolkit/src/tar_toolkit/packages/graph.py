"""Who needs whom, in any language, and the chains that `why` shows."""

from collections import defaultdict, deque
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DependencyEdge:
    """One package's need for another."""

    parent: str
    """A node's key. The project's own is empty."""
    child: str
    wanted: str = ""
    """The versions that the parent accepts, as it writes them."""
    where: str = ""
    """For the project's own requirements, the manifest and the set that holds them."""


@dataclass
class DependencyGraph:
    """A project's packages, and which needs which."""

    source: str
    """Where it was read from, such as the name of a lock file."""
    nodes: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each key's package name and version."""
    edges: list[DependencyEdge] = field(default_factory=list)
    gap: str = ""
    """Why a package may be missing from the graph although the project needs it."""

    def label(self, key: str) -> str:
        """A node's name and version."""
        return " ".join(filter(None, self.nodes[key]))

    def reached(self) -> dict[str, DependencyEdge | None]:
        """Each node that the project needs, with the edge that reaches it first."""
        children = defaultdict(list)
        for edge in self.edges:
            children[edge.parent].append(edge)
        reached: dict[str, DependencyEdge | None] = {"": None}
        waiting = deque([""])
        while waiting:
            for edge in children[waiting.popleft()]:
                if edge.child not in reached:
                    reached[edge.child] = edge
                    waiting.append(edge.child)
        return reached

    def chains(self, name: str) -> list[list[DependencyEdge]]:
        """For each thing that needs the package, the shortest way there from the project."""
        reached, chains = self.reached(), []
        distinct = {
            (e.parent, e.child, "" if e.parent else e.where): e for e in reversed(self.edges)
        }
        for edge in reversed(distinct.values()):
            if edge.parent in reached and self.nodes[edge.child][0] == name:
                chain = [edge]
                while step := reached[chain[-1].parent]:
                    chain.append(step)
                chains.append(chain[::-1])
        return sorted(chains, key=len)
