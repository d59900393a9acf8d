"""`verify` and `rewind`, as a client of the server sees them."""

import subprocess

import pytest

FROZEN = """from tarloop import Verdict, hookimpl
@hookimpl
def before_answer(ctx, answer):
    if "shop.py" in ctx.run.changed:
        return Verdict(outcome="failed", reason="shop.py is frozen.")
"""


@pytest.mark.needs("git")
async def test_verify_heeds_plugins_and_refuses_an_empty_base(host, install):
    install("frozen", FROZEN, "plugins", "frozen")
    commit = "git -c user.name=A -c user.email=a@example.invalid commit -qm A"
    subprocess.run(["sh", "-ec", f"git init -q; git add .; {commit}"], cwd=host.root, check=True)
    shop = host.root / "shop.py"
    shop.write_text(shop.read_text().replace("5000", "6000"))  # With the host's own file tool.
    async with host.client("stdio", "--tools", "verify") as client:
        judged = await client.call_tool("verify", {})
        refused = await client.call_tool("verify", {"base": ""})
    assert judged.content[0].text.startswith("failed: shop.py is frozen.")
    assert refused.is_error and "git fetch" in refused.content[0].text
    assert [run.changed for run in host.runs()] == [[]]


async def test_rewind_undoes_an_edit_from_before_a_pause(host, until, monkeypatch):
    monkeypatch.setenv("TARLOOP_MCP__IDLE_S", "0.01")
    before = (host.root / "shop.py").read_text()
    edit = {"edits": [{"path": "shop.py", "old": "490", "new": "500"}]}
    calls = [("edit", edit), ("read", {"path": "shop.py"}), ("rewind", {}), ("rewind", {})]
    texts = []
    async with host.client() as client:
        for name, arguments in calls:
            texts.append((await client.call_tool(name, arguments)).content[0].text)
            await until(lambda: all(run.finished for run in host.runs()))
    assert len(host.runs()) == 4
    assert "Put back as at the start: shop.py" in texts[2]
    assert "already as they were" in texts[3]
    assert (host.root / "shop.py").read_text() == before
