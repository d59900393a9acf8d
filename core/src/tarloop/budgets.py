"""The budgets of tokens and money."""

from .settings import Settings
from .values import Usage


def budget_problem(settings: Settings, total: Usage, last: Usage | None, model: str) -> str | None:
    """Why no further request may be made, or None if one may.

    Args:
        total: What the run has used.
        last: What `model`'s last request used. A resumed run's total may come from another model.
    """
    if settings.max_tokens:
        if last and not (last.input_tokens or last.output_tokens):
            return f"The token budget cannot be kept: {model} reports no usage."
        if total.input_tokens + total.output_tokens >= settings.max_tokens:
            return f"The token budget of {settings.max_tokens:,} is used up."
    if settings.max_cost:
        if last and last.cost is None:
            return f"The money budget cannot be kept: the price of {model} is unknown."
        if (total.cost or 0) >= settings.max_cost:
            return f"The money budget of ${settings.max_cost:g} is used up."
    return None
