"""For testing tools, plugins and hosts without a real model. Nothing else imports it."""

from .contract import check_tool
from .scripted import ScriptedModel, Step, call

__all__ = ["ScriptedModel", "Step", "call", "check_tool"]
