"""In views, under each sandbox, and in folders with awkward names."""

import pytest

from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view

PYTHON = {
    "src/calc.py": "def half(n):\n    return 8 // n\n",
    "test_calc.py": "import calc\ndef test_half():\n    assert calc.half(2) == 4\n",
}
NODE = {
    "package.json": '{"scripts": {"test": "vitest"}, "type": "module"}',
    "vitest.config.js": "export default {};\n",
    "calc.js": "export function half(n) {\n  return 8 / n;\n}\n",
    "calc.test.js": 'import { test } from "vitest"; import { half } from "./calc.js";\n'
    'test("half", () => { half(2); });\n',
}
BROKEN = {
    "src/calc.py": "def half(n):\n    return 8 // 0\n",
    "calc.js": "export function half(n) {\n  return absent;\n}\n",
}
PLACES = {"test_calc.py::test_half": "src/calc.py:2", "calc.test.js::half": "calc.js:2"}

pytestmark = pytest.mark.needs("node", "vitest")


@pytest.fixture
def both(project):
    """Python, installed as editable, and JavaScript."""
    project.root = project.root / "caf\u00e9 (1)"
    project.write(PYTHON | NODE)
    project.link_node_modules()
    (link := project.site / "editable.pth").write_text(str(project.root / "src"))
    yield project
    link.unlink()


def places(result):
    return {failure["id"]: failure["place"] for failure in result.data["failures"]}


@pytest.mark.parametrize("sandbox", [{}, {"backend": "landlock"}], ids=str)
async def test_a_view_tests_its_own_files_and_leaves_no_history(both, sandbox):
    async with both.box(sandbox=sandbox) as box:
        snapshot = box.context.service(Snapshots).take()
        files = {name: text.encode() for name, text in BROKEN.items()}
        async with open_view(box.context, snapshot, files) as view:
            result = await view.call("tr", {"select": [*PLACES]})
        assert places(result) == PLACES, result.text
        result = await box.call("tr", {"only": "failed"})
        assert result.status == "pass" and "no earlier run" in result.text


@pytest.mark.parametrize("sandbox", [{"backend": "landlock"}, {"enabled": False}], ids=str)
async def test_other_sandboxes(both, sandbox):
    async with both.box(sandbox=sandbox) as box:
        result = await box.call("tr", {"select": [*PLACES]})
        assert (result.status, result.data["counts"]) == ("pass", {"passed": 2}), result.text
        both.write(BROKEN)
        result = await box.call("tr")
        assert places(result) == PLACES, result.text
