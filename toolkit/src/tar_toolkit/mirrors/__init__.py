"""Copies of a workspace outside it, for views and for layers where overlayfs cannot be used."""

from .folder import Mirror
from .plan import Plan

__all__ = ["Mirror", "Plan"]
