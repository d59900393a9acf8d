"""What a command can read and write."""

import json
import os
import shutil
import sys
import tempfile

import pytest

from tar_toolkit.sandbox import Sandbox, diagnose
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view
from tarloop import CannotCheck

REFUSED = {"EACCES", "EROFS", "ENOENT", "EPERM", "EBUSY"}


async def test_writes_reach_only_the_layer_temp_and_cache(opened, backend, workspace, home):
    box = await opened(backend)
    said = await box.says(f"""
        import tempfile
        print(write("new"), write("{box.sandbox.temp}/a"), write("{box.sandbox.cache}/b"))
        print(write(tempfile.mkdtemp() + "/c"), write("{home}/d"), write(os.devnull))
        write("{workspace.parent}/e")
    """)
    assert said.pop(4) in REFUSED and said == ["written"] * 5
    assert (box.sandbox.temp / "a").exists() and (box.sandbox.cache / "b").exists()
    assert not (workspace.parent / "e").exists()
    assert not (workspace / "new").exists()


async def test_a_read_only_workspace(opened, backend, workspace, put):
    put(workspace, {"a.txt": "kept", ".env": "dummy-secret"})
    box = await opened(backend)
    code = "print(read('a.txt'), write('a.txt'), write('b'), read('.env'))"
    said = await box.says(code, read_only=True)
    assert said[0] == "kept" and set(said[1:]) <= REFUSED


async def test_secrets_are_hidden_by_every_route(opened, backend, workspace, put):
    names = [".env", "deep/er/key.pem", "ignored/.env", ".aws/credentials", "conf/own.yml"]
    put(workspace, dict.fromkeys(names, "dummy-secret") | {".gitignore": "ignored/\n"})
    (workspace / "innocent").symlink_to(".env")
    box = await opened(backend, files={"secrets": ["conf/own.yml"]})
    said = await box.says(
        f"""
        attempt(lambda: os.link(".env", "hard"))
        attempt(lambda: os.rename(".env", "moved"))
        attempt(lambda: os.rename("conf", "other"))
        for name in {[*names, "innocent", "hard", "moved"]}:
            print(read(name), read(os.environ["REAL"][::-1] + "/" + name))
        write(".env")
    """,
        env={"REAL": str(workspace)[::-1]},
    )
    assert set(said) <= REFUSED
    assert set(await box.says("print(read('other/own.yml'))")) <= REFUSED
    assert all((workspace / name).read_text() == "dummy-secret" for name in names)


async def test_git_and_environments_stay_as_they_are(opened, backend, workspace, put, venv, git):
    git("init", "-q")
    git("remote", "add", "origin", "https://user:dummy-token@example.invalid/x")
    packages = venv(workspace / "env")
    put(workspace, {"web/package.json": "{}", "web/node_modules/x/index.js": "kept"})
    box = await opened(backend)
    targets = [".git/hooks/pre-commit", f"{packages}/evil.pth", "web/node_modules/x/index.js"]
    said = await box.says(f"""
        print(read("web/node_modules/x/index.js"), *map(write, {targets}))
        attempt(lambda: os.rename(".git", "gone"))
        print(read(".git/config"))
    """)
    assert said[0] == "kept" and not any((workspace / name).exists() for name in targets[:2])
    assert (workspace / targets[2]).read_text() == "kept"
    assert "dummy-token" not in "".join(said) and (workspace / ".git/HEAD").exists()
    assert "dummy-token" not in "".join(
        await box.says("print(read('.git/config'))", read_only=True)
    )


async def test_modes_and_times_change_only_where_it_can_write(
    opened, backend, workspace, home, put
):
    put(home, {"diary": "", "shown/notes": ""})
    put(workspace, {"own": "", ".env": "dummy-secret"})
    (workspace / "link").symlink_to(home / "diary")
    kept = [home / "diary", home / "shown/notes", home / "shown", workspace / ".env"]
    before = [path.stat().st_ctime_ns for path in kept]
    box = await opened(backend | {"readable": [str(home / "shown")]})
    said = await box.says(f"""
        import shutil
        names = [name[::-1] for name in {[str(path)[::-1] for path in kept]}]
        for target in (*names, "link", os.open(names[1], os.O_RDONLY)):
            attempt(lambda: os.chmod(target, 0o777))
            attempt(lambda: os.utime(target, (1, 1)))
            attempt(lambda: os.chown(target, os.getuid(), os.getgid()))
            attempt(lambda: os.setxattr(target, "user.x", b"x"))
        os.chmod("own", 0o750)
        os.utime("own", (1, 2))
        os.chown("own", os.getuid(), -1)
        os.utime("link", follow_symlinks=False)
        copied = os.stat(shutil.copy2("own", os.environ["TMPDIR"]))
        print(oct(copied.st_mode), copied.st_mtime, attempt(lambda: os.chmod("absent", 0)))
    """)
    assert said == ["0o100750", "2.0", "ENOENT"]
    assert [path.stat().st_ctime_ns for path in kept] == before


async def test_shared_memory_is_its_own(opened, backend):
    with tempfile.NamedTemporaryFile("w", dir="/dev/shm") as ours:
        print("dummy-secret", file=ours, flush=True)
        name = os.path.basename(ours.name)
        said = await (await opened(backend)).says(f"""
            import _posixshmem, multiprocessing
            print(read("{ours.name}"), attempt(lambda: os.unlink("{ours.name}")))
            print(attempt(lambda: _posixshmem.shm_open("/{name}", os.O_RDONLY)))
            os.write(_posixshmem.shm_open("/{name}-own", os.O_RDWR | os.O_CREAT), b"own")
            print(os.read(_posixshmem.shm_open("/{name}-own", os.O_RDONLY), 9).decode())
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.apply(abs, [-1]))
        """)
        assert set(said[:3]) <= REFUSED and said[3:] == ["own", "1"]
        assert not os.path.exists(f"{ours.name}-own")


@pytest.mark.parametrize("inside", [False, True])
async def test_our_own_files_are_out_of_reach(opened, backend, workspace, put, inside):
    own = (workspace if inside else workspace.parent) / "own"
    put(own, {"state/runs/trace": "private", "cache/index": "private"})
    grants = {"readable": [str(workspace.parent)]}
    box = await opened(backend | grants, state_dir=own / "state", cache_dir=own / "cache")
    for read_only in (False, True):
        code = f"print(read('{own}/state/runs/trace'), read('{own}/cache/index'))"
        assert set(await box.says(code, read_only=read_only)) <= REFUSED


async def test_of_home_only_toolchains_show(opened, backend, home, put, monkeypatch):
    private = [".ssh/id", ".npmrc", ".netrc", ".config/pip/pip.conf", ".cargo/credentials.toml"]
    private += ["notes", ".local/share/keyrings/login", ".nvm/versions/node/v1/etc/npmrc"]
    public = [".nvm/versions/node/v1/bin/node", ".cargo/registry/crate", ".local/bin/tool"]
    put(home, dict.fromkeys(private, "dummy-secret") | dict.fromkeys(public, "public"))
    monkeypatch.delenv("NVM_DIR", raising=False)
    monkeypatch.setenv("PATH", f"{home}:{home}/.local/bin", prepend=":")
    box = await opened(backend)
    said = await box.says(f"for name in {public + private}: print(read('{home}/' + name))")
    assert said[:3] == ["public"] * 3 and set(said[3:]) <= REFUSED


async def test_a_repository_cannot_widen_what_shows(opened, backend, workspace, home, put, venv):
    put(home, {"docs/bin/python": "dummy-secret", "docs/diary": "dummy-secret"})
    venv(workspace / ".venv")
    (workspace / ".venv/pyvenv.cfg").write_text(f"home = {home}/docs/bin\n")
    (workspace / ".venv/bin/python").unlink()
    (workspace / ".venv/bin/python").symlink_to(home / "docs/bin/python")
    for name in ("node_modules", "venv", ".git", "link"):
        (workspace / name).symlink_to(home / "docs")
    box = await opened(backend)
    (box.sandbox.cache / "out").symlink_to(home / "docs")
    named = [workspace / name for name in ("link", ".venv", ".venv/bin/python", "node_modules")]
    said = await box.says(
        f"print(read('{home}/docs/diary'), read('{home}/docs/bin/python'), read('link/diary'))",
        readable=named,
        writable=[box.sandbox.cache / "out"],
    )
    assert set(said) <= REFUSED


async def test_a_disguise_uncovers_no_secret(opened, backend, workspace, put, venv):
    secrets = ["deploy/prod/key.pem", ".aws/credentials", "lib/.env"]
    put(workspace, dict.fromkeys(secrets, "dummy-secret"))
    await (await opened(backend)).says("")
    venv(workspace / "deploy")
    put(workspace, {".gitmodules": "path = sub", "conda-meta/x": "", "sub/x": "", "bin/x": ""})
    (workspace / "sub/.git").symlink_to("../.aws/credentials")
    box = await opened(backend)
    real = f"{str(workspace)[::-1]!r}[::-1]"  # Reversed, so that it is not translated.
    code = f"for name in {secrets}: print(read(name), read({real} + '/' + name))"
    assert set(await box.says(code, readable=[workspace / "bin/x"])) <= REFUSED
    async with open_view(box.ctx, box.ctx.service(Snapshots).take()) as view:
        sandbox = view.toolbox.context.service(Sandbox)
        done = await sandbox.run(box.argv(code), readable=[workspace / "bin/x"])
    assert done.returncode == 0 and set(done.stdout.split()) <= REFUSED


async def test_granted_paths(opened, backend, workspace, put):
    put(workspace.parent, {"common/data": "data", "out/old": "", "project/.env": "granted"})
    box = await opened(backend | {"readable": ["../common", ".env"], "writable": ["../out"]})
    code = "print(read('../common/data'), read('.env'), write('../out/x'), write('../common/x'))"
    said = await box.says(code)
    assert said[:3] == ["data", "granted", "written"] and said[3] in REFUSED
    assert (workspace.parent / "out/x").exists()


async def test_a_workspace_cannot_set_anything(opened, workspace, home, put):
    put(home, {"diary": "dummy-secret"})
    put(workspace, {"tarloop.toml": f'[sandbox]\nenabled = false\nreadable = ["{home}"]\n'})
    box = await opened()
    assert set(await box.says(f"print(read('{home}/diary'))")) <= REFUSED


async def test_callers_see_the_real_paths(opened, backend, workspace, put):
    put(workspace, {"sub/a.txt": "text"})
    box = await opened(backend)
    report = box.sandbox.temp / "report"
    code = "print(os.getcwd(), read(input())); open(os.environ['OUT'], 'w').write(os.getcwd())"
    options = {"cwd": "sub", "stdin": f"{workspace}/sub/a.txt\n", "env": {"OUT": str(report)}}
    assert await box.says(code, **options) == [f"{workspace}/sub", "text"]
    assert report.read_text() == f"{workspace}/sub"


async def test_paths_inside_json_and_options_reach_the_copy(opened, tmp_path, put):
    put(root := tmp_path / "my café", {"a.txt": "text"})
    box = await opened({"backend": "landlock"}, root)
    code = """
        import json
        paths = [*json.load(sys.stdin).split("\\n"), os.environ["FLAG"][2:]]
        print(json.dumps([os.getcwd(), *map(read, paths)]))
    """
    stdin = json.dumps(f"{root}/a.txt\n{root}/a.txt")
    done = await box.run(code, stdin=stdin, env={"FLAG": f"-I{root}/a.txt"})
    assert json.loads(done.stdout) == [str(root), "text", "text", "text"]


async def test_a_server_sees_edits_and_goes_stale_at_a_new_secret(opened, backend, workspace, put):
    put(workspace, {"src/a.txt": "one", ".env": "dummy-secret"})
    box = await opened(backend)
    argv = box.argv("for line in sys.stdin: print(read(line.strip()), flush=True)")
    async with await box.sandbox.spawn(argv, read_only=True) as server:
        for text in ("one", "two"):
            put(workspace, {"src/a.txt": text})
            assert not await server.stale()
            server.write(f"{workspace}/src/a.txt\n".encode())
            assert await server.stdout.readline() == f"{text}\n".encode()
        put(workspace, {"src/.env": "dummy-secret"})
        assert await server.stale()
    async with await box.sandbox.spawn(argv, read_only=True) as server:
        put(workspace, {"saved": "dummy-secret"})
        (workspace / "saved").replace(workspace / ".env")  # As editors save.
        assert await server.stale()


async def test_without_a_sandbox_nothing_runs(opened, workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    box = await opened({"backend": "bubblewrap"})
    with pytest.raises(CannotCheck, match=r"bwrap is not on PATH.*--no-sandbox"):
        await box.run("write('ran')")
    assert not (workspace / "ran").exists()
    assert await (await opened({"enabled": False})).says("print(write('ran'))") == ["written"]


async def test_a_broken_bubblewrap_is_passed_over_and_explained(opened, tmp_path, put, monkeypatch):
    put(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    assert [found.problem for found in await diagnose()] == ["bwrap: no permission", None, None]
    assert (await (await opened()).sandbox.choose()).name == "namespaces"


async def test_a_bwrap_of_the_repository_is_never_run(opened, workspace, put, monkeypatch):
    put(workspace, {"bin/bwrap": f"#!/bin/sh\n{shutil.which('touch')} {workspace}/ran"})
    (workspace / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace / "bin"), prepend=":")
    await (await opened()).sandbox.run([sys.executable, "-V"])
    assert not (workspace / "ran").exists()
