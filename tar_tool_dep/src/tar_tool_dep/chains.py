"""The answer to `why`: the chains of requirements that lead to each package."""

from tar_toolkit.packages import DependencyEdge, DependencyGraph, PackageReport
from tar_toolkit.text import count, some


def explain(graphs: list[DependencyGraph], names: list[str]) -> PackageReport:
    """Each package's chains, from the first of the graphs that has any."""
    report = PackageReport("ok", "", data={"chains": {}})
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


def _unneeded(graphs: list[DependencyGraph], name: str) -> str:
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


def _step(graph: DependencyGraph, edge: DependencyEdge) -> dict[str, str]:
    name, version = graph.nodes[edge.child]
    return {"package": name, "version": version, "wanted": edge.wanted, "where": edge.where}


def _line(graph: DependencyGraph, chain: list[DependencyEdge]) -> str:
    steps = [graph.label(e.child) + (f" ({e.wanted})" if e.wanted else "") for e in chain]
    return " -> ".join([chain[0].where, *steps])
