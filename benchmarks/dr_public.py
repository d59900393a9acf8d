"""Questions that people asked on Stack Overflow (CC BY-SA), with the names that answer them.

Python's are the titles in CoNaLa (Yin, Deng, Chen, Vasilescu and Neubig, 2018), whose annotators
picked the code that answers each. A question counts if such code calls one function, apart from
glue such as `print`, and that function is installed. A hash of its id deals it to a part.

Go's and JavaScript's are from three readers' lists of much-voted questions, in the words of their
links. Their answers, in dr_labels/, are model-labelled. They are few, so all are held out.

Each source is cloned into the benchmarks' cache.
"""

import ast
import builtins
import hashlib
import io
import json
import re
import subprocess
import sys
import warnings
import zipfile
from collections import defaultdict
from pathlib import Path

from corpus import CACHE, building
from dr_corpus import SEED, Question, project

LABELS = Path(__file__).with_name("dr_labels")
CONALA = "conala-corpus/conala-corpus.github.io", "1c4cfe1e21ba3081f03f535adefba91e4efd644b"
LISTS = {
    "go": [
        ("jaychenthinkfast/stackoverflow-go-top-qa", "e5f1ea9c8553a48f18112246cacf066f0739c65e")
    ],
    "typescript": [
        ("simongong/js-stackoverflow-highest-votes", "3edc5a953866070dcc2ebddb0b51e74582ec92a3"),
        ("buynao/stackoverflow-js-top-qa", "fff4cccbc9c603e7b9aff9fb86599a16570cd0d3"),
    ],
}
_GLUE = {"print", "list", "tuple", "dict", "range", "len", "items", "keys", "values"}
_PACKAGES = {"np": "numpy", "pd": "pandas"}
_MODULES = {*sys.stdlib_module_names, "numpy", "pandas", "requests", "flask", "yaml"} - {
    *("string", "array", "code", "this", "antigravity")
}
"""Less those whose names are more often a variable's, or whose import does something."""
_OWNERS = {  # The classes that a method may belong to, by what the question or its code mentions.
    r"pandas|data ?frame|\bdf|\bpd\.": (
        "pandas.DataFrame",
        "pandas.Series",
        "pandas.core.strings.accessor.StringMethods",
        "pandas.api.typing.DataFrameGroupBy",
    ),
    r"numpy|\bnp\.": ("numpy.ndarray", "numpy"),
    r"django|matplotlib|plot|selenium|soup|sqlalchemy|flask|tkinter|qt": (),
    r"\bdate|time": ("datetime.datetime", "datetime.date", "str", "list"),
    r"byte|decode": ("bytes", "str"),
    "": ("str", "list", "dict", "set"),
}
_INSTALLED = """
import json, pkgutil, sys
def exists(name):
    try:
        return callable(pkgutil.resolve_name(name if name.partition(".")[0] not in dir(__builtins__)
                                             else "builtins." + name))
    except Exception:
        return False
print(json.dumps([name for name in json.load(sys.stdin) if exists(name)]))
"""


def public_questions() -> list[Question]:
    """Their parts are `tuning` and `held-out`."""
    return [*_python(), *_listed("typescript"), *_listed("go")]


def _git(source: tuple[str, str], *words: str) -> bytes:
    name = "dr-" + source[0].replace("/", "-")
    with building(name) as folder:
        if folder:
            clone = ["git", "clone", "-q", "--bare", f"https://github.com/{source[0]}", str(folder)]
            subprocess.run(clone, check=True)
    return subprocess.check_output(["git", "-C", CACHE / name, *words])


def _listed(language: str) -> list[Question]:
    link = r"stackoverflow.com/questions/([0-9]+)/([a-z0-9-]+)"
    texts = [_git(source, "grep", "-hoE", link, source[1]) for source in LISTS[language]]
    titles = dict(re.findall(link, b"".join(texts).decode()))
    lines = (LABELS / f"{language}.txt").read_text().splitlines()
    return [
        Question(language, titles[number].replace("-", " "), tuple(names), "held-out")
        for number, *names in (line.split() for line in lines if not line.startswith("#"))
    ]


def _python() -> list[Question]:
    data = _git(CONALA, "show", f"{CONALA[1]}:conala_annotations.v1.0.zip")
    titles: dict[int, str] = {}
    answers: dict[int, set[str]] = defaultdict(set)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in ("train", "test"):
            for row in json.loads(archive.read(f"examples.annotated.{part}.json")):
                titles[row["question_id"]] = row["intent"]
                answers[row["question_id"]].update(_meanings(row["intent"], row["snippet"]))
    python = project("python") / ".venv/bin/python"
    names = json.dumps(sorted(set().union(*answers.values())))
    installed = json.loads(
        subprocess.check_output([python, "-c", _INSTALLED], input=names.encode())
    )
    return [
        Question(
            "python", titles[number], tuple(f"={name}" for name in sorted(accepted)), _part(number)
        )
        for number in sorted(answers)
        if (accepted := answers[number].intersection(installed))
    ]


def _part(number: int) -> str:
    return ("tuning", "held-out")[hashlib.sha256(f"{SEED} {number}".encode()).digest()[0] % 2]


def _meanings(title: str, code: str) -> list[str]:
    """The names that the code's one call may have. None if it has no call, or several."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(code))
    except SyntaxError:  # Python 2.
        return []
    called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    called = {name for name in called if name.rpartition(".")[2] not in _GLUE}
    if len(called) != 1:
        return []
    first, dot, rest = called.pop().partition(".")
    if "._" in f".{rest}":  # As in `x.__str__()`, which says nothing of what x is.
        return []
    if not dot:
        return [first] if hasattr(builtins, first) else []
    first = _PACKAGES.get(first, first)
    if first in _MODULES:
        return [f"{first}.{rest}", f"datetime.datetime.{rest}"][: 1 + (first == "datetime")]
    owners = next(o for sign, o in _OWNERS.items() if re.search(sign, f"{title} {code}", re.I))
    return [f"{owner}.{rest.rpartition('.')[2]}" for owner in owners]
