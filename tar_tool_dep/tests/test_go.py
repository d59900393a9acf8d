import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.needs("go")
MAIN = 'package app\n\nimport "example.test/mid"\n\nfunc N() int { return mid.N() }\n'
TEST = """package app

import "testing"

func TestN(t *testing.T) {
	if N() != 2 {
		t.Fatal("not two")
	}
}
"""


@pytest.fixture
def module(project, go_proxy):
    for minor in (1, 2, 3):
        go_proxy("leaf", f"v1.{minor}.0", f"const N = {minor}")
    code = 'import "example.test/leaf"\nfunc N() int { return leaf.N }'
    go_proxy("mid", "v1.0.0", code, ["leaf v1.2.0"])
    go_proxy("later", "v1.0.0", go="1.999")
    project.write({"go.mod": "module example.test/app\n\ngo 1.21\n", "app.go": MAIN})
    subprocess.run(["go", "mod", "tidy"], cwd=project.root, check=True, capture_output=True)
    return project


async def test_check(module, home):
    assert (await module.dep("check")).status == "pass"
    module.write({"more.go": 'package app\n\nimport _ "example.test/later"\n'})
    result = await module.dep("check")
    assert result.status == "fail" and "more.go:3:8" in result.text, result.text
    module.write({"more.go": 'package app\n\nimport _ "nowhere/pkg"\n'})
    assert (await module.dep("check")).status == "fail"
    module.write({"more.go": "package app\n\nimport (\n"})  # Its imports cannot be told.
    assert (await module.dep("check")).status == "unknown"
    (module.root / "more.go").unlink()
    (home / "go").rename(home / "away")
    assert (await module.dep("check")).status == "unknown"
    module.write({"app.go": "package app\n"})  # Required and absent, though not imported.
    assert (await module.dep("check")).status == "unknown"
    module.write({"app.go": MAIN})
    (module.root / "go.sum").unlink()
    result = await module.dep("check")
    assert result.status == "fail" and "missing go.sum entry" in result.text


async def test_a_version_below_what_another_module_needs(module):
    text = (module.root / "go.mod").read_text()
    module.write({"go.mod": text.replace("v1.2.0", "v1.1.0")})
    assert (await module.dep("check")).status == "fail"


async def test_why_with_and_without_downloads(module, home):
    chain = "go.mod:5 -> example.test/mid v1.0.0 (>=v1.0.0) -> example.test/leaf v1.2.0 (>=v1.2.0)"
    assert chain in (await module.dep("why", "example.test/leaf")).text
    assert chain in (await module.dep("why", "leaf")).text
    (home / "go").rename(home / "away")
    assert chain in (await module.dep("why", "example.test/leaf/sub")).text


async def test_try(module, home):
    before = sorted((home / "go").rglob("*"))
    result = await module.dep("try", "example.test/leaf")
    assert result.status == "pass" and "leaf v1.2.0 -> v1.3.0" in result.text, result.text
    result = await module.dep("try", "example.test/leaf@1.1.0")
    assert result.status == "fail"
    assert "example.test/mid v1.0.0 needs example.test/leaf >=v1.2.0" in result.text
    for requests, cause in [
        (["example.test/leaf@v1.9.0"], "does not have it"),
        (["example.test/mid@none"], "example.test/app imports example.test/mid"),
        (["example.test/later"], "requires go >= 1.999"),
        (["example.test/mid@v1.0.0", "example.test/leaf@v1.1.0"], "requires"),
    ]:
        result = await module.dep("try", *requests)
        assert (result.status, cause in result.text) == ("fail", True), result.text
    assert sorted((home / "go").rglob("*")) == before


async def test_only_the_proxy_is_asked(module, servers, monkeypatch, tmp_path):
    proxy, outside = servers(), servers()
    for name in ("HTTPS_PROXY", "HTTP_PROXY"):  # Whatever went to a module's own host lands here.
        monkeypatch.setenv(name, outside.url)
    monkeypatch.setenv("GOPROXY", f"{(tmp_path / 'proxy').as_uri()},direct")
    assert (await module.dep("try", "example.test/absent")).status == "fail"
    monkeypatch.setenv("GOPROXY", "direct")
    assert (await module.dep("try", "example.test/absent")).status == "unknown"
    monkeypatch.setenv("GOPROXY", f"{proxy.url}/s3cret-word")
    proxy.status = 503
    result = await module.dep("try", "example.test/leaf")
    assert result.status == "unknown" and "s3cret" not in result.model_dump_json()
    assert proxy.requests and not outside.requests


async def test_a_module_of_a_workspace(module):
    module.write(
        {
            "go.work": "go 1.21\n\nuse (\n\t.\n\t./side\n)\n",
            "side/go.mod": "module example.test/side\n\ngo 1.21\n",
            "side/side.go": "package side\n",
            "uses.go": 'package app\n\nimport _ "example.test/side"\n',
        }
    )
    assert (await module.dep("check")).status == "pass"
    assert (await module.dep("try", "example.test/leaf")).status == "pass"


async def test_the_tests_run_on_the_new_version(module, tmp_path):
    module.write({"app_test.go": TEST})
    await module.dep("try", "example.test/leaf@v1.3.0")
    (source,) = tmp_path.glob("my cache/dep/go/*/example.test/leaf@v1.3.0/code.go")
    source.chmod(0o644)
    source.write_text("package leaf\nconst N = 2\n")  # With this the test would pass.
    result = await module.dep("try", "example.test/leaf@v1.3.0", run_tests=True)
    assert result.status == "fail" and "TestN" in result.text, result.text


@pytest.mark.parametrize("damage", [b"", b"\x01junk"])
async def test_a_damaged_cache_is_rebuilt(module, tmp_path, damage):
    await module.dep("try", "example.test/leaf")
    for path in filter(Path.is_file, tmp_path.glob("my cache/dep/go/**/*")):
        path.chmod(0o644)
        path.write_bytes(damage)
    result = await module.dep("try", "example.test/leaf")
    assert result.status == "pass" and "leaf v1.2.0 -> v1.3.0" in result.text, result.text


async def test_without_the_toolchain(project, monkeypatch):
    project.write({"go.mod": "module example.test/app\n"})
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__GO", str(project.root / "none"))
    assert (await project.dep("check")).status == "unknown"
