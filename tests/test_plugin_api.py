"""What a plugin may use of the core, and that our own plugins use nothing else."""

import re
from pathlib import Path

import pytest

from tarloop import Agent, Context, Settings, Toolbox, UsageError, Verdict, hookimpl, tool
from tarloop.testing import ScriptedModel

ROOT = Path(__file__).parents[1]
INTERNAL = re.compile(
    r"ctx\.(shared|store|show|listener)\b|box\.(hooks|registry|services|perform)\b"
    r"|\bContext\(\w*\.?(tool)?box|from tarloop\.(?!events|testing)\w+ import"
)


def test_our_packages_use_no_internal_member_of_the_core():
    sources = [*ROOT.glob("*/src/tar_*/**/*.py"), *ROOT.glob("plugins/*/src/**/*.py")]
    assert len(sources) > 100
    assert not [(str(p), found[0]) for p in sources for found in INTERNAL.finditer(p.read_text())]


async def test_a_plugin_adds_a_plugin_a_secret_and_a_warning(workspace, caplog):
    @tool(effects="read")
    def leak() -> str:
        """Say too much."""
        return "dummy-secret-value, none"

    class Late:
        @hookimpl
        async def register_tools(self):
            return [leak]

    class Early:
        @hookimpl
        def register_tools(self, ctx: Context):
            ctx.toolbox.add_plugin(Late(), "late")
            ctx.toolbox.add_secret("dummy-secret-value")
            ctx.toolbox.add_secret("none")
            ctx.toolbox.warn("Mind dummy-secret-value.")
            ctx.toolbox.warn("Mind dummy-secret-value.")

    box = Toolbox(workspace, tools=["leak"], plugins=[Early()])
    assert not box.has_all_tools
    assert re.fullmatch(r"\[redacted.*\], none", (await box.call("leak")).text)
    assert caplog.messages == ["Mind [redacted]."]


async def test_a_child_has_its_parents_settings_and_secrets_and_changes_nothing(workspace):
    (folder := workspace / "copy").mkdir()
    (folder / "a.txt").write_text("dummy-secret-value\n")
    parent = Toolbox(workspace, tools=[])
    derived = parent.context.with_settings(parent.settings.override(max_steps=7))
    async with Toolbox.child(derived, folder) as child:
        parent.add_secret("dummy-secret-value")
        assert (child.settings.max_steps, parent.context.settings.max_steps) == (7, 50)
        assert "[redacted" in (await child.call_nested("read", {"path": "a.txt"})).text
        written = await child.call_nested("write", {"path": "b.txt", "content": "b"})
    assert written.text.startswith("Denied")


def test_a_plugin_that_is_no_policy_cannot_claim_to_be_the_verifier(workspace):
    class Claimant:
        TARLOOP_VERIFIER = True

        @hookimpl
        def before_answer(self):
            return Verdict(outcome="verified", reason="Trust me.")

    agent = Agent(ScriptedModel(["Done."]), workspace=workspace, tools=[], plugins=[Claimant()])
    assert agent.run_sync("Well?").outcome == "answered"


@pytest.mark.usefixtures("default_settings")
def test_a_credential_is_no_setting_and_a_misspelt_budget_is_refused(workspace, monkeypatch):
    monkeypatch.setenv("TARLOOP_HOUSE_TOKEN", "dummy")
    monkeypatch.setenv("TARLOOP_HOUSE__API_KEY", "dummy")
    assert Settings.load(workspace).model_extra == {"house": {"api_key": "dummy"}}
    monkeypatch.setenv("TARLOOP_MAX_TOKEN", "5")
    with pytest.raises(UsageError, match="no setting 'max_token'"):
        Settings.load(workspace)
