"""Properties of what the check reads from text."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tar_toolkit.conventions import Versions
from tar_verify.judging import syntax
from tar_verify.judging.packs import Packs

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)
PIECES = [
    *"{}[]():,\"'`\\\n\t\0#&*!-=é ",
    *("//", "/*", "*/", "<a>", "</a>", "a", "1", "    ", "[tool]", '"scripts"', '"test"', "---"),
    *("def test_a():", "class A:", "try:", "it(", "func TestA(t *testing.T)", "assert "),
]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
values = st.recursive(texts | st.integers(), lambda v: st.lists(v) | st.dictionaries(texts, v))


@quick
@given(texts)
def test_any_text_gives_an_answer(text):
    for path in ("a.json", "tsconfig.json", "a.toml", "a.yml", "a.xml"):
        assert syntax.problem_in(path, text.encode()) != ""
    for pack, conventions in Packs(Versions({}, {})).conventions.items():
        assert all(test.name in text for test in conventions.written_tests(text))
        assert all(one.module for one in conventions.imports(text))
        assert all(conventions.shipped(dict.fromkeys(pack.manifests, text)) or ())
        for path in (*pack.manifests, f"a{pack.suffixes[0]}"):
            assert conventions.with_tests(path, text, text) == text


@quick
@given(values)
def test_comments_are_allowed_only_where_the_readers_allow_them(value):
    text = f'{{/* a */ "a": {json.dumps(value)}, // "b\n}}'.encode()
    assert syntax.problem_in("tsconfig.json", text) is None
    assert syntax.problem_in("tsconfig.json", text[:-1])
    assert syntax.problem_in("a.json", text)
