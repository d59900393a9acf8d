import json

import pytest

from tar_lang_node.conventions import NodeConventions
from tar_toolkit.conventions import Versions

# The lines that end with X are left out.
MARKED = {
    "lines": "a();\n/* c8 ignore next 2 */ // X\nb(); // X\nc(); // X\nd();",
    "same line": "a(); /* c8 ignore next */ // X\nb();",
    "range": "a();\n/* v8 ignore start */ // X\nb(); // X\n/* v8 ignore stop */ // X\nc();",
    "open range": "a();\n/* node:coverage disable */ // X\nb(); // X",
    "node": "// istanbul ignore next\nfunction a() { // X\n  b(); // X\n} // X\nc();",
    "if": "/* istanbul ignore if */\nif (a) {\n  b(); // X\n} // X\nc();",
    "else": "/* istanbul ignore else */\nif (a) {\n  b();\n} else { // X\n  c(); // X\n} // X",
    "file": "a(); // X\n/* istanbul ignore file */ // X",
    "string": 'a("/* c8 ignore start */");\nb();',
}


def excluded(settings, path, text="a();"):
    start = {**settings, "src/kept.ts": "", "src/cli/main.ts": ""}
    return NodeConventions(Versions(start, {})).excluded_from_coverage(path, text)


@pytest.mark.parametrize("text", MARKED.values(), ids=MARKED)
def test_comments(text):
    marked = {number for number, line in enumerate(text.split("\n"), 1) if line.endswith("X")}
    assert excluded({}, "src/kept.ts", text) == marked


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", json.dumps({"c8": {"exclude": ["src/cli"]}})),
        ("package.json", json.dumps({"nyc": {"include": "src/*.{js,ts}"}})),
        ("package.json", json.dumps({"jest": {"coveragePathIgnorePatterns": ["/cli/"]}})),
        (".nycrc.yml", "exclude:\n  - src/**\n  - '!src/kept.ts'"),
        (".c8rc.json", '{"exclude": ["**/main.?(c)ts"]}'),
        ("jest.config.js", "module.exports = { collectCoverageFrom: ['src/**', '!**/cli/**'] }"),
        ("vitest.config.ts", "f({ exclude: ['src'], coverage: { exclude: [...x, 'src/cli/*'] } })"),
    ],
)
def test_settings_leave_a_file_out(name, text):
    assert excluded({name: text}, "src/cli/main.ts") == {1}
    assert not excluded({name: text}, "src/kept.ts")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".c8rc", '{"include": ["dist/**"]}'),
        ("vitest.config.ts", "f({ coverage: { include: [...others, 'src/cli/**'] } })"),
        (".nycrc", "{ not: [readable"),
        (".nycrc", json.dumps({"exclude": ["{1..99999}", 3]})),
        ("other/.nycrc", '{"exclude": ["**"]}'),
    ],
)
def test_settings_that_say_nothing_of_a_file(name, text):
    assert not excluded({name: text}, "src/kept.ts")
