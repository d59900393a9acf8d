"""The ways to attempt a task."""

from collections.abc import Iterable

from tarloop import UsageError

CHECKS = ("reference", "empty")
WITHOUT_TOOLS = ("cot", "self-consistency")
WITH_TOOLS = ("tar", "shell")
ABLATION = "tar-without-"
PAPER_TOOLS = ("cc", "tr", "sa", "dr", "dep", "cs")
SHELL_TOOL = "sh"
"""It can do the work of any other tool. So no ablation has it, nor the paper's set of tools."""
ABLATION_BASE = ABLATION + SHELL_TOOL
"""What the other ablations differ from by one tool, where `tar` has the shell."""
SAMPLES = 5


def expand(names: Iterable[str], tools: list[str]) -> list[str]:
    """The strategies that these names stand for, given the tools that `tar` has."""
    plain = (*WITHOUT_TOOLS, *WITH_TOOLS, *CHECKS)
    found = []
    for name in names:
        if name == "ablations":
            found += ["tar", *(ABLATION + tool for tool in PAPER_TOOLS if tool in tools)]
        elif name == "all":
            found += plain
        elif name in plain or name in [ABLATION + tool for tool in tools]:
            found.append(name)
        else:
            raise UsageError(
                f"There is no strategy {name!r}. Choose from {', '.join(plain)}, all, ablations "
                f"and {ABLATION}TOOL, where TOOL is one of {', '.join(tools)}."
            )
    if SHELL_TOOL in tools and "tar" in found and any(n.startswith(ABLATION) for n in found):
        found.insert(found.index("tar") + 1, ABLATION_BASE)
    return list(dict.fromkeys(found))
