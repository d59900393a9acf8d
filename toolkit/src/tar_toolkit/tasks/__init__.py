"""The `tasks` capability: what `tarloop eval` and `tarloop mine` ask of a language pack."""

from .base import PackageInstaller, TaskSupport, manifest_table, read_manifest, vacate

__all__ = ["PackageInstaller", "TaskSupport", "manifest_table", "read_manifest", "vacate"]
