"""Private layers over the workspace. Project code writes to one, and never to the user's files."""

from .base import Layer, LayerChanges
from .choosing import Layers, ViewFiles

__all__ = ["Layer", "LayerChanges", "Layers", "ViewFiles"]
