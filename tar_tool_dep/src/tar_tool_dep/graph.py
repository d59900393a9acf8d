"""Who needs whom, in any language, and the chains that `why` shows."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from tar_toolkit.wording import count, some

from .report import Report


@dataclass(frozen=True)
class Edge:
    parent: str
    """A node's key. The project's own is empty."""
    child: str
    wanted: str = ""
    where: str = ""
    """For the project's own requirements, the manifest and the set that holds them."""


@dataclass
class Graph:
    source: str
    nodes: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each key's package name and version."""
    edges: list[Edge] = field(default_factory=list)
    gap: str = ""
    """Why a package may be missing from the graph although the project needs it."""

    def label(self, key: str) -> str:
        return " ".join(filter(None, self.nodes[key]))

    def reached(self) -> dict[str, Edge | None]:
        """Each node that the project needs, with the edge that reaches it first."""
        children = defaultdict(list)
        for edge in self.edges:
            children[edge.parent].append(edge)
        reached: dict[str, Edge | None] = {"": None}
        waiting = deque([""])
        while waiting:
            for edge in children[waiting.popleft()]:
                if edge.child not in reached:
                    reached[edge.child] = edge
                    waiting.append(edge.child)
        return reached

    def chains(self, name: str) -> list[list[Edge]]:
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


def explain(graphs: list[Graph], names: list[str]) -> Report:
    """Each package's chains, from the first of the graphs that has any."""
    report = Report("ok", "", data={"chains": {}})
    verdicts = []
    for name in names:
        graph, chains = next(
            ((graph, chains) for graph in graphs for chains in [graph.chains(name)] if chains),
            (graphs[0], []),
        )
        report.data["chains"][name] = [[_step(graph, edge) for edge in chain] for chain in chains]
        report.lines += [_line(graph, chain) for chain in chains]
        if chains:
            labels = some(dict.fromkeys(graph.label(chain[-1].child) for chain in chains))
            verdicts.append(f"{count(len(chains), 'chain')} to {labels}, in {graph.source}.")
        elif all(graph.gap for graph in graphs):
            verdicts.append(f"No chain to {name} was found, but {graph.gap}.")
            report.status = "unknown"
        else:
            verdicts.append(_unneeded(graphs, name))
    report.verdict = "\n".join(verdicts)
    return report


def _unneeded(graphs: list[Graph], name: str) -> str:
    for graph in graphs:
        if keys := [key for key, node in graph.nodes.items() if node[0] == name]:
            others = {graph.label(e.parent): 0 for e in graph.edges if e.child in keys and e.parent}
            only = f" Only {some(others)} does." if others else ""
            label = graph.label(keys[0])
            return f"{label} is in {graph.source}, but the project does not need it.{only}"
    import difflib

    known = {node[0] for graph in graphs for node in graph.nodes.values()}
    close = difflib.get_close_matches(name, sorted(known), 3, 0.75)
    close = close or sorted(other for other in known if name in other)[:3]
    searched = " or ".join(graph.source for graph in graphs)
    return f"{name} is not in {searched}." + (f" Did you mean {some(close)}?" if close else "")


def _step(graph: Graph, edge: Edge) -> dict[str, str]:
    name, version = graph.nodes[edge.child]
    return {"package": name, "version": version, "wanted": edge.wanted, "where": edge.where}


def _line(graph: Graph, chain: list[Edge]) -> str:
    steps = [graph.label(e.child) + (f" ({e.wanted})" if e.wanted else "") for e in chain]
    return " -> ".join([chain[0].where, *steps])
