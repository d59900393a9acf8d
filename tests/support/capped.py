"""Runs Python under a cap on memory and CPU time, to show that a refusal is cheap."""

import subprocess
import sys
import textwrap

_CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, ({memory_mb} << 20, {memory_mb} << 20))
resource.setrlimit(resource.RLIMIT_CPU, ({cpu_s}, {cpu_s}))
"""


def capped(code, *arguments, memory_mb=512, cpu_s=10):
    """What `code` prints. The test fails if it raises or goes past a cap."""
    source = _CAPS.format(memory_mb=memory_mb, cpu_s=cpu_s) + textwrap.dedent(code)
    command = [sys.executable, "-c", source, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "MemoryError" not in done.stdout + done.stderr
    return done.stdout


def capped_call(workspace, tool, arguments, **caps):
    """The status and text of one call. `arguments` is Python source, so it can be vast."""
    code = f"""
        import asyncio, sys
        from tarloop import Toolbox

        async def main():
            async with Toolbox(workspace=sys.argv[1], approve=True) as box:
                result = await box.call({tool!r}, {arguments})
                print(result.status, result.text)

        asyncio.run(main())
    """
    status, _, text = capped(code, workspace, **caps).partition(" ")
    return status, text
