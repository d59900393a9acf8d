"""The facts of the language. Every tarloop command imports this module, so keep it light."""

from tar_toolkit.languages import Language

LANGUAGE = Language(
    name="{{ cookiecutter.language }}",
    title={{ cookiecutter.title | tojson }},
    suffixes=(".c", ".h"),
    # Files in folders such as tests/ count as tests without being listed.
    tests=("test_*.c", "*_test.c"),
    # Each capability is optional, and is imported when it is first used.
    checkers="tar_lang_{{ cookiecutter.language }}.commands:CHECKERS",
    runner="tar_lang_{{ cookiecutter.language }}.commands:Tests",
)
