"""Adding to JSON and YAML as people write them gives the right value, and removes nothing."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tar_init import gates, jsonc
from tar_init.repository import Repository

WORDS = st.sampled_from(["a", "hooks", "", "//", "/*", '"', "\\", "é", ",]", "}"])
VALUES = st.recursive(
    st.booleans() | st.integers(-9, 9) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)
GAPS = ["", " ", "\n", "\r\n\t", "\n    ", ' // ", ]\n', "/* } // */", "/*\n*/"]


def typed(value, random):
    """The value with comments, odd spacing and trailing commas."""
    if isinstance(value, dict):
        marks, items = "{}", [f"{typed(k, random)}:{typed(v, random)}" for k, v in value.items()]
    elif isinstance(value, list):
        marks, items = "[]", [typed(item, random) for item in value]
    else:
        return random.choice(GAPS) + json.dumps(value, ensure_ascii=False) + random.choice(GAPS)
    comma = random.choice(["", ","]) * bool(items)
    return marks[0] + ",".join(items) + comma + random.choice(GAPS) + marks[1]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(WORDS, VALUES, max_size=2), st.lists(VALUES, max_size=2), st.randoms())
def test_json_is_only_added_to(others, items, random):
    value = others | {"top": {"list": items}}
    old = random.choice(GAPS) + typed(value, random) + random.choice(GAPS)
    assert jsonc.loads(old) == value
    new = jsonc.append(old, ("top", "list"), {"x": [1]})
    new = jsonc.set_default(jsonc.set_default(new, ("new", "key"), 1), ("new", "key"), 2)
    assert jsonc.loads(new) == others | {"top": {"list": [*items, {"x": [1]}]}, "new": {"key": 1}}
    rest = iter(new)
    assert all(character in rest for character in old)


@pytest.mark.parametrize("indent", [2, 4, "\t", None])
def test_json_keeps_its_style(indent):
    new = jsonc.append(json.dumps({"a": [1]}, indent=indent), ("b", "c"), {"d": 2})
    assert new == json.dumps({"a": [1], "b": {"c": [{"d": 2}]}}, indent=indent)


@pytest.mark.parametrize("text", ["[]", "{,}", "{} /*", '{"a": 1}', '{"a": null}', "{'a': 1}", "{"])
def test_other_json_is_refused(text):
    with pytest.raises(ValueError):
        jsonc.append(text, ("a", "b"), 1)


@pytest.mark.parametrize(
    "old",
    [
        "repos: []",
        "repos: []  # None yet\nci: {}\n",
        "repos:\n- repo: meta",
        "---\r\nrepos:\r\n    - repo: meta\r\n      # - id: off\r\nfail_fast: true\r\n",
        "\ufeffrepos:\n  - repo: local\n    entry: |\n      a\n      # b\n\n# End\n",
        "repos:\n  - {repo: meta, name: é😀}\n...\n",
    ],
)
def test_pre_commits_configuration_gains_one_entry(old, tmp_path):
    (tmp_path / ".pre-commit-config.yaml").touch()
    edit = gates.commit_gate(Repository(tmp_path, tmp_path, tmp_path, tmp_path))
    found = yaml.safe_load(new := edit.changed(old))
    assert found["repos"].pop()["hooks"][0]["id"] == "tarloop"
    assert found == yaml.safe_load(old) and edit.changed(new) == new
    rest = iter(new)
    assert all(character in rest for character in old.replace(" []", ""))
