"""Lets the tools decide a run's outcome. `policy` has the hooks."""
