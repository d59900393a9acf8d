import pytest

from tarloop import Agent
from tarloop.testing import ScriptedModel


async def told(workspace):
    model = ScriptedModel(["Done."])
    run = await Agent(model, workspace=workspace, tools=[]).run("Go.")
    return model.requests[0].system, [e.text for e in run.events if e.type == "notice"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_it_reaches_the_model(workspace, encoding):
    (workspace / "notes.md").write_bytes("Use tabs.\r\nCafé.\r\n".encode(encoding))
    (workspace / "AGENTS.md").symlink_to("notes.md")
    system, notices = await told(workspace)
    assert "AGENTS.md:\n\nUse tabs.\nCafé." in system
    assert not notices


@pytest.mark.parametrize("target", [".env", "../outside.md"])
async def test_a_link_to_a_hidden_file_is_not_followed(workspace, target):
    (workspace / target).write_text("private words")
    (workspace / "AGENTS.md").symlink_to(target)
    system, notices = await told(workspace)
    assert "private words" not in system
    assert "not given AGENTS.md" in notices[0]


async def test_a_long_one_is_cut_and_says_so(workspace):
    (workspace / "AGENTS.md").write_text("x" * 100_000)
    system, notices = await told(workspace)
    assert len(system) < 20_000
    assert "84,000 more characters" in system
    assert notices


async def test_a_secret_in_it_is_redacted_as_when_it_is_read(workspace, monkeypatch):
    monkeypatch.setenv("STAGING_TOKEN", token := "dummy-7c1f09e2b6d84a35")
    (workspace / "AGENTS.md").write_text(f"Deploy with the token {token}.")
    system, _ = await told(workspace)
    assert "Deploy with the token [redacted-1]." in system
