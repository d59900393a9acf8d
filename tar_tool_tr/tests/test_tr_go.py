import pytest

pytestmark = pytest.mark.needs("go")

MODULE = {
    "go.mod": "module example.com/shop\n\ngo 1.21\n",
    "shop.go": "package shop\n\nfunc Half(n int) int {\n\treturn 100 / n\n}\n",
}


def go_test(package, body, *imports):
    names = "".join(f'import "{name}"; ' for name in ("testing", *imports))
    return f"package {package}; {names}\n{body}\n"


async def test_outcomes_places_and_selection(project):
    project.write(MODULE | {"shop_test.go": go_test("shop", """func TestOk(t *testing.T) {}
        func TestOkToo(t *testing.T) { t.Skip() }
        func TestTable(t *testing.T) {
            t.Run("a b", func(t *testing.T) { t.Errorf("Half(2) = %d, want 1", Half(2)) })
            t.Run("fine", func(t *testing.T) {})
        }
        func TestPanics(t *testing.T) { Half(0) }
        func TestLater(t *testing.T) {}"""),
        "bad/bad_test.go": go_test("bad", "func TestA(t *testing.T) { absent() }"),
    })  # fmt: skip
    async with project.box() as box:
        result = await box.call("tr")
        assert project.outcomes(result) == {
            "shop_test.go::TestOk": "passed",
            "shop_test.go::TestOkToo": "skipped",
            "shop_test.go::TestTable": "failed",
            "shop_test.go::TestTable/a_b": "failed",
            "shop_test.go::TestTable/fine": "passed",
            "shop_test.go::TestPanics": "failed",
            "shop_test.go::TestLater": "not_run",
            "bad": "error",
        }
        for part in ("shop.go:4: return 100 / n", "bad/bad_test.go:2", "undefined: absent"):
            assert part in result.text
        table = next(f for f in result.data["failures"] if f["id"].endswith("a_b"))
        assert (table["place"], table["actual"], table["expected"]) == ("shop_test.go:5", "50", "1")
        for test in ("shop_test.go::TestOk", "shop_test.go::TestTable/fine"):
            result = await box.call("tr", {"select": [test]})
            assert (result.status, project.outcomes(result)[test]) == ("pass", "passed")
        for absent in ("shop_test.go::Test", "shop_test.go::.*", "shop_test.go::TestOk/x"):
            assert (await box.call("tr", {"select": [absent]})).status == "unknown"
        assert (await box.call("tr", {"select": ["./bad/..."]})).status == "fail"


@pytest.mark.parametrize(
    ("body", "imports", "status"),
    [
        ("func TestB(t *testing.T) { syscall.Exit(0) }", ["syscall"], "fail"),
        ("func TestB(t *testing.T) { t.Fail() }\nfunc TestMain(m *testing.M) {}", [], "unknown"),
        (
            "func TestB(t *testing.T) { t.Fail() }\n"
            "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }",
            ["os"],
            "fail",
        ),
        (
            "func TestB(t *testing.T) {}\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(3) }",
            ["os"],
            "fail",
        ),
    ],
    ids=["exit in a test", "tests never start", "exit code hides a failure", "exit code alone"],
)
async def test_never_a_false_pass(project, body, imports, status):
    project.write(MODULE | {"shop_test.go": go_test("shop", "func TestA(t *testing.T) {}")})
    project.write({"sub/sub_test.go": go_test("sub", body, *imports)})
    result = await project.once()
    assert result.status == status, result.text
    assert "sub" in result.text


async def test_results_are_never_cached(project):
    body = 'func TestA(t *testing.T) { if syscall.Access("broken", 0) == nil { t.Fail() } }'
    project.write(MODULE | {"shop_test.go": go_test("shop", body, "syscall")})
    async with project.box() as box:
        assert (await box.call("tr")).status == "pass"
        project.write({"broken": ""})
        assert (await box.call("tr")).status == "fail"


async def test_affected_follows_packages(project):
    passing = "func TestA(t *testing.T) {}"
    project.write(MODULE | {
        "shop_test.go": go_test("shop", passing),
        "cart/cart_test.go": go_test("cart", f"{passing}\nvar _ = shop.Half", "example.com/shop"),
        "other/other_test.go": go_test("other", passing),
    })  # fmt: skip
    async with project.box() as box:
        await box.call("tr")
        project.write({"shop.go": MODULE["shop.go"].replace("100", "200")})
        result = await box.call("tr", {"only": "affected"})
    assert {*project.outcomes(result)} == {"shop_test.go::TestA", "cart/cart_test.go::TestA"}


async def test_a_missing_toolchain_is_unknown(project):
    project.write(MODULE | {"shop_test.go": go_test("shop", "func TestA(t *testing.T) {}")})
    assert (await project.once(toolchains={"go": "/absent/go"})).status == "unknown"


async def test_tests_that_the_build_or_testmain_leaves_out_are_named(project):
    head = 'package a\nimport "testing"\n'
    project.write({
        "go.mod": "module example.com/a\n\ngo 1.21\n",
        "a_test.go": head + 'import "flag"\n'
        'func TestMain(m *testing.M) { flag.Parse(); flag.Set("test.run", "TestA"); m.Run() }\n'
        "func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { t.Fail() }\n",
        "a_windows_test.go": head + "func TestA(t *testing.T) {}\n",
    })  # fmt: skip
    result = await project.once()
    assert project.outcomes(result) == {"a_test.go::TestA": "passed"}, result.text
    assert result.text.endswith("by the runner: a_test.go::TestB, a_windows_test.go")
