"""Reports and scripts past a limit are refused cheaply."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from capped import capped_call

EVENTS = '"$(echo "$TARLOOP_TR_JOB" | head -1)/events.jsonl"'
CASE = '<testcase name="a"/>'
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
REPORTS = {
    "size": ("truncate -s 600M {junit}", "", "larger than 512 MiB"),
    "line": (f"truncate -s 400M {EVENTS}", "", "longer than 8 MiB"),
    "noise": (f"yes '' | head -c 20000000 > {EVENTS}", "", "unreadable"),
    "token": (
        "cp report {junit}; head -c 40000000 /dev/zero | tr '\\0' a >> {junit}",
        "<a b='",
        "16 MiB",
    ),
    "depth": ("cp report {junit}", "<a>" * 500_000 + CASE, "more than 100 deep"),
    "entities": (
        "cp report {junit}",
        f'<!DOCTYPE a [<!ENTITY e0 "x">{LAUGHS}]><a>&e12;</a>',
        "entities",
    ),
}


@pytest.mark.parametrize(("command", "report", "words"), REPORTS.values(), ids=REPORTS)
def test_a_report_past_a_limit(tmp_path, command, report, words):
    (tmp_path / "report").write_text(report)
    (tmp_path / "tarloop.toml").write_text(f"[tr]\ncommand = {json.dumps(command)}\n")
    status, text = capped_call(tmp_path, "tr", "{}")
    assert status in ("fail", "unknown") and words in text, text


@pytest.mark.needs("node")
def test_scripts_that_multiply(tmp_path):
    scripts = {f"s{n}": f"npm run s{n + 1} && npm run s{n + 1}" for n in range(40)}
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"test": "yarn s0", **scripts}}))
    (tmp_path / "a.test.js").touch()
    status, text = capped_call(tmp_path, "tr", "{}")
    assert (status, "more than 1,000 commands" in text) == ("unknown", True), text


def test_too_many_selectors(tmp_path):
    status, text = capped_call(tmp_path, "tr", "{'select': ['a'] * 100_001}")
    assert (status, "at most 100,000" in text) == ("error", True), text


@pytest.mark.needs("unshare")
def test_a_disk_that_fills_up_fails_no_test(project, tmp_path):
    project.write(
        {"test_a.py": "def test_a(tmp_path): (tmp_path / 'a').write_bytes(bytes(9 << 20))"}
    )
    (project.root / ".venv").symlink_to(project.environment)
    script = 'mount -t tmpfs -o size=1m none "$0" && TMPDIR=$0 exec "$1" call tr'
    command = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        script,
        tmp_path,
        Path(sys.executable).with_name("tarloop"),
    ]
    text = subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout
    assert text.startswith("unknown") and "is full" in text, text
