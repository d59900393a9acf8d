"""What the model is told when it misuses, misreads, over-trusts or avoids its tools."""

import json
import re
from difflib import get_close_matches

from tar_toolkit.languages import is_test_file
from tar_toolkit.text import some
from tarloop import Call, Context, Result, Tool, ToolError, events

from .chain import Chain

_PATIENCE = 2
"""How many earlier tries must have failed a check before the model is shown the way back."""
_CLAIMS = {  # By a word in the description of the tools that could bear the claim out.
    "test": r"\b(all( the| \d+)?|the) tests (now |all |are (now |all )?)*(pass|green|succeed)"
    r"|^tests (now )?pass",
    "compil": r"\b(it|code|everything|project) (now )?(compiles|builds)\b",
    "": r"\b(all checks|everything) (now )?(pass|works)|\bthere are no errors\b",
}
_HEDGE = re.compile(
    r"\b(not|never|if|whether|until|once|when|so|should|would|will|make|ensure|check|see|verify"
    r"|confirm|need|want|must|but|except|other|before)\b|n't|\?"
)


def after_result(
    ctx: Context, chain: Chain, call: Call, tool: Tool | None, result: Result
) -> str | None:
    if result.status == "error":
        return _misuse(ctx, call, tool)
    if result.status == "unknown":
        return f"{call.name} cannot answer that here: this is neither a pass nor a failure."
    if result.status != "fail" or len(chain.stages) == 1 or not (ctx.run and ctx.run.changed):
        return None
    failures = result.data.get("failures")
    listed_failures = failures if isinstance(failures, list) else []
    ages = [one.get("age") for one in listed_failures if isinstance(one, dict)]
    if ages and all(age == "old" for age in ages):
        return None
    # A tool's first "new" is since its last call before this run, so the cause may be older.
    has_failed = any(call.name in earlier.failed for earlier in chain.stages[:-1])
    has_passed = any(call.name in earlier.passed for earlier in chain.stages)
    is_new = has_passed or (has_failed and "new" in ages)
    stage = chain.last_good(call.name)
    paths = chain.paths_since(stage)
    # A test that is written first is meant to fail, and so may a change that is half done.
    failed_states = sum(call.name in later.failed for later in chain.stages[stage + 1 : -1])
    if all(map(is_test_file, paths)) or failed_states < _PATIENCE:
        return None
    listed = some(paths, 5)
    since = f"since {call.name} last passed" if stage else "so far"
    belief = f' Your last thought was: "{_short(chain.thought)}"' if chain.thought else ""
    back = way_back(ctx, chain, call.name)
    this = "This" if is_new else "If this failure is new, it"
    return f"{this} contradicts your work {since}, in {listed}.{belief} {back}".rstrip()


def way_back(ctx: Context, chain: Chain, tool: str | None) -> str:
    if "rewind" not in ctx.toolbox.tools or not (ctx.run and ctx.run.changed):
        return ""
    state = "their last good state" if chain.last_good(tool) else "how they were at the start"
    return f"To try another way, rewind returns the files to {state}."


def _misuse(ctx: Context, call: Call, tool: Tool | None) -> str | None:
    tools = ctx.toolbox.tools
    if tool is not None and not call.problem and _accepts(tool, call):
        return None  # The tool itself has said what is wrong.
    fitting = [name for name, other in tools.items() if call.arguments and _accepts(other, call)]
    if tool is None:
        words = set(re.findall(r"[a-z]{4,}", call.name.lower()))
        described = [n for n, t in tools.items() if any(w in t.description.lower() for w in words)]
        near = get_close_matches(call.name[:80], tools, 1) or fitting or described
        return f"Did you mean {' or '.join(near[:2])}?" if near else None
    known = tool.input_schema.get("properties", {})
    hints = [
        f"Write `{near[0]}`, not `{name}`."
        for name in list(call.arguments)[:10]
        if name not in known and (near := get_close_matches(name[:80], known, 1))
    ]
    if fitting and not hints:
        hints.append(f"These arguments fit {' or '.join(fitting[:2])}.")
    if tool.examples:
        hints.append(f"A valid call of {tool.name}: {json.dumps(tool.examples[0].arguments)}")
    return " ".join(hints) or None


def _accepts(tool: Tool, call: Call) -> bool:
    try:
        tool.validate(call.arguments)
    except ToolError:
        return False
    return True


def misread(ctx: Context, chain: Chain, text: str, check: int | None = None) -> str | None:
    """A notice, if the text claims a success that a check, by default the last, did not give."""
    assert ctx.run
    if (check := chain.last_check if check is None else check) is None:
        return None
    event = ctx.run.events[check]
    assert isinstance(event, events.CallFinished)
    tool = ctx.toolbox.tools.get(event.call.name)
    if event.result.status == "pass" or tool is None:
        return None
    claims = "|".join(form for word, form in _CLAIMS.items() if word in tool.description.lower())
    for sentence in re.split(r"(?<=[.!?])\s+|\n", text[:20_000]):
        if re.search(claims, sentence.lower()) and not _HEDGE.search(sentence.lower()):
            said = _short(event.result.text.partition("\n")[0])
            return (
                f'You wrote "{_short(sentence)}", but the last result of {tool.name} was '
                f'{event.result.status}: "{said}". Read it again.'
            )
    return None


def unchecked(ctx: Context, chain: Chain) -> str | None:
    checkers = [
        name
        for name, tool in ctx.toolbox.tools.items()
        if name in chain.checkers or tool.effects == {"execute"}
    ]
    if not checkers:
        return None
    checkers.sort(key=lambda name: cost.usual_seconds if (cost := chain.costs.get(name)) else 0)
    return (
        f"Your last {chain.unchecked} turns of changes are unchecked. Once the change is whole, "
        f"check it: {priced(chain, checkers)}."
    )


def priced(chain: Chain, tools: list[str]) -> str:
    """The tools, each with what a call of it has cost in this run."""
    return ", ".join(
        f"{name} (about {cost.usual_seconds:.2f} s, {cost.characters // cost.calls:,} characters)"
        if (cost := chain.costs.get(name)) and cost.timed
        else name
        for name in tools
    )


def _short(text: str) -> str:
    text = " ".join(text[:1000].split())
    return text if len(text) <= 160 else f"{text[:157]}..."
