"""Tool-Augmented Reasoning: the tools, never the model's words, decide what is verified."""

from . import events
from .agent import Agent, NoModel
from .calls import RunningCall, ask_approval, running_call
from .context import Context, ToolboxHandle
from .discovery import Catalog
from .errors import (
    CannotCheck,
    ContextOverflow,
    ModelError,
    TarloopError,
    ToolError,
    UsageError,
    explain,
)
from .grammar import worked_examples
from .hookspecs import API_VERSION, hookimpl
from .interrupts import interruptible
from .logs import log
from .messages import Message, Reply
from .models import Model, Request
from .outcomes import own_verdict
from .review import Review
from .run import Run
from .settings import Section, Settings
from .showing import clip, exit_code, printable, timeless
from .toolbox import Toolbox
from .tools import Example, Rating, Tool, in_thread, tool
from .trace import read_start
from .values import (
    Approval,
    Call,
    Integration,
    Outcome,
    Result,
    Retry,
    Status,
    Usage,
    Verdict,
)

__all__ = [
    "API_VERSION",
    "Agent",
    "Approval",
    "Call",
    "CannotCheck",
    "Catalog",
    "Context",
    "ContextOverflow",
    "Example",
    "Integration",
    "Message",
    "Model",
    "ModelError",
    "NoModel",
    "Outcome",
    "Rating",
    "Reply",
    "Request",
    "Result",
    "Retry",
    "Review",
    "Run",
    "RunningCall",
    "Section",
    "Settings",
    "Status",
    "TarloopError",
    "Tool",
    "ToolError",
    "Toolbox",
    "ToolboxHandle",
    "Usage",
    "UsageError",
    "Verdict",
    "ask_approval",
    "clip",
    "events",
    "exit_code",
    "explain",
    "hookimpl",
    "in_thread",
    "interruptible",
    "log",
    "own_verdict",
    "printable",
    "read_start",
    "running_call",
    "timeless",
    "tool",
    "worked_examples",
]
