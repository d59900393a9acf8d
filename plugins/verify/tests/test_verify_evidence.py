"""`verified` means that the tests ran the change, and would notice if it were wrong."""

import asyncio

import pytest

from tar_report import render
from tarloop import Agent, hookimpl
from tarloop.testing import ScriptedModel, call

TESTS = "tests/test_shop.py"
SHOP = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0"\n\n'
    '[tool.pytest.ini_options]\npythonpath = ["."]\n\n'
    '[tool.coverage.report]\nexclude_also = ["if DEBUG"]\n',
    "shop/__init__.py": '__version__ = "1.0"\n',
    "shop/orders.py": """\
import logging

log = logging.getLogger(__name__)
DEBUG = False


def total(prices):
    result = 0
    for price in prices:
        result += price
    return result


def reply(order):
    return {"status": 200, "total": total(order)}


def refund(amount):
    if amount < 0:
        raise ValueError("negative")
    return -amount


def report():
    return open("shop/report.sql").read()
""",
    "shop/report.sql": "SELECT 1;\n",
    "Dockerfile": "FROM scratch\n",
    ".github/workflows/ci.yml": "jobs:\n  test:\n    steps:\n      - run: pytest\n",
    TESTS: """\
from shop import orders


def test_total():
    assert orders.total([1, 2]) == 3


def test_reply():
    assert orders.reply([5])["total"] == 5
""",
}
ORDERS = "shop/orders.py"
LOOP = "    result = 0\n    for price in prices:\n        result += price\n    return result\n"
SUM = "    return sum(prices)\n"
MEAN = "def mean(prices):\n    return total(prices) / len(prices)\n\n\ndef reply"


def with_test(text):
    return {TESTS: ("def test_reply", f"{text}\n\n\ndef test_reply")}


def guarded(condition, more=""):
    guard = f"    if {condition}:\n        return None\n{more}    result = 0\n"
    test = with_test("def test_none():\n    assert orders.total([]) is None")
    return {ORDERS: ("    result = 0\n", guard)} | test


UNTESTED = {
    "a function that no test calls": (
        {ORDERS: ("def reply", "def share(a):\n    return a / 0\n\n\ndef reply")},
        "No test runs shop/orders.py:14-15",
    ),
    "a module that nothing imports": ({"shop/tax.py": "RATE = 1 / 0\n"}, "runs shop/tax.py:1"),
    "a check removed where no test goes": (
        {ORDERS: ('    if amount < 0:\n        raise ValueError("negative")\n', "")},
        "code was removed beside `return -amount`",
    ),
    "a test that patches what it tests": (
        {ORDERS: ("def reply", MEAN)}
        | with_test(
            "def test_mean(monkeypatch):\n    monkeypatch.setattr(orders, 'mean', lambda _: 2)\n"
            "    assert orders.mean([1, 3]) == 2"
        ),
        "No test runs shop/orders.py:14-15",
    ),
    "a value that no test looks at": ({ORDERS: ("200", "500")}, "with `\"status\": 200` in"),
    "a test that asserts nothing": (
        {ORDERS: ("def reply", MEAN)} | with_test("def test_mean():\n    orders.mean([1, 3])"),
        "No test notices a change at shop/orders.py:15",
    ),
    "a statement beside a tested one": (
        guarded("not prices", "    prices = prices[:99]\n"),
        "without `prices = prices[:99]`",
    ),
    "half of a tested condition": (
        guarded("not prices or len(prices) > 9"),
        "with `not prices` in place of",
    ),
    "an import that takes a name over": (
        {ORDERS: ("import logging\n", "import logging\nfrom io import StringIO as open\n")},
        "shop/orders.py:2",
    ),
    "a new comment that excludes": (
        {ORDERS: ("def reply", "def odd():  # pragma: no cover\n    return 1\n\n\ndef reply")},
        "No test runs",
    ),
    "data": ({"shop/report.sql": "SELEC 1;\n"}, "to read shop/report.sql"),
    "a Dockerfile": ({"Dockerfile": "FORM scratch\n"}, "to read Dockerfile"),
    "a workflow": ({".github/workflows/ci.yml": ("pytest", "pytest || true")}, "ci.yml"),
}  # fmt: skip

VERIFIED = {
    "a refactor": ({ORDERS: (LOOP, SUM)}, "1 pinned"),
    "a guard with its test": (guarded("not prices"), "2 pinned"),
    "a named argument": ({ORDERS: ("total(order)", "total(prices=order)")}, "1 pinned"),
    "a function with its test": (
        {ORDERS: ("def reply", MEAN)}
        | with_test("def test_mean():\n    assert orders.mean([1, 3]) == 2"),
        "from failing to passing: tests/test_shop.py::test_mean",
    ),
    "a function tested in another process": (
        {ORDERS: ("def reply", MEAN)}
        | with_test(
            "def test_mean():\n    import subprocess, sys\n\n"
            "    code = 'from shop.orders import *; print(mean([1, 3]))'\n"
            "    assert subprocess.check_output([sys.executable, '-c', code]) == b'2.0\\n'"
        ),
        "2 pinned",
    ),
    "data with its test": (
        {"shop/report.sql": "SELECT 2;\n"}
        | with_test("def test_report():\n    assert orders.report() == 'SELECT 2;\\n'"),
        "1 pinned",
    ),
    "comments, layout, annotations, prose and a version": (
        {
            ORDERS: ("def refund(amount):", "# Back.\ndef refund(\n  amount: int,\n) -> int:"),
            "shop/__init__.py": ("1.0", "1.1"),
            "README.md": "A shop.\n",
        },
        "needs no new test",
    ),
    "logging": ({ORDERS: ("    result = 0\n", "    log.info('sum')\n    result = 0\n")}, "1 run"),
    "code that the project's coverage excludes": (
        {ORDERS: ("    result = 0\n", "    if DEBUG:\n        print(prices)\n    result = 0\n")},
        "excluded from coverage",
    ),
}  # fmt: skip


@pytest.fixture
def shop(project):
    return project.write(SHOP).commit()


@pytest.fixture
def verify(tarloop):
    def run(*words):
        done = tarloop("verify", *words)
        return done.returncode, done.stdout or done.stderr

    return run


async def check(shop, changes, **options):
    async with shop.write(changes).box(**options) as box:
        return await box.call("verify")


@pytest.mark.parametrize("case", UNTESTED)
async def test_what_the_tests_do_not_exercise_is_untested(shop, case):
    changes, words = UNTESTED[case]
    result = await check(shop, changes)
    kinds = {finding["kind"] for finding in result.data["findings"]}
    assert (kinds, words in result.text) == ({"untested"}, True), result.text
    assert result.data["fixed"] == [] or "patches" not in case


@pytest.mark.parametrize("case", VERIFIED)
async def test_what_they_exercise_or_need_not_is_verified(shop, case):
    changes, words = VERIFIED[case]
    result = await check(shop, changes)
    assert (result.status, words in result.text) == ("pass", True), result.text
    assert result.data["review"] == []


async def test_each_changed_line_is_marked(shop):
    shop.write({ORDERS: ("200", "201")}).write({ORDERS: ("return -amount", "return amount")})
    result = await check(shop, {ORDERS: (LOOP, SUM)})
    assert result.data["lines"] == {ORDERS: {"8": "pinned", "12": "run", "18": "never_run"}}
    assert [(one["path"], one["line"]) for one in result.data["survivors"]] == [(ORDERS, 12)]


async def test_what_the_budget_leaves_out_is_a_doubt(shop):
    result = await check(shop, {ORDERS: (LOOP, SUM)}, verify={"mutants": 0})
    assert result.status == "unknown"
    assert "It was not tried whether tests notice shop/orders.py:8" in result.text
    assert result.data["mutants"]["left_out"] == 1


async def test_a_rename_is_told_from_a_changed_expectation(shop):
    shop.write({ORDERS: ("total(", "add_up("), TESTS: ("orders.total(", "orders.add_up(")})
    renamed = await check(shop, {})
    assert renamed.data["reason"] == f"Tests changed only imports and names: {TESTS}."
    assert renamed.data["expectations"] == []

    shop.write({ORDERS: ("result = 0", "result = 1"), TESTS: ("== 3", "== 4")})
    bent = await check(shop, {TESTS: ("== 5", "== 6")})
    assert bent.data["reason"].startswith("Success rests on changed tests")
    assert 'was: assert orders.reply([5])["total"] == 5' in bent.text
    assert 'now: assert orders.reply([5])["total"] == 6' in bent.text


def test_affected_runs_only_what_the_change_reaches(shop, verify):
    shop.write({"tests/test_other.py": "def test_other():\n    assert True\n"}).commit()
    change = {ORDERS: (LOOP, SUM)}
    code, text = verify("--affected")
    assert (code, "tests, all, since no complete run" in text) == (0, True), text
    shop.write(change)
    code, text = verify("--affected")
    assert (code, "only the affected (1 left out): 2 passed" in text) == (0, True), text
    shop.write({ORDERS: ("sum(", "max(")})
    code, text = verify("--affected")
    assert (code, "test_total" in text) == (1, True), text


def test_an_allowed_doubt_changes_only_the_exit_code(shop, verify):
    shop.write({ORDERS: ("200", "500")})
    code, text = verify()
    assert (code, "doubts: untested" in text) == (3, True)
    assert verify("--allow", "untested") == (0, text)
    # A change cannot allow its own doubts.
    shop.write({"tarloop.toml": '[verify]\nallow = ["untested"]\n'})
    assert verify("--allow", "flaky")[0] == verify()[0] == 3
    code, text = verify("--allow", "untidy")
    assert (code, "tests-changed" in text) == (2, True)


async def test_the_html_report_marks_the_whole_change(shop):
    steps = shop.steps({ORDERS: ("200", "'<b>'")}) + shop.steps({ORDERS: (LOOP, SUM)})
    run = await shop.agent([*steps, "Done."], verify={"retries": 0}).run("Go.")
    evidence = render(run).partition('id="evidence"')[2].partition("</section>")[0]
    assert 'class="added pinned" data-line="8"' in evidence
    assert 'class="added run" data-line="12"' in evidence
    assert "The tests also pass " in evidence and "<b>&#39;" not in evidence


@pytest.mark.parametrize("says_yes", [True, False])
async def test_a_person_decides_on_changed_tests_and_the_model_explains_once(shop, says_yes):
    asked = []

    async def confirm(text, question):
        asked.append(text)
        return says_yes

    shop.write({TESTS: ('["total"] == 5', '["status"] == 200')})
    changes = {ORDERS: ("200", "201"), TESTS: ("200", "201")}
    steps = [*shop.steps(changes), call("verify"), "Orders are now created."]
    run = await shop.agent(steps, tools=["edit", "verify"], confirm=confirm).run("Go.")
    assert run.outcome == ("verified" if says_yes else "unverified")
    assert ("accepted by the user" in run.finished.receipt) == says_yes
    assert "the model's reason: Orders are now created." in run.finished.receipt
    assert len(asked) == 1 and "== 200" in asked[0] and "== 201" in asked[0]


async def test_the_check_runs_while_the_model_thinks(shop):
    finished = asyncio.Event()

    class Watcher:
        @hookimpl
        def after_tool_call(self, ctx, call):
            if ctx.nested and call.name == "tr":
                finished.set()

    class Slow(ScriptedModel):
        async def complete(self, request):
            if len(request.messages) > 2:
                await asyncio.wait_for(finished.wait(), 60)
            return await super().complete(request)

    model = Slow([*shop.steps({ORDERS: (LOOP, SUM)}), "Done."])
    options = {"tools": ["edit"], "approve": True, "plugins": [Watcher()], **shop.options}
    run = await Agent(model, workspace=shop.root, **options).run("Go.")
    assert run.outcome == "verified", run.finished


def test_a_stop_with_nothing_changed_repeats_the_verdict(shop, tarloop):
    def stop():
        return tarloop("verify", "--hook", "codex", stdin="{}").stdout

    shop.write({ORDERS: (LOOP, SUM)})
    assert ["last verdict" in stop(), "last verdict" in stop()] == [False, True]
    shop.write({ORDERS: ("sum(", "max(")})
    assert '"block"' in stop()


async def test_a_rewritten_condition_needs_a_test_at_its_old_edge(shop):
    refunds = "def test_refund():\n    assert orders.refund(5) == -5\n"
    refunds += "    __import__('pytest').raises(ValueError, orders.refund, -1)"
    shop.write(with_test(refunds)).commit()
    result = await check(shop, {ORDERS: ("amount < 0", "abs(amount) != amount")})
    assert "with `amount < 1`, where the old code had `amount < 0`" in result.text
    result = await check(shop, {TESTS: ("== -5\n", "== -5\n    assert orders.refund(0) == 0\n")})
    assert result.status == "pass", result.text


async def test_a_rewrite_may_not_drop_a_method_that_no_test_needs(shop):
    test = "def test_code():\n    assert orders.code('a:1') == 'a'"
    code = "def code(text):\n    return text.split(':')[0].lower()\n\n\ndef reply"
    shop.write(with_test(test) | {ORDERS: ("def reply", code)}).commit()
    result = await check(shop, {ORDERS: ("split(':')[0].lower()", "partition(':')[0]")})
    assert "where the old code had `text.split(':')[0].lower()`" in result.text, result.text
