"""`dep` on Cargo projects, with a registry of the tests' own."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tarloop import Toolbox

pytestmark = pytest.mark.needs("cargo")
MANIFEST = '[package]\nname = "{}"\nversion = "{}"\nedition = "2021"\n\n[dependencies]\n'
APP = MANIFEST.format("app", "0.1.0")


class Registry(SimpleHTTPRequestHandler):
    def do_GET(self):
        token, given = Path(self.directory, "token"), self.headers["Authorization"]
        if token.exists() and given != token.read_text():
            self.send_error(401, explain=f"No: {given}")  # As careless servers do, it repeats it.
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def publish(registry, name, version, code="", more="", **needs):
    listed = "".join(f'{key} = "{wanted}"\n' for key, wanted in needs.items())
    manifest = MANIFEST.format(name, version).replace("\n\n", f"\n{more}\n") + listed
    (crate := registry / f"crates/{name}/{version}/download").parent.mkdir(parents=True)
    with tarfile.open(crate, "w:gz") as archive:
        for path, text in {"Cargo.toml": manifest, "src/lib.rs": code}.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    usual = {"features": [], "optional": False, "default_features": True, "kind": "normal"}
    record = {"name": name, "vers": version, "features": {}, "yanked": False}
    record["deps"] = [{"name": key, "req": wanted, **usual} for key, wanted in needs.items()]
    record["cksum"] = hashlib.sha256(crate.read_bytes()).hexdigest()
    (page := registry / name[:2] / name[2:4] / name).parent.mkdir(parents=True, exist_ok=True)
    with page.open("a") as lines:
        lines.write(json.dumps(record) + "\n")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A CARGO_HOME whose settings put the tests' registry in place of the default one."""
    (registry := tmp_path / "registry").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Registry, directory=registry))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    write(registry, {"config.json": json.dumps({"dl": f"{url}/crates"})})
    for minor in (1, 2):
        publish(registry, "leaf", f"1.{minor}.0", f"pub const N: u8 = {minor};")
    publish(registry, "twig-end", "1.0.0", "pub use leaf::N;", leaf="1.1")
    publish(registry, "twig-end", "1.1.0", "pub use leaf::N;", leaf="1.2")
    publish(registry, "later", "1.0.0", more='rust-version = "1.999"\n')
    for name in list(os.environ):
        if name.startswith("CARGO_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TARLOOP_CACHE_DIR", str(tmp_path / "my cache"))
    settings = f'[source]\ncrates-io.replace-with = "own"\nown.registry = "sparse+{url}/"\n'
    write(tmp_path / "home/.cargo", {"config.toml": settings})
    yield tmp_path / "home/.cargo"
    server.shutdown()
    server.server_close()


@pytest.fixture
def fetch(workspace, home, tmp_path):
    def fetch(files):
        write(workspace, files)
        subprocess.run(["cargo", "fetch", "-q"], cwd=workspace, check=True)

    fetch({"Cargo.toml": APP + 'twig-end = "1"\n', "src/lib.rs": ""})
    publish(tmp_path / "registry", "leaf", "1.3.0", "pub const N: u8 = 3;")
    return fetch


@pytest.fixture
async def dep(workspace, fetch):
    def contents():
        return {path: path.read_bytes() for path in workspace.rglob("*") if path.is_file()}

    async def dep(action, *packages, **more):
        before = contents()
        result = await box.call("dep", {"action": action, "packages": packages, **more})
        assert contents() == before
        return result

    async with Toolbox(workspace, tools=["dep"]) as box:
        yield dep


async def test_check(dep, fetch, workspace, home):
    assert (await dep("check")).status == "pass"
    for needs, told in [
        ('twig-end = "1"\nlater = "1"', "Cargo.toml:8: needs later ^1, which Cargo.lock lacks"),
        ('twig-end = "2"', 'has no version that fits twig-end = "^2"'),
        ('twig-end = "=1.0.0"', "Cargo.lock: does not match the manifests"),
    ]:
        write(workspace, {"Cargo.toml": APP + needs})
        result = await dep("check")
        assert (result.status, told in result.text) == ("fail", True), result.text
    fetch({"Cargo.toml": APP + 'twig-end = "1"\nlater = "1"'})
    assert "later 1.0.0 needs Rust 1.999" in (await dep("check")).text
    for absent in (home / "registry", workspace / "Cargo.lock"):
        absent.rename(absent.with_name("away"))
        result = await dep("check")
        assert (result.status, "cargo fetch" in result.text) == ("unknown", True), result.text


async def test_why_with_and_without_downloads(dep, home):
    chain = "Cargo.toml:7 -> twig-end 1.1.0 (^1) -> leaf 1.2.0"
    assert f"{chain} (^1.2)" in (await dep("why", "leaf")).text
    assert "1 chain to twig-end" in (await dep("why", "twig_end")).text
    (home / "registry").rename(home / "away")
    assert chain in (await dep("why", "leaf")).text
    result = await dep("why", "leav")
    assert (result.status, "Did you mean leaf?" in result.text) == ("ok", True), result.text


async def test_try(dep, workspace, home, tmp_path):
    # The repository's own settings are not used: with these, nothing would resolve.
    write(workspace, {".cargo/config.toml": '[source.own]\nregistry = "sparse+file:///none/"\n'})
    downloads = sorted(home.rglob("*"))
    for requests, status, told in [
        (["leaf"], "pass", "leaf 1.2.0 -> 1.3.0"),
        (["twig-end@1.0.0"], "pass", "twig-end 1.1.0 -> 1.0.0"),
        (["leaf@1.1.0"], "fail", "going back: twig-end 1.1.0 -> 1.0.0"),
        (["leaf@1.1.0", "twig-end@1.1.0"], "fail", "conflicts:"),
        (["leaf@7"], "fail", "cannot be resolved"),
        (["absent"], "fail", "no matching package"),
        (["--config=x"], "error", "options are refused"),
    ]:
        result = await dep("try", *requests)
        assert (result.status, told in result.text) == (status, True), result.text
    assert sorted(home.rglob("*")) == downloads
    (tmp_path / "registry/le/af/leaf").write_text("")
    assert (await dep("try", "later")).status == "unknown"


async def test_a_private_registry_gets_the_token_and_the_result_does_not(dep, home, tmp_path):
    url = (home / "config.toml").read_text().split('"')[-2]
    settings = f'source.crates-io.replace-with = "own"\nregistries.own.index = "{url}"\n'
    settings += 'registry.global-credential-providers = ["cargo:token"]\n'
    login = '[registries.own]\ntoken = "s3cret-word"\n'
    write(home, {"config.toml": settings, "credentials.toml": login})
    index = json.loads((tmp_path / "registry/config.json").read_text()) | {"auth-required": True}
    write(tmp_path / "registry", {"config.json": json.dumps(index)})
    for token, status in (("another", "unknown"), ("s3cret-word", "pass")):
        write(tmp_path / "registry", {"token": token})
        result = await dep("try", "twig-end@1.0.0")
        assert result.status == status and "s3cret" not in result.model_dump_json(), result.text


async def test_install(workspace, home):
    write(workspace, {"Cargo.toml": APP + 'twig-end = "1" # Needed.\n', "src/lib.rs": ""})
    async with Toolbox(workspace, tools=["dep"], approve=True) as box:
        refused = await box.call("dep", {"action": "install", "packages": ["leaf@9"]})
        assert refused.status == "fail" and not (workspace / "Cargo.lock").exists()
        added = await box.call("dep", {"action": "install", "packages": ["leaf@1.1.0"]})
        assert "+leaf 1.1.0, +twig-end 1.0.0" in added.text
        assert (await box.call("dep", {"action": "check"})).status == "pass"
    manifest = (workspace / "Cargo.toml").read_text()
    assert 'leaf = "=1.1.0"' in manifest and "# Needed." in manifest


async def test_a_member_stands_for_its_workspace(dep, fetch):
    fetch(
        {
            "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\ndependencies.twig-end = "1"\n',
            "crates/app/Cargo.toml": APP + "twig-end.workspace = true\n",
            "crates/app/src/lib.rs": "",
        }
    )
    assert (await dep("check", path="crates/app")).status == "pass"
    assert "crates/app/Cargo.toml:7 -> twig-end" in (await dep("why", "leaf")).text
    assert "twig-end 1.1.0 -> 1.0.0" in (await dep("try", "twig-end@1.0.0")).text


async def test_the_tests_run_on_the_new_version(dep, workspace):
    write(workspace, {"src/lib.rs": "#[test]\nfn two() { assert_eq!(twig_end::N, 2); }\n"})
    result = await dep("try", "leaf@1.3.0", run_tests=True)
    assert (result.status, "It breaks 1 test" in result.text) == ("fail", True), result.text
