"""The `test` script of a package.json, and mocha."""

import json

import pytest

pytestmark = pytest.mark.needs("node", "mocha")

GOOD, BAD = 'it("a", () => {});', 'it("b", () => { throw new Error("no"); });'
LATER = '(go) => process.once("beforeExit", go)'


def set_up(project, test, files, scripts=(), **package):
    scripts = {"test": test, **dict(scripts)}
    project.write({"package.json": json.dumps({"scripts": scripts, **package}), **files})
    project.link_node_modules()


@pytest.mark.parametrize(
    ("test", "scripts"),
    [
        ("mocha -R dot -u bdd --parallel --dry-run 'lib/*.spec.js' 2>&1 | tee log", {}),
        ("(cd lib && mocha a.spec.js) && mocha $(find lib -name 'b*')", {}),
        ("export D=lib && run-s lint test:*", {"lint": "xo", "test:a": "env _mocha -- ${D:-x}"}),
        ("npm run --silent unit -- lib/a*", {"unit": "mocha", "postunit": "mocha lib/b*"}),
        ("jest -w 2 --watchAll false --onlyChanged --reporters default other", {}),
    ],
)
async def test_a_script_is_read_as_npm_and_the_shell_read_it(project, test, scripts):
    set_up(project, test, {"lib/a.spec.js": GOOD, "lib/b.spec.js": BAD}, scripts)
    result = await project.once()
    outcomes = {"lib/a.spec.js::a": "passed", "lib/b.spec.js::b": "failed"}
    assert (project.outcomes(result), result.data["complete"]) == (outcomes, True), result.text


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("node test/old.js", "fail"),
        ("./e2e.sh", "unknown"),
        ("make check", "unknown"),
        ("size-limit", "pass"),
        ("npm audit", "pass"),
    ],
)
async def test_a_step_that_cannot_run(project, step, status):
    set_up(project, "mocha", {"test/a.js": GOOD}, {"posttest": step})
    result = await project.once()
    assert (result.status, result.data["counts"]["passed"]) == (status, 1), result.text
    left_out = [{"kind": "step", "path": ".", "detail": step}] * (status == "pass")
    assert result.data["uncovered"] == left_out


async def test_a_dependency_does_not_stand_in_for_the_scripts_runner(project):
    set_up(project, "ava", {"test/a.js": GOOD}, devDependencies={"mocha": "*"})
    assert (await project.once()).status == "unknown"


async def test_a_mocha_that_is_installed_for_inner_packages(project):
    inner = {"lib/package.json": '{"scripts": {"test": "mocha"}}', "lib/test/a.js": GOOD}
    set_up(project, "", inner, devDependencies={"mocha": "*"})
    assert (await project.once()).status == "pass"


async def test_an_inner_package_with_another_runner_is_not_passed_over(project):
    inner = {"lib/package.json": '{"scripts": {"test": "ava"}}', "lib/test.js": BAD}
    set_up(project, "mocha", {"test/a.js": GOOD, **inner})
    result = await project.once()
    assert (result.status, "ava: not found" in result.text) == ("unknown", True)


async def test_mochas_retries_hooks_and_filter(project):
    tests = """
        let n = 0;
        it("retried", function () { this.retries(1); require("assert")(n++); });
        it("slow", () => {});
        describe("all", () => { before(() => { throw new Error("x"); }); it("a", () => {}); });
        describe("each", () => { beforeEach(() => { throw new Error("y"); }); it("a", () => {}); });
        """
    files = {"test/a.js": tests, "test/deep/b.js": BAD, ".mocharc.yml": "grep: slow\ninvert: true"}
    set_up(project, "mocha", files)
    result = await project.once()
    assert project.outcomes(result) == {
        "test/a.js::retried": "flaky",
        "test/a.js::all": "error",
        "test/a.js::all > a": "not_run",
        "test/a.js::each > a": "error",
    }
    assert result.data["uncovered"] == [
        {"kind": "deselected", "path": ".", "detail": "1"},
        {"kind": "file", "path": "test/deep/b.js", "detail": ""},
    ]


@pytest.mark.parametrize(
    ("test", "source"),
    [
        ("mocha", f'{GOOD} describe("b", async () => {{ await new Promise({LATER}); {BAD} }});'),
        ("mocha --delay", f'setImmediate(() => {{ it.only("a", () => {{}}); {BAD} run(); }});'),
        (
            "node --test --test-only",
            f'const {{ it }} = require("node:test"); it("a", {{only:true}}, () => {{}}); {BAD}',
        ),
    ],
)
async def test_tests_that_the_runner_quietly_leaves_out(project, test, source):
    set_up(project, test, {"test/a.js": source})
    assert (await project.once()).status == "unknown"


async def test_tests_that_import_their_package_by_name_follow_the_build(project):
    files = {
        "build.js": 'require("fs").writeFileSync("main.js", "throw new Error(`new`)");',
        "main.js": "",
        "test/a.js": 'it("a", () => { require("shop"); });',
    }
    set_up(project, "node build.js && mocha", files, name="shop", exports="./main.js")
    assert project.outcomes(await project.once()) == {"test/a.js::a": "failed"}
