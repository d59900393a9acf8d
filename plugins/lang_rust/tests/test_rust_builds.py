"""Every version is built from its own content, and no more is built than it needs."""

import asyncio
import os
import random
from pathlib import Path

import pytest

from tar_lang_rust.toolchain import find_rust
from tar_toolkit.runners import RunRequest, TestReport
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view
from tarloop import CannotCheck, Toolbox

pytestmark = pytest.mark.needs("cargo")


def manifest(name, rest=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{rest}'


def library(value):
    return f"#![deny(warnings)]\npub fn value() -> u32 {{\n    {value}\n}}\n"


def outcomes(result):
    return TestReport.from_data(result.data).outcomes


async def run(box, select=(), **request):
    with RunRequest(is_aside=True, **request).applied():
        return await box.call("tr", {"select": list(select)})


def built(box, pattern):
    cache = box.context.service(Sandbox).cache
    outputs = cache.glob(f"cargo-test-*/debug/build/*/*/out/{pattern}")
    return {path: path.stat().st_mtime_ns for path in outputs}


TELLS = '#[test]\nfn tells() { panic!("value {}, data {}.", shop::value(), include_str!("d")) }\n'
SHOP = {
    "Cargo.toml": manifest("shop", '[dependencies]\nbase = { path = "base" }\n'),
    "base/Cargo.toml": manifest("base"),
    "base/src/lib.rs": "",
    "src/lib.rs": library(0),
    "tests/a.rs": TELLS,
    "tests/b.rs": TELLS,
    "tests/d": "0",
}


@pytest.mark.parametrize("is_sandboxed", [True, False])
async def test_each_run_builds_what_it_sees(workspace, write_files, is_sandboxed):
    write_files(workspace, SHOP)
    chance, real = random.Random(3), {"src/lib.rs": 0, "tests/d": 0}

    def content(path, value):
        return (library(value) if path.endswith(".rs") else str(value)).encode()

    async def check(box, kind):
        path, value = chance.choice(list(real)), chance.randrange(3)
        select, files = [chance.choice(["tests/a.rs", "tests/b.rs"])], {path: content(path, value)}
        if kind == "backdated":
            real[path] = value
            Path(workspace, path).write_bytes(files[path])
            os.utime(workspace / path, (1e9, 1e9))
        if kind == "view":
            snapshot = box.context.service(Snapshots).take()
            async with open_view(box.context, snapshot, files) as view:
                result = await view.call("tr", {"select": select})
        else:
            result = await run(box, select, files=files if kind == "replaced" else {})
        seen = real if kind == "real" else real | {path: value}
        assert "value {}, data {}.".format(*seen.values()) in result.text, kind

    async with Toolbox(workspace, sandbox={"enabled": is_sandboxed}) as box:
        await asyncio.sleep(0.05)  # A file newer than this is not trusted to keep its content.
        await check(box, "real")
        dependency = built(box, "libbase*.rlib")
        kinds = ["view", "real", "backdated", *(["replaced"] * is_sandboxed)]
        for kind in chance.sample(kinds * 2, len(kinds) * 2):
            await check(box, kind)
        if is_sandboxed:
            cancelled = asyncio.ensure_future(run(box, files={"src/lib.rs": content(".rs", 9)}))
            await asyncio.sleep(0.2)
            cancelled.cancel()
            await asyncio.gather(*(check(box, kind) for kind in ["replaced", "view", "real"]))
            await asyncio.wait([cancelled])
            assert built(box, "libbase*.rlib") == dependency != {}


async def test_a_mutant_is_judged_by_its_tests(workspace, write_files):
    test = "#[test]\nfn zero() { assert_eq!(shop::value(), 0) }\n"
    write_files(workspace, SHOP | {"tests/a.rs": test, "tests/b.rs": test})
    unused = library("let unused = 1; 0")
    async with Toolbox(workspace) as box:
        for source, expected in [
            (library(1), {"tests/a.rs::zero": "failed"}),
            (library("true"), {"src/lib.rs": "error"}),
            (unused, {"tests/a.rs::zero": "passed", "tests/b.rs::zero": "passed"}),
        ]:
            files = {"src/lib.rs": source.encode()}
            result = await run(box, ["tests/a.rs", "tests/b.rs"], files=files, fail_fast=True)
            assert outcomes(result) == expected, result.text
        write_files(workspace, {"src/lib.rs": unused})
        assert outcomes(await run(box)) == {"src/lib.rs": "error"}


async def test_a_mutant_reaches_the_projects_own_command(workspace, write_files):
    test = "#[test]\nfn zero() { assert_eq!(value(), 0) }\n"
    files = {"Cargo.toml": manifest("shop"), "src/lib.rs": library(0) + test}
    write_files(workspace, files | {".gitignore": "target\n"})
    build = await asyncio.create_subprocess_exec("cargo", "test", "-q", "--lib", cwd=workspace)
    assert await build.wait() == 0
    async with Toolbox(workspace, tr={"command": "cargo test --lib"}) as box:
        result = await run(box, files={"src/lib.rs": (library(1) + test).encode()})
    assert result.status == "fail", result.text


async def test_only_what_holds_the_selected_tests_is_built(workspace, write_files):
    example = "/// ```\n/// assert!(true);\n/// ```\npub fn f() {}\n"
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["a", "b", "c"]\nresolver = "2"\n',
        "a/Cargo.toml": manifest("a"),
        "a/src/lib.rs": f"mod m;\n{example}",
        "a/src/m/mod.rs": "#[test]\nfn t() {}\n#[test]\nfn too() { panic!() }\n",
        "a/tests/x.rs": "#[test]\nfn t() {}\n",
        "a/tests/other.rs": "#[test]\nfn t() {}\n",
        "b/Cargo.toml": manifest("b", "[features]\nmore = []\n"),
        "b/src/lib.rs": '#[test]\nfn t() { assert!(cfg!(feature = "more")) }\n',
        "c/Cargo.toml": manifest("c", '[dependencies]\nb = { path = "../b", features = ["more"] }'),
        "c/src/lib.rs": "",
    }
    write_files(workspace, files)
    async with Toolbox(workspace) as box:
        select = ["a/src/m/mod.rs::t", "a/tests/x.rs::t", "a/src/lib.rs::doc f #1"]
        result = await run(box, select, fail_fast=True)
        assert outcomes(result) == dict.fromkeys(select, "passed"), result.text
        assert {path.name.partition("-")[0] for path in built(box, "*.d")} == {"a", "x"}
        # Alone, this package would lack a feature that it has in the whole suite.
        assert outcomes(await run(box, ["b/src/lib.rs"])) == {"b/src/lib.rs::t": "passed"}


async def test_an_ignored_file_is_itself_again_after_it_was_replaced(workspace, write_files):
    write_files(workspace, SHOP | {".gitignore": "tests/d\n"})
    async with Toolbox(workspace) as box:
        for files, data in [({}, 0), ({"tests/d": b"1"}, 1), ({}, 0)]:
            assert f"data {data}." in (await run(box, ["tests/a.rs"], files=files)).text


async def test_the_toolchain_is_asked_again_when_the_project_names_another(workspace, write_files):
    write_files(workspace, SHOP)
    async with Toolbox(workspace) as box:
        assert await find_rust(box.context) == await find_rust(box.context)
        write_files(workspace, {"rust-toolchain.toml": '[toolchain]\nchannel = "1.1.0"\n'})
        with pytest.raises(CannotCheck, match=r"1\.1\.0"):
            await find_rust(box.context)
