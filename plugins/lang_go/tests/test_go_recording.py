import asyncio

import pytest

from tar_toolkit.runners import SOMEWHERE, RunRequest, TestReport, Watch
from tarloop import Toolbox

pytestmark = pytest.mark.needs("go")

MODULE = {"go.mod": "module example.com/shop\n\ngo 1.21\n"}
# Each line says whether the tests run it. One that says nothing is no line of code.
PRICE = """package price

const Rate = 2

var Hook = func() int { // never
	return 1 // never
}

func Total( // ran
	n int, // ran
) int { // ran
	// A comment.
	if n < 0 { // ran
		return 0 // never
	} else if n > 100 { // ran
		return 100 // never
	} else {
		n++ // ran
	}
	switch { // ran
	case n == 50: // never
		n = 0 // never
	case n == 60: // never
	default: // ran
		n-- // ran
	}
	apply( // ran
		func() { // ran
			n = 7 // never
		},
		"é", // ran
	)
again: // ran
	for n > 10 { // ran
		continue again // never
	}
	return n * Rate // ran
}

func apply(func(), string) {} // ran

func Unused() string { // never
	return `a // never
b` // never
}
"""


def marked(word):
    return {n for n, line in enumerate(PRICE.splitlines(), 1) if line.endswith(f"// {word}")}


def go_test(package, body, *imports):
    names = "".join(f'import "{name}"\n' for name in ("testing", *imports))
    return f"package {package}\n{names}\n{body}\n"


@pytest.fixture
def run(go_workspace, write_files, tmp_path):
    async def run(files, *requests, select=()):
        write_files(go_workspace, MODULE | files)
        async with Toolbox(go_workspace, tools=["tr"], state_dir=tmp_path) as box:

            async def one(request):
                with request.applied():
                    result = await box.call("tr", {"select": list(select)} if select else {})
                return TestReport.from_data(result.data) or pytest.fail(result.text)

            return await asyncio.gather(*map(one, requests))

    return run


def watching(*files, **options):
    return RunRequest(Watch(frozenset(files), **options))


def by_folder(request):
    return {f.tests[0].partition("/")[0]: f for f in request.recording.footprints}


async def test_lines_and_reads_belong_to_the_package_whose_tests_caused_them(run):
    files = {
        "price/price.go": PRICE,
        "price/kinds.go": "package price\n\ntype Kind int\n",
        "price/other_plan9.go": "package price\n\nfunc Other() {}\n",
        "lonely/lonely.go": "package lonely\n\nfunc Alone() {}\n",
        "cart/cart.go": 'package cart\nimport _ "embed"\n//go:embed texts/a.txt\nvar A string\n',
        "cart/texts/a.txt": "a",
        "cart/testdata/in.txt": "",
        "cart/testdata/unread.txt": "",
        "cart/cart_test.go": go_test("cart_test", """func TestCart(t *testing.T) {
            price.Total(3); os.ReadFile("testdata/in.txt"); os.Stat("absent")
            os.Chdir(".."); os.ReadDir("lonely")
        }""", "os", "example.com/shop/price"),
        "early/early_test.go": go_test("early", """var _ = load()
func load() []byte { data, _ := os.ReadFile("x"); return data }
func TestEarly(t *testing.T) {}""", "os"),
    }  # fmt: skip
    watched = ("price/price.go", "price/kinds.go", "price/other_plan9.go", "lonely/lonely.go")
    request, cheap = watching(*watched), watching(*watched, is_optional=True)
    for report in await run(files, request, cheap):
        assert report.complete and report.counts == {"passed": 2}
    recording, (cart, early) = request.recording, by_folder(request).values()
    assert cart.tests == ["cart/cart_test.go"] and not cart.is_partial
    assert cart.lines == {
        "price/price.go": marked("ran"),
        "price/kinds.go": {SOMEWHERE},
        "cart/cart.go": {SOMEWHERE},
        "cart/cart_test.go": {SOMEWHERE},
    }
    assert recording.code_lines["price/price.go"] == marked("ran") | marked("never")
    assert cart.read >= {"cart/testdata/in.txt", "cart/absent", "lonely/", "go.mod", "go.sum"}
    assert cart.read >= {"cart/texts/a.txt", "cart/texts/", "price/"}
    assert "cart/testdata/unread.txt" not in cart.read
    assert early.is_partial and list(early.lines) == ["early/early_test.go"]
    assert (recording.languages, recording.unmeasured) == ({"go"}, {})
    assert recording.seconds.keys() == report.outcomes.keys()

    assert by_folder(cheap)["cart"].lines["price/price.go"] == {SOMEWHERE}
    assert by_folder(cheap)["cart"].read == cart.read
    assert cheap.recording.unmeasured.keys() == {"price/price.go", "price/kinds.go"}


async def test_child_processes_and_tests_that_notice_counters(run):
    def child(package, env):
        return {
            f"{package}/a.go": f"package {package}\n\nfunc InChild() {{\n\tprint(1)\n}}\n",
            f"{package}/a_test.go": go_test(package, f"""func TestChild(t *testing.T) {{
                if os.Getenv("CHILD") != "" {{ InChild(); os.Exit(0) }}
                cmd := exec.Command(os.Args[0], "-test.run=TestChild")
                cmd.Env = append({env}, "CHILD=1")
                if out, _ := cmd.CombinedOutput(); CHECK {{ t.Fatal(string(out)) }}
            }}""".replace("CHECK", "false" if package == "lost" else 'string(out) != "1"'),
            "os", "os/exec"),
        }  # fmt: skip

    files = child("seen", "os.Environ()") | child("lost", "[]string{}")
    files |= child("warned", "[]string{}")
    files["cmd/main.go"] = "package main\n\nfunc main() {}\n"
    files["shy/a_test.go"] = go_test(
        "shy", 'func TestShy(t *testing.T) { if testing.CoverMode() == "" { t.Fail() } }'
    )
    request = watching("seen/a.go", "lost/a.go", "warned/a.go", "cmd/main.go")
    (report,) = await run(files, request)
    assert report.counts == {"passed": 3, "failed": 1}
    assert [failure.id for failure in report.failures] == ["shy/a_test.go::TestShy"]
    seen = by_folder(request)["seen"]
    assert seen.is_partial and seen.lines["seen/a.go"] == {3, 4}
    assert request.recording.unmeasured.keys() == {"lost/a.go", "warned/a.go", "cmd/main.go"}


async def test_mutants_run_at_once_and_end_at_the_first_failure(run):
    source = 'package a\n\nimport "fmt"\n\nfunc One() string { return fmt.Sprintf("%d", 1) }\n'
    files = {
        "a/a.go": source,
        "a/a_test.go": go_test("a", """
            func TestOne(t *testing.T) { if One()[0] != '1' { t.Fail() } }
            func TestLater(t *testing.T) {}"""),
        "b/b_test.go": go_test("b", """func TestWaits(t *testing.T) {
            if a.One()[0] != '1' { time.Sleep(time.Hour) }
        }""", "time", "example.com/shop/a"),
    }  # fmt: skip
    versions = [source.replace("1)", new) for new in ("2)", "1, 0)", "absent)")]
    requests = [
        RunRequest(files={"a/a.go": text.encode()}, fail_fast=True, is_aside=True)
        for text in versions
    ]
    killed, unvetted, broken = await run(files, *requests)
    assert [failure.id for failure in killed.failures] == ["a/a_test.go::TestOne"]
    assert not killed.complete and killed.counts["passed"] == 0
    assert unvetted.complete and unvetted.counts == {"passed": 3}
    assert broken.outcomes and broken.outcomes.items() <= {"a": "error", "b": "error"}.items()


async def test_only_the_selected_tests_run(run):
    names = [f"Test{'Long' * 25}{n}" for n in range(300)]
    exits = "func {}(t *testing.T) {{ os.Exit(3) }}\n".format
    passes = "func {}(t *testing.T) {{}}\n".format
    files = {
        "a/a_test.go": go_test("a", exits("TestB") + "".join(map(passes, names)), "os"),
        "b/a_test.go": go_test("b", exits(names[0]), "os"),
        "b/b_test.go": go_test("b", passes("TestB")),
        "c/c_test.go": go_test("c", passes("TestC")),
    }
    select = [*(f"a/a_test.go::{name}" for name in names), "b/b_test.go", "c"]
    (report,) = await run(files, RunRequest(), select=select)
    assert report.complete and report.counts == {"passed": 302}


async def test_a_module_in_a_folder_records_the_module_that_it_uses(run):
    files = {
        "go.work": "go 1.21\nuse (\n.\n./app\n)\n",
        "price/price.go": PRICE,
        "app/go.mod": "module example.com/app\n\ngo 1.21\n",
        "app/a_test.go": go_test("app", """func TestA(t *testing.T) {
            price.Total(3); os.Stat("../shared.txt")
        }""", "os", "example.com/shop/price"),
    }  # fmt: skip
    request = watching("price/price.go")
    (report,) = await run(files, request)
    app = by_folder(request)["app"]
    assert report.counts == {"passed": 1} and app.lines["price/price.go"] == marked("ran")
    assert app.read >= {"shared.txt", "go.work", "go.mod", "app/go.mod"}
