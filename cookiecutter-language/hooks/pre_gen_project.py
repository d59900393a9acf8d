"""Refuses a name that cannot serve as a pack's, a module's and a distribution's."""

import re
import sys

NAME = "{{ cookiecutter.language | urlencode }}"

if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}(?<!_)", NAME):
    sys.exit(f"The language's name must be lower-case letters, digits and _, like zig: {NAME}")
