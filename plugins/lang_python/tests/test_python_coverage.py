"""Which lines a project's settings for coverage.py leave out."""

import pytest

from tar_lang_python.conventions import PythonConventions
from tar_toolkit.conventions import Versions

SOURCE = """\
if TYPE_CHECKING:
    import os
@first
@overload
def f(
    a,
):
    return 1
if a:  # pragma: no cover
    b = (
        1)
else:
    raise NotImplementedError(
        "later")
c = 2
"""
BY_DEFAULT = {1, 2, 9, 10, 11}
ALL = set(range(1, 16))
FILES = {"src/shop/a.py": SOURCE, "tools/b.py": SOURCE}


def excluded(settings, path="src/shop/a.py", after=None):
    versions = Versions({**FILES, **settings}, {**FILES, **(after or settings)})
    return PythonConventions(versions).excluded_from_coverage(path, SOURCE)


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        ({}, BY_DEFAULT),
        ({".coveragerc": "[report]\nexclude_lines =\n  @overload\n  (\n"}, {3, 4, 5, 6, 7, 8}),
        ({"setup.cfg": "[coverage:report]\nexclude_also = raise Not"}, BY_DEFAULT | {13, 14}),
        ({"pyproject.toml": "[tool.coverage.report]\nexclude_lines = ['else:']"}, {12, 13, 14}),
        ({"tox.ini": "[coverage:run]\nomit = other.py, */shop/*"}, ALL),
        ({"tox.ini": "[coverage:run]\nomit = a.py", ".coveragerc": ""}, BY_DEFAULT),
        ({"src/.coveragerc": "[report]\nomit = shop/a.py"}, ALL),
        ({".coveragerc": "[run]\nomit = shop/a.py"}, BY_DEFAULT),
        ({"pyproject.toml": "[tool.coverage]\nrun = 3\nreport.omit = 4"}, BY_DEFAULT),
    ],
)
def test_settings(settings, lines):
    assert excluded(settings) == lines


@pytest.mark.parametrize(
    ("setting", "left_out"),
    [
        ("source = shop", {"tools/b.py"}),
        ("source = src/", {"tools/b.py"}),
        ("source_pkgs = shop.a", {"tools/b.py"}),
        ("source = shop, tools", set()),
        ("source = .", set()),
        ("source = shop, ${ELSEWHERE}", set()),
        ("source = installed_under_another_name", set()),
        ("include = src/*", {"tools/b.py"}),
        ("include = */site-packages/shop/*", set()),
    ],
)
def test_only_what_is_clearly_outside_is_left_out(setting, left_out):
    settings = {".coveragerc": f"[run]\n{setting}"}
    assert {path for path in FILES if excluded(settings, path) == ALL} == left_out


def test_the_settings_of_the_start_count():
    assert excluded({}, after={".coveragerc": "[run]\nomit = *"}) == BY_DEFAULT
