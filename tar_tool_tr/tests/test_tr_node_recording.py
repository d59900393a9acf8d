import json

import pytest

from tar_toolkit.runners import RunRequest, Watch

pytestmark = pytest.mark.needs("node", "vitest", "jest", "mocha")

# A line that ends with + must have run, one with - must not, and the others hold no code.
CALC = """\
const LIMIT = 10; // +
// "é😀" is no code.
function add(a, b) { // +
  if (a > LIMIT) { // +
    throw new Error("big"); // -
  } else {
    a += 0; // +
  }
  return b < 0 // +
    ? NaN // -
    : a + b; // +
}
const unused = (a) => a; // -
class Box { // +
  static size = 1; // +
  open() { // -
    return 1; // -
  }
}
function double(a) { // +
  return 2 * a; // +
}
"""
OTHER = """\
const NAME = "other";
function first() {
  return NAME;
}
function second() {
  return NAME;
}
"""
HEADS = {
    "vitest": 'import { test } from "vitest";',
    "jest -i": "",
    "jest -w 2 --no-cache": "",
    "mocha *.test.js": "const test = it;",
    "node --test": 'const { test } = require("node:test");',
}


def marked(text, *marks):
    return {n for n, line in enumerate(text.split("\n"), 1) if line.endswith(marks)}


def write_project(project, script, head):
    is_module = "import" in head

    def needs(names, module):
        return (
            f'import {names} from "{module}";'
            if is_module
            else f'const {names} = require("{module}");'
        )

    export = "export" if is_module else "module.exports ="
    head += needs("{ add, double }", "./calc.js") + needs("{ first, second }", "./other.js")
    head += needs("fs", "node:fs") + needs("processes", "node:child_process")
    project.write({
        "package.json": json.dumps({"scripts": {"test": script}}),
        "calc.js": CALC + f"{export} {{ add, double, unused, Box }};",
        "other.js": OTHER + f"{export} {{ first, second }};",
        "never.js": "console.log(1);",
        "cli.cjs": "if (process.argv[2]) {\n  console.log(1);\n}",
        "data.txt": "",
        "data.json": "{}",
        "a.test.js": head + needs("data", "./data.json") + """
            test("a", () => {
              add(1, 2), first(data), fs.readFileSync("data.txt"), fs.existsSync("missing.txt");
              processes.execFileSync(process.execPath, ["cli.cjs"]);
            });""",
        "b.test.js": head + 'test("b", () => { double(1), second(), processes.execSync("ls"); });',
    })  # fmt: skip
    project.link_node_modules()


async def record(project, *files, **settings):
    request = RunRequest(Watch(frozenset(files)))
    with request.applied():
        result = await project.once(**settings)
    assert result.status == "pass", result.text
    return request.recording


def of(recording, test, shared=(False, True)):
    return [f for f in recording.footprints if test in f.tests and f.is_shared in shared]


def lines(footprints, path):
    return {line for footprint in footprints for line in footprint.lines.get(path, ())}


@pytest.mark.parametrize("script", HEADS)
async def test_what_each_test_file_runs_and_reads(project, script):
    write_project(project, script, HEADS[script])
    recording = await record(project, "calc.js", "never.js", "cli.cjs")
    assert (recording.languages, recording.unmeasured) == ({"node"}, {})
    export = {CALC.count("\n") + 1}
    assert lines(recording.footprints, "calc.js") - export == marked(CALC, "+")
    assert recording.code_lines["calc.js"] - export == marked(CALC, "+", "-")
    assert not any("never.js" in f.lines or "never.js" in f.read for f in recording.footprints)
    a, b = of(recording, "a.test.js"), of(recording, "b.test.js")
    assert lines(a, "calc.js") & {7, 21} == {7} and lines(b, "calc.js") & {7, 21} == {21}
    assert (lines(a, "other.js"), lines(b, "other.js")) == ({1, 2}, {1, 5})
    assert lines(of(recording, "a.test.js", shared=[True]), "other.js") == {1}
    assert (lines(a, "cli.cjs"), lines(b, "cli.cjs")) == ({1}, set())
    read_by_a, read_by_b = ({path for f in some for path in f.read} for some in (a, b))
    assert read_by_a >= {"data.txt", "missing.txt", "data.json"}
    assert not read_by_b & {"data.txt", "calc.js", "other.js", "a.test.js", "./"}
    assert [any(f.is_partial for f in some) for some in (a, b)] == [False, True]
    assert recording.seconds.keys() == {"a.test.js::a", "b.test.js::b"}
