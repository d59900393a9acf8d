import pytest

pytestmark = pytest.mark.needs("go")

CODE = """// Package kiln fires clay.
package kiln

type base struct{}

// Cool lowers the heat.
func (b *base) Cool() {}

// A Kiln is an oven.
type Kiln struct {
\tbase
\tHeat int // Degrees inside.
}

// Fire bakes the pots.
//
//go:noinline
func Fire(pots int) error { return nil }
"""


def required(version, more=""):
    return {
        "go.mod": f"module example.com/app\n\nrequire (\n"
        f"\texample.com/Pot/kiln/v2 {version} // why\n)\n{more}"
    }


@pytest.fixture
async def ask(docs, workspace, write, tmp_path):
    write(workspace, required("v2.0.0"))
    other = {
        "kiln_plan9.go": "package kiln\nfunc Elsewhere() {}",
        "gen.go": "//go:build ignore\n\npackage kiln\nfunc Ignored() {}",
        "internal/x/x.go": "package x\nfunc Inner() {}",
    }
    write(tmp_path / "mod/example.com/!pot/kiln/v2@v2.0.0", {"kiln.go": CODE, **other})
    write(
        tmp_path / "mod/example.com/!pot/kiln/v2@v2.1.0",
        {"kiln.go": CODE.replace("pots int", "n int")},
    )
    async with docs(toolchains={"modcache": tmp_path / "mod"}) as ask:
        yield ask


async def test_the_standard_library(first):
    found = await first("http.Server.Shutdown")
    assert found["import"] == 'import "net/http"'
    assert "Shutdown(ctx context.Context) error" in found["signature"]
    assert (await first("trim white space", package="strings"))["name"] == "strings.TrimSpace"


@pytest.mark.parametrize(
    ("query", "summary"),
    [
        ("kiln.Fire", "Fire bakes the pots."),
        ("example.com/Pot/kiln/v2.Kiln.Cool", "Cool lowers the heat."),
        ("kiln.Kiln.Heat", "Degrees inside."),
        ("kiln bake pots", "Fire bakes the pots."),
    ],
)
async def test_a_module(first, query, summary):
    found = await first(query)
    assert (found["doc"], found["version"]) == (summary, "v2.0.0")
    assert found["import"] == 'import "example.com/Pot/kiln/v2"'


async def test_only_what_can_be_imported_here(ask):
    for name in ("Elsewhere", "Ignored", "Inner"):
        assert not (await ask(name, package="kiln")).data["results"]


async def test_the_version_follows_go_mod(workspace, write, ask, first):
    assert (await first("kiln.Fire"))["signature"] == "func Fire(pots int) error"
    write(workspace, required("v2.1.0"))
    assert (await first("kiln.Fire"))["signature"] == "func Fire(n int) error"
    write(workspace, required("v2.9.0"))
    missing = await ask("Fire", package="kiln")
    assert missing.status == "unknown"
    assert "go mod download" in missing.text


async def test_vendored_and_replaced_modules(workspace, write, ask, first, tmp_path):
    await first("kiln.Fire")
    vendored = {
        "modules.txt": "",
        "example.com/Pot/kiln/v2/kiln.go": CODE.replace("bakes", "glazes"),
    }
    write(workspace / "vendor", vendored)
    assert (await first("kiln.Fire"))["summary"] == "Fire glazes the pots."
    write(tmp_path / "private", {"kiln.go": CODE})
    write(workspace, required("v2.0.0", "replace example.com/Pot/kiln/v2 => ../private\n"))
    refused = await ask("Fire", package="kiln")
    assert refused.status == "unknown"
    assert "sandbox.readable" in refused.text


async def test_the_projects_own_packages(workspace, write, first):
    write(workspace, {"internal/oven/oven.go": CODE.replace("kiln", "oven")})
    found = await first("bake pots", package="example.com/app")
    assert found["import"] == 'import "example.com/app/internal/oven"'
    assert found["source"] == "internal/oven/oven.go:18"


async def test_a_package_is_found_by_the_name_that_code_calls_it(workspace, write, tmp_path, first):
    glaze = "package glaze\n\n// Dip coats a pot.\nfunc Dip() {}\n"
    write(tmp_path / "mod/example.com/go-glaze@v1.0.0", {"glaze.go": glaze})
    write(workspace, required("v2.0.0", "require example.com/go-glaze v1.0.0 // indirect\n"))
    write(workspace, {"log/log.go": "package log\n\n// Shout logs loudly.\nfunc Shout() {}\n"})
    found = await first("glaze.Dip")
    assert found["name"] == "example.com/go-glaze.Dip"
    assert found["import"] == 'import "example.com/go-glaze"'
    # The standard library's package of the same name does not hide the project's.
    assert (await first("log.Shout"))["name"] == "example.com/app/log.Shout"
    assert (await first("log.Println"))["name"] == "log.Println"


async def test_members_through_aliases_and_renamed_imports(workspace, write, ask, first):
    code = """package app

import (
\toven "example.com/Pot/kiln/v2"
\t"example.com/Pot/kiln/v2/internal/x"
)

type Stove = oven.Kiln
type Inner = x.Thing
type lid struct{}

// Lift opens it.
func (lid) Lift() {}

type Jar struct{ lid }
type Pan struct{ lid }
"""
    write(workspace, {"app.go": code})
    assert (await first("app.Stove.Cool"))["summary"] == "Cool lowers the heat."
    assert (await ask("app.Inner.Method")).status == "unknown"
    assert (await first("(*kiln.Kiln).Cool"))["name"].endswith("Kiln.Cool")
    for owner in ("Jar", "Pan"):
        assert (await first(f"app.{owner}.Lift"))["name"] == f"example.com/app.{owner}.Lift"


async def test_a_module_is_shown_beside_the_standard_package_of_its_name(
    workspace, write, tmp_path, ask
):
    write(tmp_path / "mod/example.com/log@v1.0.0", {"log.go": "package log\nfunc Fatal() {}\n"})
    write(workspace, required("v2.0.0", "require example.com/log v1.0.0\n"))
    names = {each["name"] for each in (await ask("log.Fatal")).data["results"]}
    assert names == {"log.Fatal", "example.com/log.Fatal"}
