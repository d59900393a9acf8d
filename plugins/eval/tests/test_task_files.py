"""Task files that are odd, or past a limit."""

import json
import os

import pytest
from capped import capped
from eval_tasks import repair
from hypothesis import given, settings
from hypothesis import strategies as st

from tar_eval.loading import read_tasks
from tarloop import UsageError


def test_what_is_past_a_limit_is_refused_cheaply(workspace):
    def sparse(name, size, start=b"x" * 5000):
        (path := workspace / name).parent.mkdir(exist_ok=True)
        path.write_bytes(start)
        os.truncate(path, size)

    sparse("vast.jsonl", 2 << 30)
    sparse("line.jsonl", 1 << 29)
    sparse("long.toml", 1 << 29)
    sparse("list.json", 1 << 29, b"[" * 5000)
    os.mkfifo(workspace / "pipe.jsonl")
    for number in range(40):
        sparse(f"code/{number}.bin", 30 << 20)
    deep = json.loads('{"a":' * 400 + "1" + "}" * 400)
    texts = {
        "deep.jsonl": '{"a":' * 100_000,
        "deep.toml": "a = " + "[" * 100_000,
        "dots.toml": "a." * 500_000 + "a = 1",
        "tr.jsonl": json.dumps(repair(environment={"tr": deep})),
        "path.jsonl": json.dumps(repair(codebase={"files": {"a/" * 101 + "b": ""}})),
        "folder.jsonl": json.dumps(repair(codebase={"folder": "code"})),
    }
    for name, text in texts.items():
        (workspace / name).write_text(text)
    said = {
        "vast.jsonl": "limit of 1,073,741,824 bytes",
        "line.jsonl": "limit of 16,777,216 characters",
        "long.toml": "limit of 16,777,216 characters",
        "list.json": "limit of 134,217,728 characters",
        "pipe.jsonl": "not a regular file",
        "deep.jsonl": "nested too deeply",
        "deep.toml": "nested too deeply",
        "dots.toml": "nested too deeply",
        "tr.jsonl": "limit of 10 levels",
        "path.jsonl": "limits of 100 levels",
        "folder.jsonl": "limit of 100,000 files and 1,073,741,824 bytes",
    }
    code = """
        import sys
        from tar_eval.bundles import pack
        from tar_eval.loading import find_tasks
        from tarloop import Settings, TarloopError

        for name in sys.argv[1:]:
            try:
                [pack(task, Settings()) for task in find_tasks(name, Settings())]
            except TarloopError as error:
                print(error)
    """
    lines = capped(code, *(workspace / name for name in said)).splitlines()
    for line, words in zip(lines, said.values(), strict=True):
        assert words in line


def test_a_list_or_leading_dots_give_the_same_tasks(workspace):
    (clean := workspace / "clean.jsonl").write_text(json.dumps(repair()))
    text = json.dumps([repair()], indent=1).replace('"calc.py"', '"./calc.py"')
    (listed := workspace / "listed.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert list(read_tasks(listed)) == list(read_tasks(clean))
    listed.write_text(text, "utf-16")
    with pytest.raises(UsageError, match="not text in UTF-8"):
        list(read_tasks(listed))


_KEYS = st.sampled_from(["folder", "git", "commit", "files", "paths", "criteria", "tr", "text"])
_VALUES = st.recursive(
    st.none() | st.floats() | st.sampled_from(["", ".", "~none", "a\0", "\ud800", "x" * 5000]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from([*repair(), "format", "environment", "rubric"]), _VALUES)
def test_any_value_gives_a_task_or_a_message(tmp_path_factory, key, value):
    file = tmp_path_factory.getbasetemp() / "fuzzed.jsonl"
    file.write_text(json.dumps(repair() | {key: value}))
    try:
        assert len(list(read_tasks(file))) == 1
    except UsageError as error:
        assert "fuzzed.jsonl" in str(error)
