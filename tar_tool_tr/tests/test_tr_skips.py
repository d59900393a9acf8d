"""A test that only the sandbox made skip is a doubt. One that a shell would skip too is not."""

import json
import os
import socket

import pytest

from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view

URL = "postgres://shop:hunter2hunter2@db/shop"
DATABASE = 'variables = ["DATABASE_URL"]'
PASSING = "def test_ok():\n    pass\n"
NEEDS_DATABASE = f"""import os, pytest
{PASSING}
@pytest.mark.skipif(not os.environ.get("DATABASE_URL"), reason="no database")
def test_db():
    assert 0
"""


@pytest.fixture(autouse=True)
def shell(monkeypatch):
    given = {"DATABASE_URL": URL, "RUN_SLOW": "0", "CI": "true", "DISPLAY": ":0", "SHOP_USER": "a"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def check(result, grants):
    """Each skipped test has `plain` in its id, or else lacks the database or the grant given."""
    lacking = {skip["test"]: skip["grant"] for skip in result.data["sandbox_skips"]}
    outcomes = {test["id"]: test["outcome"] for test in result.data["tests"]}
    assert set(outcomes.values()) == {"passed", "skipped"}, result.text
    skipped = [test for test, outcome in outcomes.items() if outcome == "skipped"]
    assert sorted(lacking) == sorted(test for test in skipped if "plain" not in test.lower())
    for test, grant in lacking.items():
        assert next((g for word, g in grants.items() if word in test), DATABASE) in grant, test
    assert result.status == "unknown" and "hunter2" not in result.text + json.dumps(result.data)
    return len(skipped)


async def test_the_grant_is_named_and_lets_the_test_run(project, monkeypatch):
    project.write({"test_a.py": NEEDS_DATABASE})
    result = await project.once()
    assert check(result, {}) == 1 and DATABASE in result.text and "test_db" in result.text
    assert (await project.once(sandbox={"variables": ["DATABASE_URL"]})).status == "fail"
    project.write({"test_b.py": "def test_real():\n    assert 0\n"})
    result = await project.once()
    assert result.status == "fail" and result.data["sandbox_skips"]
    monkeypatch.delenv("DATABASE_URL")
    result = await project.once({"select": ["test_a.py"]})
    assert (result.status, result.data["sandbox_skips"]) == ("pass", [])


async def test_pytest(project, port, tmp_path, monkeypatch):
    (tmp_path / "rows.csv").touch()
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/shopctl").touch(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}/tools")
    project.write({"key.pem": "x", "support/__init__.py": "", "support/marks.py": """
        import os, pytest
        DSN = os.getenv("DATABASE_URL")
        needs_db = pytest.mark.skipif(DSN is None, reason="integration")
        def need(name):
            if name not in os.environ:
                pytest.skip("not configured")
        """, "conftest.py": """
        import os, pytest

        @pytest.fixture
        def db():
            try:
                return os.environ["DATABASE_URL"]
            except KeyError:
                pytest.skip("later")

        def pytest_collection_modifyitems(items):
            if os.getenv("DATABASE_URL"):
                return
            mark = pytest.mark.skip(reason="by the hook")
            for item in items:
                if "hooked" in item.name:
                    item.add_marker(mark)
        """, "test_module.py": """
        import os, pytest
        if not os.getenv("DATABASE_URL"):
            pytest.skip(allow_module_level=True)
        """, "test_marked.py": """
        from support import marks
        pytestmark = [marks.needs_db]
        def test_a(): pass
        """, "test_plain_import.py": """
        import os, pytest
        URL = os.getenv("DATABASE_URL")
        pytest.importorskip("absent")
        """, "test_a.py": f"""
        import os, shutil, socket, sys, unittest, pytest
        from support.marks import need, needs_db
        skipif, WINDOWS = pytest.mark.skipif, sys.platform.startswith("win")
        def is_up():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", {port})) == 0
        def size(path):
            try: return len(open(path).read())
            except OSError: return 0
        def has_gpu(): return False

        def test_ok(): pass
        @needs_db
        def test_shared_mark(): pass
        @needs_db
        class TestGroup:
            def test_in_class(self): pass
        class TestCase(unittest.TestCase):
            def setUp(self):
                if not os.getenv("DATABASE_URL"):
                    self.skipTest("later")
            def test_in_case(self): pass
        def test_fixture(db): pass
        def test_helper(): need("DATABASE_URL")
        def test_hooked(): pass
        @skipif("'DATABASE_URL' not in os.environ")
        def test_string(): pass
        @pytest.mark.parametrize("n", [pytest.param("x", marks=needs_db)])
        def test_case(n): pass
        @skipif(not is_up(), reason="down")
        def test_port(): pass
        @skipif(not os.access("{tmp_path}/rows.csv", os.R_OK) or not size("key.pem"), reason="")
        def test_path(): pass
        @skipif(not size("key.pem"), reason="")
        def test_secret(): pass
        @skipif(not shutil.which("shopctl"), reason="")
        def test_program(): pass
        @skipif(not os.getenv("DISPLAY"), reason="")
        def test_display(): pass

        @skipif(not os.getenv("NOT_SET_ANYWHERE"), reason="NOT_SET_ANYWHERE is not set")
        def test_plain_unset(): os.environ["DATABASE_URL"]
        def test_plain_helper(): need("NOT_SET_ANYWHERE")
        @skipif(os.getenv("RUN_SLOW") != "1", reason="set RUN_SLOW=1")
        def test_plain_other_value(): pass
        @skipif(not (os.getenv("SHOP_USER") and os.getenv("SHOP_WORD")), reason="")
        def test_plain_one_of_two(): pass
        @needs_db
        @skipif(sys.platform != "win32", reason="Windows only")
        def test_plain_windows(): pass
        @skipif(not has_gpu() or os.getenv("CI"), reason="needs a GPU, which CI lacks")
        def test_plain_ci(): pass
        @skipif(not has_gpu() and os.environ.get("HOME") != "/x", reason="")
        def test_plain_home(): pass
        @pytest.mark.skip(reason="needs DATABASE_URL")
        def test_plain_always(db): pass
        @skipif(not shutil.which("absent") or not os.path.exists("/tmp"), reason="")
        def test_plain_program(): pass
        """})  # fmt: skip
    grants = {
        "test_port": f"ports = [{port}]",
        "test_path": f'readable = ["{tmp_path}/rows.csv"]',
        "test_secret": 'readable = ["key.pem"]',
        "test_program": f'readable = ["{tmp_path}/tools/shopctl"]',
        "test_display": 'variables = ["DISPLAY"]',
    }
    assert check(await project.once(), grants) == 25


async def test_a_variable_in_a_hidden_dotenv_file_in_the_workspace_and_in_a_view(project):
    test = NEEDS_DATABASE.replace("DATABASE_URL", "SHOP_DSN")
    project.write({".env": f"SHOP_DSN={URL}\n", "test_a.py": test, "dotenv.py": """
        import contextlib, os
        def load_dotenv():
            with contextlib.suppress(OSError):
                os.environ.update(line.strip().split("=") for line in open(".env"))
        """})  # fmt: skip
    assert (await project.once()).status == "pass"  # Nothing loads the file.
    project.write({"conftest.py": "import dotenv\ndotenv.load_dotenv()\n"})
    async with project.box() as box:
        check(await box.call("tr"), {"": 'readable = [".env"]'})
        async with open_view(box.context, box.context.service(Snapshots).take()) as view:
            check(await view.call("tr"), {"": 'readable = [".env"]'})
    assert (await project.once(sandbox={"readable": [".env"]})).status == "fail"


@pytest.mark.parametrize("settings", [{}, {"command": "python -m unittest"}], ids=str)
async def test_unittest(project, settings):
    project.make_environment(project.root / ".venv")
    project.write({"test_a.py": """
        import os, sys, unittest
        URL = os.environ.get("DATABASE_URL", "")

        class A(unittest.TestCase):
            def test_ok(self): pass
            @unittest.skipUnless(URL, "later")
            def test_marked(self): pass
            def test_raised(self):
                if URL == "":
                    raise unittest.SkipTest("no")
            @unittest.skipIf(os.name != "nt" or not URL, "Windows")
            def test_plain(self): pass

        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                if not URL:
                    raise unittest.SkipTest("no")
            def test_class(self): pass
        """})  # fmt: skip
    assert check(await project.once(toolchains={}, tr=settings), {}) == 4


JAVASCRIPT = """
const { DATABASE_URL } = process.env;
const maybe = process.env.DATABASE_URL ? describe : describe.skip;
it("passes", () => {});
maybe("group", () => { it("inner", () => {}); });
(DATABASE_URL ? it : it.skip)("chosen", () => {});
if (DATABASE_URL) it("branch", () => {}); else it.skip("branch", () => {});
it.skip("plain always", () => { DATABASE_URL; });
(process.env.NOT_SET_ANYWHERE ? it : it.skip)("plain unset", () => {});
(DATABASE_URL && process.platform === "win32" ? it : it.skip)("plain windows", () => {});
"""
RUNNERS = {
    "vitest": """import { describe, it } from "vitest";
        it.skipIf(!process.env.DATABASE_URL)("if", () => {});
        it("context", (context) => { context.skip(!DATABASE_URL); });""",
    "jest": """(process.env.DATABASE_URL ? it : xit)("x", () => {});
        (process.env.DATABASE_URL ? it : it.skip).each([1])("case %d", () => {});""",
    "mocha *.test.js": """it("plain pending");
        describe("hooked", () => {
          before(function () { if (!process.env.DATABASE_URL) this.skip(); });
          it("a", () => {});
        });""",
    "node --test": """const { describe, it } = require("node:test");
        it("option", { skip: !process.env.DATABASE_URL && "later" }, () => {});
        it("context", (t) => { if (!DATABASE_URL) return t.skip(); });""",
}


@pytest.mark.needs("node", "vitest", "jest", "mocha")
@pytest.mark.parametrize("runner", RUNNERS)
async def test_javascript(project, runner):
    manifest = json.dumps({"scripts": {"test": runner}})
    project.write({"package.json": manifest, "a.test.js": RUNNERS[runner] + JAVASCRIPT})
    project.link_node_modules()
    assert check(await project.once(), {}) == 8


@pytest.mark.needs("go")
async def test_go(project, port):
    project.write({"go.mod": "module example.com/a\n\ngo 1.21\n", "kit/kit.go": """
        package kit

        import ("os"; "testing")

        func Need(t *testing.T, name string) {
            t.Helper()
            if _, ok := os.LookupEnv(name); !ok {
                t.Skip("not configured")
            }
        }
        """, "a_test.go": """
        package a

        import ("example.com/a/kit"; "net"; "os"; "runtime"; "testing")

        func TestOk(t *testing.T) {}
        func TestSilent(t *testing.T) {
            if dsn := os.Getenv("DATABASE_URL"); dsn == "" {
                t.SkipNow()
            }
        }
        func TestHelper(t *testing.T) { kit.Need(t, "DATABASE_URL") }
        func TestPort(t *testing.T) {
            if _, err := net.Dial("tcp", "127.0.0.1:PORT"); err != nil {
                t.Skip("down")
            }
        }
        func TestPlainHelper(t *testing.T) { kit.Need(t, "NOT_SET_ANYWHERE") }
        func TestPlainWindows(t *testing.T) {
            if runtime.GOOS != "windows" || os.Getenv("DATABASE_URL") == "" {
                t.Skip("needs Windows and DATABASE_URL")
            }
        }
        """.replace("PORT", str(port))})  # fmt: skip
    assert check(await project.once(), {"Port": f"ports = [{port}]"}) == 5
