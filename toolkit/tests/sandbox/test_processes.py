"""Variables, limits, and the end of a process tree."""

import asyncio
import fcntl
import itertools
import os
import random
import sys

import pytest

from tar_toolkit.sandbox.output import Capture, Reader
from tarloop import CannotCheck

DAEMON = """
    import fcntl, time
    if not os.fork():
        os.setsid()
        if not os.fork():
            lock = open(os.environ["LOCK"], "w")
            fcntl.flock(lock, fcntl.LOCK_EX)
            print("started", flush=True)
            lock.write("held")
            lock.flush()
            time.sleep(100)
        os._exit(0)
    while read(os.environ["LOCK"]) != "held":
        time.sleep(0.01)
"""
WAITING = DAEMON + "    time.sleep(100)"


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def is_free(lock):
    """The daemon holds this lock for as long as it lives."""
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


@pytest.fixture
def lock(tmp_path):
    (tmp_path / "locks").mkdir()
    (path := tmp_path / "locks/lock").touch()
    return path


def holding(lock):
    return {"env": {"LOCK": str(lock)}, "writable": [lock.parent]}


async def test_a_daemon_ends_with_the_call(opened, any_backend, lock):
    done = await (await opened(any_backend)).run(DAEMON, **holding(lock))
    assert (done.returncode, done.stdout, done.timed_out) == (0, "started\n", False)
    assert is_free(lock)


async def test_a_time_out_ends_the_tree_and_keeps_the_output(opened, any_backend, lock):
    box = await opened(any_backend)
    script = f"setsid flock {lock} sleep 100 & echo started; sleep 100"
    done = await box.sandbox.run(["sh", "-c", script], timeout_s=0.5, **holding(lock))
    assert (done.returncode, done.stdout, done.timed_out) == (137, "started\n", True)
    assert is_free(lock)


async def test_cancelling_ends_the_tree(opened, any_backend, lock):
    call = asyncio.create_task((await opened(any_backend)).run(WAITING, **holding(lock)))
    await until(lock.read_text)
    assert not is_free(lock)
    call.cancel()
    await asyncio.wait([call])
    assert is_free(lock)


async def test_the_tree_ends_when_we_are_killed(opened, any_backend, workspace, lock, tmp_path):
    argv = (await opened(any_backend)).argv(WAITING)
    host = f"""
import asyncio, site
site.addsitedir({os.path.dirname(pytest.__path__[0])!r})
from tarloop import Toolbox
from tar_toolkit.sandbox import Sandbox
sandbox = Toolbox({str(workspace)!r}, tools=[], sandbox={any_backend}).context.service(Sandbox)
asyncio.run(sandbox.run({argv}, env={holding(lock)["env"]}, writable=[{str(lock.parent)!r}]))
"""
    env = os.environ | {"TMPDIR": str(tmp_path)}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", host, env=env)
    try:
        await until(lock.read_text)
        assert not is_free(lock)
    finally:
        process.kill()
        await process.wait()
    await until(lambda: is_free(lock))


async def test_servers_end_with_the_toolbox(opened, lock):
    box = await opened()
    server = await box.sandbox.spawn(box.argv(WAITING), **holding(lock))
    await server.stdout.readline()
    await box.box.services.close()
    assert is_free(lock) and await server.stale()


async def test_variables_are_allow_listed(opened, any_backend, monkeypatch):
    for name in ("OPENAI_API_KEY", "MY_GATEWAY_0", "PG_API_KEY"):
        monkeypatch.setenv(name, "dummy-123")
    monkeypatch.setenv("PGHOST", "granted")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/users/own/bin", prepend=":")
    box = await opened(any_backend | {"variables": ["PG*", "MODEL_KEY"]})
    monkeypatch.setenv("MODEL_KEY", "dummy-123-model")
    box.box.secrets.append("dummy-123-model")
    done = await box.sandbox.run(["env"])
    assert "PGHOST=granted" in done.stdout and "/users/own/bin" in done.stdout
    assert "dummy-123" not in done.stdout
    if sys.prefix != sys.base_prefix:
        assert f"{sys.prefix}/bin" not in done.stdout and "VIRTUAL_ENV" not in done.stdout


async def test_our_process_is_out_of_reach(opened, backend):
    said = await (await opened(backend)).says(f"""
        print(read("/proc/{os.getpid()}/environ"), attempt(lambda: os.kill({os.getpid()}, 0)))
        import resource
        print(attempt(lambda: resource.prlimit({os.getpid()}, resource.RLIMIT_CORE)))
        print(*os.listdir("/proc/self/fd"))
        print(read("/proc/self/status").split("CapEff:")[1].split()[0])
    """)
    assert set(said[:3]) <= {"EACCES", "EPERM", "ENOENT", "ESRCH"}
    assert said[3:] == ["0", "1", "2", "3", "0" * 16]


async def test_nothing_waits_for_a_key(opened, any_backend, monkeypatch):
    monkeypatch.setenv("GIT_PAGER", "less")
    code = "print(os.environ['GIT_PAGER'], os.isatty(1), read('/dev/tty')); input()"
    done = await (await opened(any_backend)).run(code)
    assert done.stdout.split() == ["cat", "False", "ENXIO"] and "EOFError" in done.stderr


async def test_huge_output_keeps_its_start_and_end(opened, backend):
    code = "print('start', 'x' * 30_000_000, 'end')"
    done = await (await opened(backend)).run(code, max_output=1000)
    assert done.cut and done.stdout.startswith("start") and done.stdout.endswith("end\n")
    assert "29,999,011 bytes cut" in done.stdout and len(done.stdout) < 1100


async def test_memory_is_limited_by_use_not_by_reserve(opened, backend):
    box = await opened(backend | {"memory_mb": 40})
    reserve = "import mmap, time; kept = mmap.mmap(-1, 1 << 30); time.sleep(0.25); print('fine')"
    assert await box.says(reserve) == ["fine"]
    done = await box.run("import time; os.fork(); data = b'x' * (30 << 20); time.sleep(20)")
    assert "memory_mb = 80" in done.exceeded


async def test_the_number_of_processes_is_limited(opened, any_backend):
    sandbox = (await opened(any_backend | {"max_processes": 8})).sandbox
    done = await sandbox.run(["sh", "-c", "for n in $(seq 12); do sleep 20 & done; wait"])
    assert done.returncode == 137 and "max_processes = 16" in done.exceeded
    assert sandbox.blame(done.output) == done.exceeded


async def test_the_kernel_limits_tasks_too(opened, backend):
    code = "import resource; print(resource.getrlimit(resource.RLIMIT_NPROC)[1])"
    few, more = [await (await opened(backend | {"max_processes": n})).says(code) for n in (8, 500)]
    assert 0 < int(few[0]) < int(more[0])


async def test_disk_use_is_limited(opened, any_backend):
    box = await opened(any_backend | {"disk_mb": 2})
    done = await box.run("""
        import time
        for number in range(200):
            open(f"part{number}", "wb").write(bytes(1 << 20))
            time.sleep(0.01)
    """)
    assert done.returncode == 137 and "disk_mb = 4" in done.exceeded


async def test_folders_in_memory_are_limited(opened, backend):
    said = await (await opened(backend | {"memory_mb": 40})).says("""
        for folder in ("/tmp", "/dev/shm", "/dev", ""):
            chunks = [bytes(1 << 20)] * 41
            print(attempt(lambda: open(f"{folder}/tarloop-test", "wb").writelines(chunks)))
    """)
    assert set(said) <= {"ENOSPC", "EROFS", "EACCES"}


async def test_a_call_outlasts_a_process_that_is_slow_to_die(opened, backend, lock):
    """The kernel frees a process's memory before it closes its files."""
    code = DAEMON.replace('print("started", flush=True)', "os.close(1); os.close(2); x = HEAP")
    await (await opened(backend)).run(code.replace("HEAP", "b'x' * (150 << 20)"), **holding(lock))
    assert lock.read_text() == "held" and is_free(lock)


async def test_descriptors_and_tasks_stay_flat(opened, backend):
    sandbox, counts = (await opened(backend)).sandbox, []
    for _ in range(2):
        await asyncio.gather(*(sandbox.run(["true"], network=not n) for n in range(4)))
        await asyncio.sleep(0)
        counts.append((len(os.listdir("/proc/self/fd")), len(asyncio.all_tasks())))
    assert counts[1] <= counts[0]


async def test_input_exit_codes_and_missing_programs(opened, any_backend):
    sandbox = (await opened(any_backend)).sandbox
    data = "é" * 500_000
    runs = [sandbox.run(["cat"], stdin=data), sandbox.run(["true"], stdin=data)]
    runs += [sandbox.run(["sh", "-c", script]) for script in ("exit 7", "kill -SEGV $$")]
    done = await asyncio.gather(*runs)
    assert done[0].stdout == data and [each.returncode for each in done] == [0, 0, 7, 139]
    with pytest.raises(CannotCheck, match="no such program"):
        await sandbox.run(["no-such-program"])
    with pytest.raises(CannotCheck, match="Cannot start"):
        await sandbox.run(["true"], cwd="no-such-folder")


def test_output_is_the_same_however_it_is_chunked():
    chance = random.Random(1)
    for _ in range(300):
        data = b"".join(chance.choices([b"/a/ab", b"/a", b"/", b"b", b"\n"], k=30))
        capture = Capture(10_000)
        reader = Reader(capture.feed, (b"/a/ab", b"/real"))
        cuts = [0, *sorted(chance.sample(range(len(data)), 8)), len(data)]
        for start, end in itertools.pairwise(cuts):
            reader.data_received(data[start:end])
        reader.connection_lost(None)
        assert capture.text().encode() == data.replace(b"/a/ab", b"/real")
