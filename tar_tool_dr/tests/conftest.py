import shutil
import venv

import pytest

from tarloop import Toolbox


def _write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def write():
    return _write


@pytest.fixture
def site(workspace):
    """The site-packages of the project's own, empty environment."""
    venv.create(workspace / ".venv", symlinks=True)
    return next(workspace.glob(".venv/lib/python*/site-packages"))


@pytest.fixture
def install(site):
    """Lays a distribution out as an installer does, in place of its other versions."""

    def install(name, version, files):
        for old in [*site.glob(f"{name}-*.dist-info"), *site.glob(name)]:
            shutil.rmtree(old)
        info = f"{name}-{version}.dist-info"
        metadata = {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/RECORD": "".join(f"{path},,\n" for path in files),
        }
        _write(site, files | metadata)

    return install


@pytest.fixture
def docs(workspace):
    """Opens a Toolbox with these settings, and gives a function that asks it."""

    class Docs:
        def __init__(self, **settings):
            settings["dr"] = {"wait_s": 250} | settings.get("dr", {})  # The machine may be busy.
            self.box = Toolbox(workspace, tools=["dr"], **settings)

        async def __aenter__(self):
            await self.box.__aenter__()
            return self.ask

        async def __aexit__(self, *error):
            await self.box.__aexit__(*error)

        async def ask(self, query, **arguments):
            return await self.box.call("dr", {"query": query, **arguments})

    return Docs


@pytest.fixture
async def ask(docs):
    async with docs() as ask:
        yield ask


@pytest.fixture
def first(ask):
    async def first(query, **arguments):
        result = await ask(query, **arguments)
        assert result.data.get("results"), result.text
        return result.data["results"][0]

    return first
