"""The sandbox in which anything that can run project code is run."""

from .backends import Diagnosis, diagnose
from .layers import Layer, LayerChanges
from .process import Finished, Process
from .service import Sandbox
from .settings import SandboxSettings

__all__ = [
    "Diagnosis",
    "Finished",
    "Layer",
    "LayerChanges",
    "Process",
    "Sandbox",
    "SandboxSettings",
    "diagnose",
]
