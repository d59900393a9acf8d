"""Talks to the process that holds the model.

mistralrs keeps the interpreter's lock while it loads, cannot be interrupted, and logs to the
terminal. In a process of its own it blocks nothing, and Ctrl-C ends it at once.
"""

import asyncio
import json
import os
import sys
import tempfile
from contextlib import suppress
from typing import Any

from tarloop import Context, Model, ModelError, Reply, Request, Usage, log
from tarloop.events import Progress

from ..chat import split_thinking
from ..failures import overflow
from ..options import Options
from . import prompt

_SAMPLING = ("top_k", "min_p", "presence_penalty", "frequency_penalty")
"""The fields of `models.body` that mistralrs takes."""
_PASSED = (
    *("HOME", "PATH", "TMPDIR", "LANG", "LC_", "XDG_", "PYTHON", "LD_LIBRARY_PATH", "DYLD_"),
    *("HF_", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("MISTRALRS_", "CANDLE_", "RAYON_", "CUDA_"),
)


class Session(Model):
    def __init__(self, name: str, source: str, options: Options, ctx: Context) -> None:
        self.provider, self.name = "local", name
        self._source, self._options = source, options
        self._ctx = ctx

    async def complete(self, request: Request) -> Reply:
        options = self._options
        job: dict[str, Any] = {
            "messages": prompt.chat(request),
            "max_tokens": options.max_output_tokens,
            "temperature": options.temperature,
            "top_p": options.top_p,
            "stop_seqs": list(request.stop) or None,
        }
        job |= {name: options.body[name] for name in _SAMPLING if name in options.body}
        if request.tools:
            job |= {"grammar": prompt.grammar(request.tools), "grammar_type": "lark"}
        load = {"source": self._source, "quantize": options.quantize}
        # A reply in our own form would be shown twice: as it comes, and as a call or an answer.
        on_text = request.on_text if self._ctx.settings.stream and not request.tools else None
        said = await self._ctx.service(Engine).ask(self._ctx, load, job, on_text)
        if "window" in said:
            raise overflow(said["needed"], said["window"])
        reasoning, text = split_thinking(said["reply"])
        text, calls = prompt.read(text) if request.tools else (text, ())
        return Reply(
            text=text,
            calls=calls,
            reasoning=reasoning,
            finish="length" if said["finish"] == "length" else "stop",
            usage=Usage(**said["usage"], cost=0),
        )


class Engine:
    """A Toolbox's worker. It serves one request at a time, and stays loaded between runs."""

    def __init__(self, ctx: Context) -> None:
        self._lock = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115

    async def ask(
        self, ctx: Context, load: dict[str, Any], job: dict[str, Any], on_text: Any
    ) -> dict[str, Any]:
        async with self._lock:
            try:
                return await self._ask(ctx, load, job, on_text)
            except BaseException:
                await self._stop()
                raise

    async def _ask(
        self, ctx: Context, load: dict[str, Any], job: dict[str, Any], on_text: Any
    ) -> dict[str, Any]:
        if not self._process:
            log("info", "starting the embedded model")
            self._process = await asyncio.create_subprocess_exec(
                # -P keeps the current folder, which may be the workspace, off the import path.
                *(sys.executable, "-P", f"{os.path.dirname(__file__)}/worker.py", json.dumps(load)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=self._errors,
                env={k: v for k, v in os.environ.items() if k.upper().startswith(_PASSED)},
                start_new_session=True,
                limit=2**26,
            )
        process = self._process
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(job).encode() + b"\n")
        while (line := await process.stdout.readline()).endswith(b"\n"):
            said: dict[str, Any] = json.loads(line)
            if "progress" in said:
                await ctx.emit(Progress(**said["progress"]))
            elif "error" in said:
                raise ModelError(said["error"])
            elif "text" not in said:
                return said
            elif on_text:
                on_text(said["text"])
        code = await process.wait()
        self._errors.seek(0)
        last = self._errors.read()[-2000:].decode(errors="replace").strip().rpartition("\n")[2]
        why = "It was killed, perhaps for lack of memory." if code == -9 else last
        raise ModelError(f"The embedded model stopped with code {code}. {why}".strip())

    async def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def aclose(self) -> None:
        await self._stop()
        self._errors.close()
