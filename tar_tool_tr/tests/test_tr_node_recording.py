import asyncio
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
    code = recording.code_lines["calc.js"] - export
    assert code == marked(CALC, "+", "-")
    assert lines(recording.footprints, "calc.js") & code == marked(CALC, "+")
    assert not any("never.js" in f.lines or "never.js" in f.read for f in recording.footprints)
    a, b = of(recording, "a.test.js"), of(recording, "b.test.js")
    assert lines(a, "calc.js") & {7, 21} == {7} and lines(b, "calc.js") & {7, 21} == {21}
    assert (lines(a, "other.js"), lines(b, "other.js")) == ({1, 2}, {1, 5})
    assert lines(of(recording, "a.test.js", shared=[True]), "other.js") == {1}
    assert (lines(a, "cli.cjs") & {1, 2}, lines(b, "cli.cjs")) == ({1}, set())
    read_by_a, read_by_b = ({path for f in some for path in f.read} for some in (a, b))
    assert read_by_a >= {"data.txt", "missing.txt", "data.json"}
    assert not read_by_b & {"data.txt", "calc.js", "other.js", "a.test.js", "./"}
    assert [any(f.is_partial for f in some) for some in (a, b)] == [False, True]
    assert recording.seconds.keys() == {"a.test.js::a", "b.test.js::b"}


def node_test(body):
    return f"""const {{ test }} = require("node:test"), processes = require("node:child_process");
        test("a", async () => {{ {body} }});"""


async def test_typescript_by_its_source_map(project):
    source = """\
import type { Size } from "./types";
interface Shape {
  size: Size;
}
export function area( // +
  shape: Shape, // +
): number {
  if (shape.size < 0) { // +
    return 0; // -
  }
  return shape.size ** 2; // +
}
export const unused = (size: Size) => size; // -
"""
    project.write({
        "package.json": '{"scripts": {"test": "vitest --pool=threads"}}',
        "area.ts": source,
        "types.ts": "export type Size = number;",
        "a.test.ts": """import { test } from "vitest"; import { area } from "./area";
            test("a", () => { area({ size: 1 }); });""",
        "skipped.test.ts": 'import { test } from "vitest"; test.skip("b", () => {});',
    })  # fmt: skip
    project.link_node_modules()
    recording = await record(project, "area.ts", "types.ts")
    code = marked(source, "+", "-")
    assert (recording.code_lines, recording.unmeasured) == (
        {"area.ts": code, "types.ts": set()},
        {},
    )
    assert lines(recording.footprints, "area.ts") & code == marked(source, "+")


async def test_tests_of_types_leave_the_sources_measured(project):
    options = {"module": "preserve", "skipLibCheck": True, "types": []}
    head = 'import { expectTypeOf, test } from "vitest"; import { size } from "./size";'
    project.write({
        "package.json": '{"scripts": {"test": "vitest --typecheck"}}',
        "tsconfig.json": json.dumps({"compilerOptions": options, "include": ["*.ts"]}),
        "size.ts": "export const size = () => 1;",
        "a.test.ts": head + 'test("a", () => { size(); });',
        "b.test-d.ts": head + 'test("b", () => { expectTypeOf(size).toBeFunction(); });',
    })  # fmt: skip
    project.link_node_modules()
    recording = await record(project, "size.ts")
    assert not recording.unmeasured and lines(recording.footprints, "size.ts") >= {1}
    assert any(footprint.is_partial for footprint in of(recording, "b.test-d.ts"))


async def test_a_projects_own_command_and_a_script_with_its_own_options(project):
    write_project(project, "NODE_OPTIONS=--no-warnings mocha *.test.js", "const test = it;")
    for settings in ({}, {"tr": {"command": "node_modules/.bin/mocha *.test.js"}}):
        recording = await record(project, "calc.js", **settings)
        assert lines(of(recording, "b.test.js"), "calc.js") & {7, 21} == {21}


async def test_a_plain_script_that_exits_while_it_exits(project):
    project.write({
        "package.json": '{"scripts": {"test": "node test.js"}}',
        "calc.js": CALC + "module.exports = { add };",
        "test.js": """const { add } = require("./calc.js");
            process.on("exit", () => { add(1, 2); process.exit(0); });""",
    })  # fmt: skip
    recording = await record(project, "calc.js")
    assert not recording.unmeasured
    assert lines(recording.footprints, "calc.js") & {5, 7} == {7}


@pytest.mark.parametrize(
    "body",
    [
        'processes.execFileSync(process.execPath, ["cli.js"], { env: {} });',
        """const code = "require(`./cli.js`); process.kill(process.pid)";
           processes.spawnSync(process.execPath, ["-e", code]);""",
        """const { Worker } = require("node:worker_threads");
           const thread = new Worker("./cli.js", { argv: ["stay"] });
           await require("node:events").once(thread, "message"); await thread.terminate();""",
        'eval(require("node:fs").readFileSync("cli.js", "utf8"));',
        'require("node:fs").writeFileSync("bundle.js", "1"); require("./bundle.js");',
    ],
    ids=["no variables", "killed", "thread ended", "evaluated", "bundled"],
)
async def test_what_may_have_run_unseen_is_unmeasured(project, body):
    project.write({
        "package.json": '{"scripts": {"test": "node --test"}}',
        "cli.js": """if (process.argv[2] === "stay") {
              require("node:worker_threads").parentPort.postMessage(setInterval(() => {}, 99) + 1);
            }""",
        "a.test.js": node_test(body),
    })  # fmt: skip
    recording = await record(project, "cli.js")
    assert recording.unmeasured.keys() == {"cli.js"}
    assert any(f.is_partial or "cli.js" in f.read for f in of(recording, "a.test.js"))


@pytest.mark.parametrize(
    "script",
    [
        "jest --coverage --coverageProvider=v8 --coverageReporters=text > figures.txt",
        "node --test --experimental-test-coverage > figures.txt",
    ],
    ids=["by an inspector", "by node"],
)
async def test_the_projects_own_figures_stay(project, script):
    """The script fails on purpose, so that the result shows the figures."""
    head = "" if "jest" in script else HEADS["node --test"]
    write_project(project, "", head)
    command = (
        f"PATH=node_modules/.bin:$PATH {script}; grep -iE 'calc.js|all files' figures.txt; exit 1"
    )
    rows = []
    for request in (RunRequest(), RunRequest(Watch(frozenset({"calc.js"})))):
        with request.applied():
            result = await project.once(tr={"command": command})
        rows.append([line.split() for line in result.text.split("\n") if " | " in line])
    assert rows[0] == rows[1] != []
    code = marked(CALC, "+", "-")
    assert lines(request.recording.footprints, "calc.js") & code == marked(CALC, "+")


@pytest.mark.parametrize(
    "script",
    [
        "vitest --no-file-parallelism",
        "jest -i",
        "mocha *.test.js",
        "node --test --test-concurrency=1",
    ],
)
async def test_a_run_ends_at_its_first_failure(project, script):
    head = next(head for name, head in HEADS.items() if name[:4] == script[:4])
    failing = head + 'test("a", () => { throw new Error("wrong"); });'
    project.write({f"{name}.test.js": failing for name in "abcd"})
    project.write({"package.json": json.dumps({"scripts": {"test": f"{script} && eslint ."}})})
    project.link_node_modules()
    with RunRequest(fail_fast=True).applied():
        result = await project.once()
    assert result.status == "fail" and not result.data["complete"], result.text
    assert [failure["message"] for failure in result.data["failures"]] == ["Error: wrong"]


async def test_mocha_does_not_wait_for_what_a_failed_test_left_open(project):
    project.write({
        "package.json": '{"scripts": {"test": "mocha a.test.js"}}',
        "a.test.js": 'it("a", () => { setInterval(() => {}, 99); throw new Error("wrong"); });',
    })  # fmt: skip
    project.link_node_modules()
    result = await project.once({"timeout_s": 60})
    assert result.status == "fail" and not result.data["projects"][0]["timed_out"], result.text


async def test_short_runs_pass_by_the_gates_and_share_no_code(project):
    gate = {"collectCoverage": True, "coverageThreshold": {"global": {"functions": 100}}}
    source = "exports.size = () => 1; exports.unused = () => 0;"
    project.write({
        "package.json": json.dumps({"scripts": {"test": "eslint . && jest"}, "jest": gate}),
        "size.js": source,
        "a.test.js": 'test("a", () => expect(require("./size.js").size() % 2).toBe(1));',
    })  # fmt: skip
    project.link_node_modules()

    async def status(size):
        files = {"size.js": source.replace("1", size).encode()}
        with RunRequest(files=files, is_aside=True).applied():
            return (await project.once()).status

    assert await asyncio.gather(*map(status, "234")) == ["fail", "pass", "fail"]
    assert (await project.once({"select": ["a.test.js"]})).status == "pass"


async def test_an_incremental_build_takes_in_a_replaced_file(project):
    options = {"outDir": "dist", "module": "nodenext", "types": []}
    project.write({
        "package.json": '{"scripts": {"test": "tsc -b && node --test"}}',
        "tsconfig.json": json.dumps({"compilerOptions": options, "files": ["size.ts"]}),
        "size.ts": "export const size: number = 1;",
        "a.test.js": node_test('if (require("./dist/size.js").size > 1) throw new Error("other");'),
    })  # fmt: skip
    project.link_node_modules()
    build = await asyncio.create_subprocess_exec("node_modules/.bin/tsc", "-b", cwd=project.root)
    assert await build.wait() == 0
    with RunRequest(files={"size.ts": b"export const size: number = 2;"}).applied():
        result = await project.once()
    assert [failure["message"] for failure in result.data["failures"]] == ["Error: other"]
