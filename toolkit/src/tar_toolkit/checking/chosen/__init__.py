"""The checkers that a project has chosen: how they are found, and how they are run."""
