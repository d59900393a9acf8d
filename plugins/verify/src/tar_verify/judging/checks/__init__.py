"""The parts of `code.py`: the compiler, the project's chosen checkers, and our own advice."""
