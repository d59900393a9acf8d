"""What a path alone tells about a file."""

import re

from tar_toolkit.projects import language_of as language_of

_TEST_FILE = re.compile(
    r"""(^|/)(
        (_?tests?|testdata|test[-_]data|__(tests|mocks|snapshots|fixtures)__|[\w-]+[-_]tests)/
        | (test_[^/]*|[^/]*_test|tests?)\.py$
        | ([^/]*[._-](test|spec)(-d)?|test(-[^/]*)?)\.[cm]?[jt]sx?$
        | [^/]*_test\.go$
        | [^/]*\.(snap|snapshot|ambr|golden|approved|expected)(\.\w+)?$
        | vendor/.*(test|assert|go-cmp|gomega|ginkgo)
    )""",
    re.X,
)
_RUNNER = re.compile(
    r"""(^|/)(
        (conftest|manage|runtests|run_tests|noxfile|sitecustomize|usercustomize)\.pyc?
        | \.?pytest\.(ini|toml) | tarloop\.toml | \.coveragerc | [^/]*\.pth
        | (vite|vitest|jest|babel)([.-][\w.-]+)?[.-](config|setup|workspace|projects)\b[\w.-]*
        | setupTests\.\w+ | \.babelrc[\w.]* | \.swcrc | \.mocharc[\w.]* | go\.work
        | [^/]*\.dist-info(/.*)?
    )$
    | ^(src/)?(_?pytest|pluggy|unittest|doctest|(site|user)customize|tarloop_tr)(\.pyc?$|/|$)""",
    re.X,
)
_SAMPLE = re.compile(r"(^|/)(docs?|examples?|samples?|fixtures?|\w*templates?)/|\{\{")
_FIXTURE = re.compile(
    r"(^|/)(test[-_]?data|__fixtures__|_*tests?_*/(.*/)?(\w*fixtures?|data|samples?|cases|corpus))/"
)
_BUILT = re.compile(r"(.*?/)??(dist|build|out)/")
_SCRATCH = re.compile(
    r"(^|/)(__pycache__|node_modules|\.(git|tox|nox|venv|hypothesis|vite|DS_Store|coverage))$"
    r"|\.(\w+_cache|tsbuildinfo)$"
)
_INSTALLED = re.compile(r"(^|/)((node_modules|site-packages)/|pyvenv\.cfg$)")
# Programs that neither `cc` nor `sa` reads.
_OTHER_CODE = re.compile(
    r"\.(c|cc|cpp|cxx|h|hpp|cu|m|s|rs|zig|java|kt|scala|cs|swift|dart|rb|php|pl|lua|exs?|hs"
    r"|mm|hh|kts|groovy|gradle|clj|erl|ml|elm|nim|jl|[rR]|f90|sol|coffee|proto|tf|zsh|fish|bat|cmd"
    r"|sh|bash|ps1|pyw|pyx|pxd|pyc|so|wasm|ipynb|vue|svelte|astro)$"
)


def is_other_code(path: str) -> bool:
    return bool(_OTHER_CODE.search(path))


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def is_sample(path: str) -> bool:
    """Whether it lies where files may be broken on purpose."""
    return is_test_file(path) or bool(_SAMPLE.search(path))


def is_fixture(path: str) -> bool:
    """Whether it lies among the inputs of tests."""
    return bool(_FIXTURE.search(path))


def build_folder(path: str) -> str | None:
    """The folder, such as dist, that holds it if it is JavaScript that a build made."""
    found = _BUILT.match(path)
    return found[0][:-1] if found and language_of(path) == "node" else None


def steers_runner(path: str) -> bool:
    """Whether a test runner reads it as settings, or loads it unasked."""
    return bool(_RUNNER.search(path))


def is_plain_data(path: str) -> bool:
    return not (language_of(path) or is_other_code(path) or steers_runner(path))


def is_scratch(path: str) -> bool:
    """Whether it is a tool's cache, or a folder of installed packages."""
    return bool(_SCRATCH.search(path))


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(path))


def within(test: str, selector: str) -> bool:
    """Whether a test's id lies in a folder, a file, a class or a test with cases."""
    rest = test.removeprefix(selector)
    return selector == "." or (rest != test and (not rest or rest[0] in "/:[" or rest[:3] == " > "))
