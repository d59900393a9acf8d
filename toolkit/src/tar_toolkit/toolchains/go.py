"""TEMPORARY."""

from tar_lang_go.toolchain import json_values as json_values
