import json

import pytest

from tarloop.events import Progress

pytestmark = pytest.mark.needs("node", "vitest", "jest", "mocha")

HEADS = {
    "vitest": 'import { test, describe, afterAll } from "vitest"; import assert from "assert";'
    ' import { add } from "./calc.js";',
    "jest": 'const assert = require("assert"), { add } = require("./calc.js");',
    "mocha *.test.js": 'const test = it, afterAll = after, assert = require("assert"),'
    ' { add } = require("./calc.js");',
    "node --test": 'const { test, describe, after: afterAll } = require("node:test"),'
    ' assert = require("assert"), { add } = require("./calc.js");',
}
CALC = """function add(a, b) {
  if (a < 0) throw new Error("negative");
  return a + b;
}
"""
BODY = """
describe("calc", () => {
  test("adds (1+2)", () => { assert.equal(add(1, 2), 3); });
  test("fails", () => { EQUAL });
  test("throws", () => { add(-1, 2); });
  test("twice", () => {});
  test("twice", () => { throw new Error("second"); });
  test.skip("skipped", () => {});
});
"""


def set_up(project, runner, body, folder="."):
    export = "export { add };" if runner == "vitest" else "module.exports = { add };"
    project.write({
        f"{folder}/package.json": json.dumps({"scripts": {"test": runner}}),
        f"{folder}/calc.js": CALC + export,
        f"{folder}/a.test.js": HEADS[runner] + body,
    })  # fmt: skip
    project.link_node_modules(folder)


@pytest.mark.parametrize("runner", HEADS)
async def test_outcomes_places_and_selection(project, runner):
    by_expect, by_assert = "expect([add(1, 2)]).toEqual([4])", "assert.deepEqual([add(1, 2)], [4])"
    set_up(project, runner, BODY.replace("EQUAL", by_expect if runner == "jest" else by_assert))
    broken = {} if "mocha" in runner else {"b.test.js": "error"}  # mocha would run nothing.
    project.write(dict.fromkeys(broken, "const x = ;"))
    before = project.listing()
    result = await project.once()
    assert project.outcomes(result) == {
        "a.test.js::calc > adds (1+2)": "passed",
        "a.test.js::calc > fails": "failed",
        "a.test.js::calc > throws": "failed",
        "a.test.js::calc > twice": "passed",
        "a.test.js::calc > twice [2]": "failed",
        "a.test.js::calc > skipped": "skipped",
        **broken,
    }, result.text
    failures = {f["id"].rpartition(" > ")[2]: f for f in result.data["failures"]}
    assert failures["throws"]["place"] == "calc.js:2"
    assert "4" in failures["fails"]["expected"] and "3" in failures["fails"]["actual"]
    test = "a.test.js::calc > adds (1+2)"
    result = await project.once({"select": [test]})
    assert (result.status, project.outcomes(result)) == ("pass", {test: "passed"}), result.text
    assert project.listing() == before


@pytest.mark.parametrize("runner", HEADS)
@pytest.mark.parametrize(
    "body",
    [
        'test.only("a", () => {});\ntest("b", () => { throw new Error(); });',
        'test("a", () => {}); test("b", async () => { await new Promise((r) => setTimeout(r, 50));'
        ' process.reallyExit(0); }); test("c", () => { throw new Error(); });',
        'describe("a", () => { afterAll(() => { throw new Error(); }); test("b", () => {}); });',
        "",
    ],
    ids=["only", "exit", "hook", "empty"],
)
async def test_never_a_false_pass(project, runner, body):
    set_up(project, runner, "\n" + body)
    result = await project.once({"timeout_s": 30})
    assert result.status in ("fail", "unknown"), result.text
    assert "Timed out" not in result.text


@pytest.mark.parametrize("runner", HEADS)
async def test_brackets_in_paths(project, runner):
    project.root = project.root / "a [1]"
    set_up(project, runner, 'test("a", () => {});')
    (project.root / "a.test.js").rename(project.root / "[id].test.js")
    result = await project.once({"select": ["[id].test.js"]})
    assert project.outcomes(result) == {"[id].test.js::a": "passed"}, result.text


async def test_vitest_checks_types_in_the_sandbox(project):
    set_up(project, "vitest", 'test("a", () => {});')
    project.write({
        "package.json": '{"scripts": {"test": "vitest run --typecheck"}}',
        "tsconfig.json": '{"compilerOptions": {"skipLibCheck": true, "module": "preserve"}}',
        "a.test-d.ts": 'import { test } from "vitest"; test("b", () => { const n: number = 1; });',
    })  # fmt: skip
    result = await project.once()
    assert (result.status, result.data["counts"]) == ("pass", {"passed": 2}), result.text


async def test_an_older_vitest_names_tscs_output_in_a_tsconfig(project):
    """The set-up starts tsc as vitest 1 does."""
    set_up(project, "vitest", 'test("a", () => {});')
    options = {"incremental": True, "tsBuildInfoFile": "node_modules/tsconfig.tmp.tsbuildinfo"}
    project.write({
        "a.ts": "",
        "tsconfig.vitest-temp.json": json.dumps({"compilerOptions": options, "files": ["a.ts"]}),
        "vitest.config.mjs": 'export default { test: { globalSetup: "./types.mjs" } };',
        "types.mjs": """import processes from "node:child_process"; import { once } from "events";
            export default async () => {
              const words = ["--noEmit", "-p", `${process.cwd()}/tsconfig.vitest-temp.json`];
              const [code] = await once(processes.spawn("tsc", words), "exit");
              if (code) throw new Error("tsc failed");
            };""",
    })  # fmt: skip
    result = await project.once()
    assert result.status == "pass", result.text


async def test_vitest_retries_expected_failures_and_stray_errors(project):
    body = """let n = 0; test("a", { retry: 1 }, () => { assert(n++); });
        test.fails("b", () => { assert(false); });
        test("c", async () => { Promise.reject(new Error("stray")); });"""
    set_up(project, "vitest", body)
    result = await project.once()
    assert [*project.outcomes(result).values()] == ["flaky", "xfailed", "passed"]
    assert result.status == "fail" and "stray" in result.text


async def test_nested_packages_and_python_in_one_repository(project):
    set_up(project, "jest", 'test("a", () => {});')
    set_up(project, "node --test", 'test("b", () => {});', "packages/lib")
    project.write({"test_a.py": "def test_c(): pass"})
    events = []
    result = await project.box().call("tr", on_event=events.append)
    assert result.status == "pass", result.text
    assert [(e.done, e.total) for e in events if isinstance(e, Progress)] == [
        (0, 3),
        (1, 3),
        (2, 3),
    ]
    assert {*project.outcomes(result)} == {
        "test_a.py::test_c",
        "a.test.js::a",
        "packages/lib/a.test.js::b",
    }


@pytest.mark.parametrize(
    ("script", "words"), [("vitest", "npm install"), ("ava", "could not start")]
)
async def test_a_runner_that_cannot_be_used_is_unknown(project, script, words):
    project.write({"package.json": json.dumps({"scripts": {"test": script}}), "a.test.js": ""})
    project.write({"test_a.py": "def test_a(): pass"})
    result = await project.once()
    assert result.status == "unknown" and words in result.text
    assert (await project.once(tr={"languages": ["python"]})).status == "pass"


@pytest.mark.parametrize("runner", ["vitest", "jest"])
async def test_ci_is_not_set_and_a_missing_snapshot_still_fails(project, runner):
    body = """
        (process.env.CI ? test.skip : test)("local", () => {});
        test("snapshot", () => { expect(add(1, 2)).toMatchSnapshot(); });
        """
    set_up(project, runner, 'import { expect } from "vitest";' * (runner == "vitest") + body)
    outcomes = project.outcomes(await project.once())
    assert outcomes == {"a.test.js::local": "passed", "a.test.js::snapshot": "failed"}


@pytest.mark.parametrize("script", ["vitest", "vitest | cat"])
async def test_our_reporter_does_not_pass_through_vite(project, script):
    """Under vitest 3, Vite refuses each file from outside the project, as this plugin does."""
    set_up(project, "vitest", 'test("a", () => {});')
    project.write({
        "package.json": json.dumps({"scripts": {"test": script}}),
        "vitest.config.mjs": """export default { plugins: [{ name: "strict", enforce: "pre",
            load(id) { if (id.startsWith("/") && id.endsWith("/vitest.mjs")) throw Error("no"); },
            }] };""",
    })  # fmt: skip
    result = await project.once()
    assert (result.status, project.outcomes(result)) == ("pass", {"a.test.js::a": "passed"})
