"""What /proc tells of processes and sockets. Where there is no /proc, nothing is found."""

import os
import resource


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # It has just ended.
        return b""


def descendants(pid: int) -> list[int]:
    found = [pid]
    for parent in found:
        try:
            threads = os.listdir(f"/proc/{parent}/task")
        except OSError:
            continue
        for thread in threads:
            found += map(int, _read(f"/proc/{parent}/task/{thread}/children").split())
    return found[1:]


def _total(pids: list[int], file: str, fields: tuple[bytes, ...]) -> int:
    lines = (line for pid in pids for line in _read(f"/proc/{pid}/{file}").splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(fields))


def memory_exceeds(pids: list[int], limit: int) -> bool:
    """By the memory in use: Node and Go reserve far more address space than they ever touch."""
    if 1024 * _total(pids, "status", (b"RssAnon:", b"RssShmem:")) <= limit:
        return False
    # That counts a page once for each fork that shares it. This does not, but is slow to read.
    exact = 1024 * _total(pids, "smaps_rollup", (b"Pss_Anon:", b"Pss_Shmem:"))
    return exact > limit or not exact


def bytes_written(pids: list[int]) -> int:
    """At most this much, by these processes and their ended children, through calls or maps."""
    return max(_total(pids, "io", (field,)) for field in (b"wchar:", b"write_bytes:"))


def machine_tasks() -> int:
    return int(_read("/proc/loadavg").partition(b"/")[2].partition(b" ")[0] or 0)


def limit_tasks(count: int) -> None:
    limits = resource.getrlimit(resource.RLIMIT_NPROC)
    soft, hard = (count if old < 0 else min(old, count) for old in limits)
    resource.setrlimit(resource.RLIMIT_NPROC, (soft, hard))


def bound_sockets() -> set[str]:
    """The absolute paths at which Unix sockets were made."""
    rows = _read("/proc/net/unix").splitlines()
    return {os.fsdecode(row[start + 1 :]) for row in rows if (start := row.find(b" /")) > 0}


def listeners() -> list[tuple[int, int]]:
    """The port and the inode of each listening TCP socket."""
    found = []
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            next(rows)
            for fields in map(str.split, rows):
                if fields[3] != "0A":  # Listeners come first.
                    break
                found.append((int(fields[1].rpartition(":")[2], 16), int(fields[9])))
    return found
