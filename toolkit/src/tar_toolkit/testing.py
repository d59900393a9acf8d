"""The contract that every language pack keeps, as a check for its author's tests."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from tarloop import CannotCheck, Result, Toolbox

from . import languages
from .git import run_git

__all__ = ["check_language"]

_COMMITTER = ("user.name=tarloop", "user.email=tarloop@example.invalid")


def check_language(
    name: str,
    *,
    files: Mapping[str, str],
    source: str,
    wrong: str,
    broken: str,
    symbol: str | None = None,
    **options: Any,
) -> None:
    """Try an installed language pack on a small project, through the real tools.

    Each capability that the pack has is tried. Call this from a test that is not async.

    Args:
        name: The pack's name.
        files: A project that compiles and whose tests pass, by relative path.
        source: The path of one of its sources, which the tests exercise.
        wrong: Another text for that file, which compiles but fails a test.
        broken: Another text for that file, which does not compile.
        symbol: A name that the file defines, for a pack with `syntax`.
        options: As for `Toolbox`, such as a table of settings.

    Raises:
        AssertionError: The pack breaks its contract. The message lists each broken rule.
    """
    pack = languages.named(name)
    assert pack, f"No language pack {name!r} is installed. `tarloop plugins` says what is."
    with TemporaryDirectory(prefix="tarloop-contract-") as folder:
        home = Path(folder).resolve()
        trial = _Trial(pack, home / "workspace", files, source)
        options = {"state_dir": home / "state", "cache_dir": home / "cache", **options}
        trial.check_record()
        if not trial.problems:
            asyncio.run(trial.check_tools(wrong, broken, symbol, options))
    if trial.problems:
        listed = "".join(f"\n- {rule}: {how}" for rule, how in trial.problems.items())
        raise AssertionError(f"The language pack {name!r} breaks its contract:{listed}")


class _Trial:
    def __init__(
        self, pack: languages.Language, root: Path, files: Mapping[str, str], source: str
    ) -> None:
        self.problems: dict[str, str] = {}
        self._pack, self._root, self._files, self._source = pack, root, files, source
        for path, text in files.items():
            self._write(path, text)

    def check_record(self) -> None:
        pack, source = self._pack, self._source
        for suffix in pack.suffixes:
            if (owner := languages.language_of(f"name{suffix}")) is not pack:
                why = f"belongs to {owner.title}" if owner else "needs one dot, at its start"
                self._break("suffixes", f"{suffix!r} {why}")
        if not source.endswith(pack.suffixes):
            self._break("suffixes", f"none fits {source}")
        if languages.is_test_file(source):
            self._break("product", f"{source} is taken for a test")
        for capability in filter(pack.has, get_args(languages.Capability)):
            try:
                pack.load(capability)
            except CannotCheck as error:
                self._break("loads", str(error))

    async def check_tools(
        self, wrong: str, broken: str, symbol: str | None, options: dict[str, Any]
    ) -> None:
        right, has = self._files[self._source], self._pack.has
        self._git("init")
        self._commit(right)
        async with Toolbox(self._root, **options) as self._box:
            if has("checkers"):
                await self._expect("compiles", right, "cc", "pass")
                if self._source not in (await self._expect("errors", broken, "cc", "fail")).text:
                    self._break("errors", f"cc did not name {self._source}")
                await self._expect("fresh", wrong, "cc", "pass")
            if has("runner"):
                await self._expect("passes", right, "tr", "pass")
                await self._expect("fails", wrong, "tr", "fail")
                await self._expect("unbuilt", broken, "tr", "fail", "unknown")
                await self._expect("refuses", wrong, "verify", "fail")
                self._commit(wrong)
                await self._expect("verifies", right, "verify", "pass")
            if has("syntax") and symbol:
                self._write(self._source, right)
                found = await self._box.call("cs", {"query": symbol, "mode": "def"})
                if f"{self._source}:" not in found.text:
                    self._break("defines", f"cs did not find {symbol}: {found.text[:300]}")

    async def _expect(self, rule: str, text: str, tool: str, *statuses: str) -> Result:
        """Give the source this text, and call a tool."""
        self._write(self._source, text)
        result = await self._box.call(tool, {})
        if result.status not in statuses:
            self._break(
                rule, f"{tool} gave {result.status}, not {statuses[0]}: {result.text[:400]}"
            )
        return result

    def _write(self, path: str, text: str) -> None:
        (file := self._root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")

    def _commit(self, text: str) -> None:
        self._write(self._source, text)
        self._git("add", ".")
        self._git("commit", "--allow-empty", "--message", "Start")

    def _git(self, *words: str) -> None:
        run_git(self._root, *words, env={"PATH": os.environ["PATH"]}, config=_COMMITTER)

    def _break(self, rule: str, how: str) -> None:
        self.problems.setdefault(rule, how)
