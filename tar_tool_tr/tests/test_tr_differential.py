"""Over random edits, a warm `tr` and the runner's own command agree on every verdict."""

import os
import random
import subprocess
from dataclasses import dataclass

import pytest

NAMES = ("alpha", "bravo", "delta")


@dataclass
class Language:
    edits: int
    fixed: dict
    source: tuple
    """A path and a text, with NAME and VALUE in them. So is `test`, which passes if they agree."""
    test: tuple
    command: str


LANGUAGES = {
    "python": Language(
        24,
        {"conftest.py": "import pytest\n@pytest.fixture\ndef zero():\n    return 0\n"},
        ("NAME.py", "import fractions\ndef value():\n    return VALUE\n"),
        (
            "test_NAME.py",
            "import NAME\ndef test_it(zero):\n    assert NAME.value() == VALUE + zero\n",
        ),
        "{python} -B -m pytest -q --tb=no --assert=plain -p no:cacheprovider",
    ),
    "node": Language(
        15,
        {"package.json": '{"scripts": {"test": "node --test"}}'},
        ("NAME.js", "exports.value = VALUE;\n"),
        (
            "NAME.test.js",
            'require("node:test")("it", () => '
            'require("assert").equal(require("./NAME.js").value, VALUE));\n',
        ),
        "node --test",
    ),
    "go": Language(
        10,
        {"go.mod": "module shop\n\ngo 1.21\n"},
        ("NAME.go", "package shop\nfunc NAME() int { return VALUE }\n"),
        (
            "NAME_test.go",
            'package shop\nimport "testing"\n'
            "func Test_NAME(t *testing.T) { if NAME() != VALUE { t.Fail() } }\n",
        ),
        "go test -count=1 ./...",
    ),
}


class Editor:
    def __init__(self, project, language, rng):
        self.project, self.language, self.rng = project, language, rng
        project.write(language.fixed)
        for name in NAMES:
            self.repair(name)
        self.git("init", "-q")
        self.git("add", ".")

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.project.root, check=True)

    def path(self, kind, name):
        return self.project.root / kind[0].replace("NAME", name)

    def put(self, kind, name, value):
        self.path(kind, name).write_text(kind[1].replace("NAME", name).replace("VALUE", value))

    def any_kind(self):
        return self.rng.choice([self.language.source, self.language.test])

    def repair(self, name):
        value = str(self.rng.randint(1, 3))
        self.put(self.language.source, name, value)
        self.put(self.language.test, name, value)

    def same_size_and_time(self, name):
        if (path := self.path(kind := self.any_kind(), name)).exists():
            before = path.stat()
            self.put(kind, name, str(self.rng.randint(1, 3)))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def syntax_error(self, name):
        self.put(self.any_kind(), name, "(")

    def delete(self, name):
        self.path(self.any_kind(), name).unlink(missing_ok=True)

    def rename(self, name):
        if (path := self.path(kind := self.any_kind(), name)).exists():
            path.replace(self.path(kind, self.rng.choice(NAMES)))

    def fixture(self, name):
        if (path := self.project.root / "conftest.py").exists():
            path.write_text(path.read_text()[:-2] + self.rng.choice("001") + "\n")

    def checkout(self, name):
        self.git("checkout", "-q", "--", ".")

    def edit(self):
        breaking = [self.syntax_error, self.delete, self.rename, self.fixture]
        edits = [*breaking, *[self.same_size_and_time, self.repair, self.checkout] * 3]
        (edit := self.rng.choice(edits))(self.rng.choice(NAMES))
        return edit.__name__


@pytest.mark.needs("git", "node", "go")
@pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)
async def test_the_warm_verdict_equals_the_cold_one(project, language, tmp_path):
    editor = Editor(project, language, random.Random(int(os.environ.get("SEED", 3))))
    command = language.command.format(python=project.python).split()
    # Only the libraries get bytecode, so the project's is always fresh.
    subprocess.run([project.python, "-m", "compileall", "-q", project.site], check=True)
    verdicts, history, known = [], [], {}
    async with project.box() as box:
        await box.call("tr")
        # Go's build cache goes by content, and takes ten seconds to fill, so the two share one.
        caches = box.settings.cache_dir.glob("sandbox/*/go-build")
        cache = max(caches, key=lambda path: path.stat().st_mtime, default=tmp_path)
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GOCACHE": str(cache)}
        for _ in range(language.edits * int(os.environ.get("ROUNDS", 1))):
            history.append(editor.edit())
            warm = await box.call("tr")
            files = tuple((p.name, p.read_text()) for p in sorted(project.root.glob("[!.]*")))
            if files not in known:
                cold = subprocess.run(command, cwd=project.root, env=env, capture_output=True)
                known[files] = "fail" if cold.returncode else "pass"
            assert warm.status == known[files], (history, warm.text)
            verdicts.append(warm.status)
    assert min(verdicts.count("pass"), verdicts.count("fail")) >= language.edits // 5
