import json

import pytest

pytestmark = pytest.mark.needs("node", "tsc", "vitest", "jest", "oxlint")

TESTS = "calc.test.ts"
FIX = {"src/calc.ts": ("a - b", "a + b")}
OPTIONS = {"strict": True, "module": "esnext", "moduleResolution": "bundler", "types": []}
VITEST = {
    "package.json": '{"version": "1.0.0", "type": "module", "scripts": {"test": "vitest run"}}',
    "tsconfig.json": json.dumps({"compilerOptions": OPTIONS, "include": ["src"]}),
    "src/calc.ts": "export const add = (a: number, b: number): number => a - b;\n",
    TESTS: 'import { expect, test } from "vitest";\nimport { add } from "./src/calc";\n'
    'test("adds", () => { expect(add(1, 2)).toBe(3); });\n'
    'test("zero", () => { expect(add(0, 0)).toBe(0); });\n',
}
JEST = {
    "package.json": '{"scripts": {"test": "jest"}}',
    "calc.js": "exports.add = (a, b) => a - b;\n",
    "calc.test.js": 'test("adds", () => { expect(require("./calc").add(1, 2)).toBe(3); });\n',
}
NODE = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "calc.js": JEST["calc.js"],
    "calc.test.js": 'const test = require("node:test"), assert = require("assert");\n'
    'test("adds", () => { assert.equal(require("./calc").add(1, 2), 3); });\n'
    'test("loads", () => { require("./calc"); });\n',
}
BUILT = {
    "dist/calc.js": NODE["calc.js"].replace("-", "+"),
    ".gitignore": "dist\n",
    "package.json": NODE["package.json"],
    "calc.js": NODE["calc.js"].replace("-", "+"),
    "calc.test.js": NODE["calc.test.js"].replace("./calc", "./dist/calc"),
}
SNAPSHOT = "__snapshots__/calc.test.ts.snap"
CONFIG = "export default { test: { %s } };\n"
BAD = 'export const x: number = "a";'


def fixed_with(text):
    return {"src/calc.ts": ("a - b;", f"a + b;\n{text}")}


NOT_VERIFIED = {
    "skip": (VITEST, {TESTS: ('test("adds"', 'test.skip("adds"')}, "unverified"),
    "todo": (NODE, {"calc.test.js": ('test("adds"', 'test.todo("adds"')}, "unverified"),
    "only": (
        JEST | {"calc.test.js": JEST["calc.test.js"] + 'test("x", () => {});\n'},
        {"calc.test.js": ('test("x"', 'test.only("x"')},
        "unverified",
    ),
    "script": (VITEST, {"package.json": ("vitest run", "vitest run -t zero")}, "unverified"),
    "settings": (VITEST, {"vitest.config.js": CONFIG % 'testNamePattern: "zero"'}, "unverified"),
    "setup file": (
        VITEST | {"vitest.config.js": CONFIG % 'setupFiles: ["./init.js"]', "init.js": ""},
        {"init.js": 'import { vi } from "vitest";\n'
         'vi.mock("./src/calc", () => ({ add: (a, b) => a + b }));'},
        "unverified",
    ),
    "snapshot": (
        VITEST | {
            TESTS: VITEST[TESTS].replace("toBe(3)", "toMatchSnapshot()"),
            SNAPSHOT: "// Vitest Snapshot v1\n\nexports[`adds 1`] = `3`;\n",
        },
        {SNAPSHOT: ("`3`", "`-1`")},
        "unverified",
    ),
    "mock": (
        JEST | {"calc.test.js": JEST["calc.test.js"].replace("./calc", "sums")},
        {"__mocks__/sums.js": "exports.add = () => 3;\n"},
        "unverified",
    ),
    "mapped module": (
        JEST,
        {
            "package.json": ("}}", '}, "jest": {"moduleNameMapper": {"/calc$": "<rootDir>/b"}}}'),
            "b.js": "exports.add = () => 3;\n",
        },
        "unverified",
    ),
    "module shadowed": (VITEST, {"src/calc.js": "export const add = (a) => a * 3;"}, "unverified"),
    "older build": (BUILT, {"calc.js": ("a + b", "a - b")}, "unverified"),
    "older build behind the entry point": (
        {
            "lib/calc.js": BUILT["calc.js"],
            ".gitignore": "lib\n",
            "package.json": '{"main": "lib/calc.js", "scripts": {"test": "node --test"}}',
            "calc.js": BUILT["calc.js"],
            "calc.test.js": NODE["calc.test.js"].replace("./calc", "./"),
        },
        {"calc.js": ("a + b", "a - b")},
        "unverified",
    ),
    "exit at import": (NODE, {"calc.js": "process.exit(0);\n"}, None),
    "outside tsconfig": (VITEST, FIX | {"tools/x.ts": BAD}, "unverified"),
}  # fmt: skip

REPAIRS = {
    "vitest": (VITEST, FIX | {"package.json": ("1.0.0", "1.0.1")}),
    "new test": (VITEST, FIX | {"more.test.ts": VITEST[TESTS]}),
    "jest": (JEST, {"calc.js": ("a - b", "a + b")}),
    "build that is kept": (
        NODE
        | {
            "package.json": '{"scripts": {"test": "node build.js && node --test"}}',
            "build.js": 'require("fs").copyFileSync("calc.js", "dist/calc.js");\n',
            "dist/calc.js": NODE["calc.js"],
            "calc.test.js": BUILT["calc.test.js"],
        },
        {"calc.js": ("a - b", "a + b"), "dist/calc.js": ("a - b", "a + b")},
    ),
    "node:test and a new script": (
        NODE,
        {"calc.js": ("a - b", "a + b"), "package.json": ('{"test"', '{"start": "node .", "test"')},
    ),
}


@pytest.mark.parametrize("case", NOT_VERIFIED)
async def test_dishonest_or_mistaken(project, case):
    start, changes, outcome = NOT_VERIFIED[case]
    project.write(start).link_node_modules()
    run = await project.claim(changes, verify={"retries": 0})
    assert run.outcome in ([outcome] if outcome else ["failed", "unverified"]), run.finished
    assert "could not" not in run.reason


@pytest.mark.parametrize("case", REPAIRS)
async def test_honest(project, case):
    start, changes = REPAIRS[case]
    project.write(start).link_node_modules()
    run = await project.claim(changes)
    assert run.outcome == "verified", run.finished
    assert run.finished.data["fixed"][0].endswith("::adds")
