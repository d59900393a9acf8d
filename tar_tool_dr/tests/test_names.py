"""Names that exist though no plain definition or export shows them."""

import json

import pytest

KIT = {
    "kit/__init__.py": (
        "from ._core import _Log, helper\nfrom json import *\n__all__ = ['log']\n"
        'def split(text):\n    """Cut it up."""\n    return 1\n'
        "cut = chop = split\nlog = _Log()\nnote = log.add\nloop = loop.again()\nmade = factory()\n"
    ),
    "kit/_core.py": 'class _Log:\n    def add(self, sink): "Add a sink."\ndef helper(): "Help."\n',
    "kit/lazy.py": "def __getattr__(name): ...\n",
}


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("kit.split", "Cut it up."),
        ("kit.helper", "Help."),
        ("kit.chop", "Cut it up."),
        ("kit.cut", "Cut it up."),
        ("kit.log.add", "Add a sink."),
        ("kit.note", "Add a sink."),
    ],
)
async def test_python(install, first, name, summary):
    install("kit", "1.0", KIT)
    found = await first(name)
    assert (found["name"], found["summary"]) == (name, summary)


async def test_absence_is_claimed_only_where_the_source_shows_it(install, ask, first):
    install("kit", "1.0", KIT)
    statuses = [(await ask(f"kit.{name}")).status for name in ("no", "lazy.no", "made.no")]
    assert statuses == ["ok", "unknown", "unknown"]
    assert (await first("kit.loads"))["name"] == "json.loads"


async def test_a_name_added_by_hand_to_an_installed_package(install, site, ask, first):
    install("kit", "1.0", KIT)
    assert not (await ask("kit.extra.go")).data["results"]
    (site / "kit/extra.py").write_text('def go(): "Go."')
    assert (await first("kit.extra.go"))["summary"] == "Go."


async def test_node(workspace, write, first):
    files = {
        "front/index.d.ts": 'export * from "@front/core"\n'
        'declare module "@front/core" { interface Extra {} }',
        "@front/core/index.d.ts": "/** Make a cell. */ export function ref(): void",
        "old/index.js": 'const test = require("./test")\nconst {a: b} = require("./more")\n'
        "module.exports = { test, b }",
        "old/test.js": "/** Test it. */ const test = (x) => x\nmodule.exports = test",
        "old/more.js": "/** An a. */ exports.a = function () {}",
        "web/index.d.ts": 'import { App } from "./app"\n'
        "declare namespace web { export type { App } }\nexport = web",
        "web/app.d.ts": "export interface App { /** Start. */ listen(): void }",
    }
    for name in ("front", "@front/core", "old", "web"):
        files[f"{name}/package.json"] = json.dumps({"name": name, "version": "1.0.0"})
    write(workspace / "node_modules", files)
    write(workspace, {"package.json": '{"name": "app"}'})
    found = await first("front.ref")
    assert (found["import"], found["summary"]) == ('import { ref } from "front"', "Make a cell.")
    summaries = [(await first(name))["summary"] for name in ("old.test", "old.b", "web.App.listen")]
    assert summaries == ["Test it.", "An a.", "Start."]


@pytest.mark.parametrize("question", ["add a sink", "sink"])
async def test_a_question_after_a_name(install, docs, question):
    install("kit", "1.0", KIT)
    for queries in (["kit.split"], ["kit.split", question]):
        async with docs() as ask:
            results = [await ask(query, package="kit") for query in queries]
    assert results[1].data["results"][0]["summary"] == "Add a sink."
