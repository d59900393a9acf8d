"""Tells `verify` what is product in a Node project, and what belongs to its tests."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from tar_toolkit.conventions import Conventions, Import, WrittenTest, is_test_input
from tar_toolkit.languages import matches

from .. import NODE, TYPESCRIPT
from . import manifest

if TYPE_CHECKING:
    from tar_toolkit.diagnostics import Diagnostic

_IN_SOURCE_TESTS = "import.meta.vitest"
_IMPORT = re.compile(
    r"""(?: \b(?:import|export)\s+([\w\s{},*$]{1,2000}?)\bfrom\s*
    | (?:\b(?:const|let|var)\s+([\w\s{},:$]{1,2000})=\s*(?:await\s+)?)?\b(?:require|import)\s*\(?\s*
    ) ["']([^"'\n]+)["']""",
    re.X,
)
_TEST = re.compile(r"""(?<![\w.])(?:it|test)(?:\.\w+)?\(\s*(["'`])((?:(?!\1)[^\\\n]){1,300})\1""")
_HOOKS = re.compile(
    r"""(?:setupFiles\w*|global(?:Setup|Teardown)|(?:test)?(?:[Ee]nvironment|[Rr]unner)|preset
    |snapshotSerializers)["']?\s*[:=]\s*(\[[^\]]*\]|\([^)]*\)|[^\n]*)""",
    re.X,
)
_LOADING_OPTION = re.compile(
    r"""[\s"'](?:-[cr]|--(?:config|import|require|loader|setup\w*))[="',\s]*([\w./-]+)"""
)
_LOCAL_IMPORT = re.compile(r"""(?:from|import|require\()\s*["'](\.[^"']+)""")


class NodeConventions(Conventions):
    """A package ships its `files` and its entry points."""

    silencer = re.compile(
        r"@ts-(ignore|expect-error)|@vue-(ignore|expect-error)|\bbiome-ignore(?!-all)"
        r"|\b(es|ox)lint-disable(-next)?(-line)?( +[\w@/, -]*\w)?"
    )
    file_silencer = re.compile(
        r"@ts-nocheck|\bbiome-ignore-all|\b(es|ox)lint-disable(?!-)(?![\s\S]*?lint-enable)"
        r"|(?<=/\*) *eslint(?=\s+[\w@/-]+\s*:)"
    )
    checker_settings = (
        *("[tj]sconfig*.json", "eslint.config.*", ".eslintrc*", ".eslintignore"),
        *(".oxlintrc.json", ".oxlintrc.jsonc", "oxlint.config.*", "eslint-suppressions.json"),
        *("biome.json", "biome.jsonc", "xo.config.*", ".xo-config*"),
        *(".prettierrc*", "prettier.config.*", ".prettierignore"),
    )
    lock_files = (*Conventions.lock_files, "npm-shrinkwrap.json", "bun.lockb", "pnpm-workspace.*")
    package_files = ("index",)
    test_libraries = ("vitest", "@jest/globals", "node:test")
    runner_reference = re.compile(
        r"""\bVITEST\b | JEST_WORKER_ID | NODE_TEST_CONTEXT | \bexpect\.extend\b | __vitest
        | ["'](vitest|@jest/globals|node:test)["'] | \bglobal(This)?\.(expect|test|it)\b
        | \bassert\.\w+\ *=[^=]""",
        re.X,
    )
    case_mark = ""
    build_output = ("dist/", "build/", "out/")
    scratch = (".vite", "*.tsbuildinfo")
    not_file_names = (
        *("node.js", "next.js", "nuxt.js", "nest.js", "vue.js", "react.js", "express.js"),
        *("angular.js", "ember.js", "backbone.js", "three.js", "d3.js", "chart.js", "p5.js"),
        *("solid.js", "alpine.js", "moment.js", "day.js", "video.js", "pdf.js", "highlight.js"),
        *("discord.js", "ethers.js", "web3.js", "electron.js"),
    )

    def shipped(self, project: Mapping[str, str]) -> Sequence[str] | None:
        return manifest.shipped(project)

    def is_test(self, path: str) -> bool:
        stem = posixpath.splitext(path)[0]
        return super().is_test(path) or stem in self._loaded or self._takes_over(path, stem)

    def _takes_over(self, path: str, stem: str) -> bool:
        """Whether it is new, and imports may find it first, as `calc.js` beside `calc.ts`."""
        before, after = self.versions.before, self.versions.after
        twins = (base + suffix for base in (stem, f"{stem}/index") for suffix in NODE.suffixes)
        is_new_source = path.endswith(NODE.suffixes) and path not in before
        return is_new_source and any(twin in before and twin in after for twin in twins)

    @cached_property
    def _loaded(self) -> set[str]:
        """The files, without their suffixes, that the start's settings make a runner load."""
        found = set()
        for path in self.versions.before:
            folder, name = posixpath.split(path)
            if name == "package.json":
                text = str(manifest.test_part(manifest.parsed(self.versions.before[path])))
            elif matches(name, NODE.test_settings):
                text = self.versions.before[path]
            else:
                continue
            words = re.findall(r"[\w./-]+", " ".join(_HOOKS.findall(text)))
            words += _LOADING_OPTION.findall(text)
            if ".config." in name:
                words += _LOCAL_IMPORT.findall(text)
            for word in words:
                target = posixpath.normpath(f"./{folder}/{word}")
                found |= {target, posixpath.splitext(target)[0]}
        return found

    def with_tests(self, path: str, code: str, tests: str) -> str:
        if posixpath.basename(path) == "package.json":
            return manifest.with_tests(code, tests)
        # Vitest's tests in a source file stand at its end, from the line that first names them.
        own, wanted = (text[_start_of_tests(text) :] for text in (code, tests))
        return code if own == wanted else code.removesuffix(own) + wanted

    def checker_part(self, path: str, text: str) -> object:
        if posixpath.basename(path) == "package.json":
            package = manifest.parsed(text)
            keys = ("eslintConfig", "eslintIgnore", "xo", "standard", "prettier")
            return [package[key] for key in keys if key in package] or None
        if path.endswith(".json") and '"compilerOptions"' in text:
            return text
        return super().checker_part(path, text)

    def imports(self, text: str) -> Iterable[Import]:
        for imported, required, specifier in _IMPORT.findall(text):
            module = re.sub(r"^(\.\.?/|[@~#]/|#)+|\.[cm]?[jt]sx?$|/$", "", specifier)
            names = frozenset(re.findall(r"[\w$]+", imported or required))
            yield Import(module if module.strip(".") else "index", names)

    def written_tests(self, text: str) -> Sequence[WrittenTest]:
        return [
            WrittenTest(start[2], text[start.end() : after.start() if after else None], False)
            for start, after in pairwise([*_TEST.finditer(text), None])
            if start and not re.search(r"[$%]", start[2])  # Such a title is computed.
        ]

    def excuse(self, error: Diagnostic) -> str | None:
        if is_test_input(error.path) and error.path.endswith(TYPESCRIPT):
            return None  # The project's build reads it.
        return super().excuse(error)

    def excluded_from_coverage(self, path: str, text: str) -> Set[int]:
        from .coverage import excluded_lines

        return excluded_lines(self.versions.before, path, text)


def _start_of_tests(text: str) -> int:
    mark = text.find(_IN_SOURCE_TESTS)
    return len(text) if mark < 0 else text.rfind("\n", 0, mark) + 1
