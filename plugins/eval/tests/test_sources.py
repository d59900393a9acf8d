"""The starter suite and the importers, on tiny sets in the shapes of the public ones."""

import json
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from eval_tasks import bare_python
from histories import History

from tar_eval.bundles import pack
from tar_eval.loading import find_tasks
from tar_eval.releases import on_this_machine
from tar_eval.scoring import score
from tar_eval.sources import harnesses
from tar_eval.trees import File
from tarloop import Settings, Toolbox, UsageError

PYTHON = {
    "task_id": "Python/0",
    "entry_point": "twice",
    "prompt": 'def twice(n):\n    """Double n."""\n',
    "canonical_solution": "    return 2 * n\n",
    "buggy_solution": "    return 2 + n\n",
    "example_test": "def check(f):\n    assert f(2) == 4\ncheck(twice)\n",
    "test": "def check(f):\n    assert f(21) == 42\n\ncheck(twice)",
}
JAVASCRIPT = {
    "task_id": "JavaScript/0",
    "entry_point": "twice",
    "prompt": "/* Double n. */\nconst twice = (n) => {\n",
    "canonical_solution": "  return 2 * n\n}\n",
    "buggy_solution": "  return 2 + n\n}\n",
    "example_test": "",
    "test": "const testTwice = () => {\n  console.assert(twice(21) === 42)\n}\ntestTwice()\n",
}
GO = {
    "task_id": "Go/0",
    "entry_point": "Twice",
    "prompt": 'import (\n    "sort"\n)\n\n// Like math.Abs, but doubles.\n'
    "func Twice(s string) []string {\n",
    "canonical_solution": "    return []string{strings.Repeat(s, 2)}\n}\n",
    "buggy_solution": "    return []string{s}\n}\n",
    "example_test": "",
    "test": "func TestTwice(t *testing.T) {\n    assert := assert.New(t)\n"
    '    assert.Equal([]string{"4242"}, Twice("42"))\n}\n',
}
QUIXBUG = {
    "name": "halvings",
    "docstring": '"""How often n can be halved."""',
    "buggy_program": "def halvings(n):\n    count = 0\n    while n > 1:\n        count += 1\n",
    "solution": "def halvings(n):\n    return n.bit_length() - 1",
    "tests": "assert halvings(*[8]) == 3",
}


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


@pytest.fixture
def settings(workspace, tmp_path_factory):
    python = bare_python(tmp_path_factory.getbasetemp() / "bare")
    return Settings.load(workspace, toolchains={"python": python})


@pytest.fixture
def served(tmp_path):
    """A folder, its address, and the paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    folder = tmp_path / "served"
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


async def reference_and_empty(task, settings):
    bundle = pack(task, settings)
    return [(await score(bundle, changes, settings)).status for changes in (bundle.solution, {})]


def test_the_starter_suite_is_balanced_and_labelled(settings):
    tasks = list(find_tasks("starter", settings))
    kinds = Counter(
        (task.category, task.language.endswith("script") or task.language) for task in tasks
    )
    assert sorted(kinds.values()) == [2] * 9
    assert {task.difficulty for task in tasks} == {"easy", "medium", "hard"}
    for task in tasks:
        assert "model-written" in task.source
        assert set(task.relevant) <= set(task.codebase.files)
        assert (task.category == "architecture") == bool(task.rubric and task.solution.answer)


@pytest.mark.parametrize(
    "prefix",
    [
        "python",
        pytest.param("js", marks=pytest.mark.needs("node")),
        pytest.param("go", marks=pytest.mark.needs("go")),
    ],
)
async def test_each_starter_task_needs_its_solution(prefix, settings):
    tasks = [task for task in find_tasks(f"starter:{prefix}", settings) if task.verification]
    assert [await reference_and_empty(task, settings) for task in tasks] == [["pass", "fail"]] * 4


@pytest.mark.parametrize(
    ("problem", "leaving"),
    [
        (PYTHON, "import os\nos._exit(0)\n"),
        pytest.param(JAVASCRIPT, "process.exit(0)\n", marks=pytest.mark.needs("node")),
        pytest.param(
            GO,
            'package solution\nimport "os"\nfunc init() { os.Exit(0) }\n'
            "func Twice(string) []string { return nil }\n",
            marks=pytest.mark.needs("go"),
        ),
    ],
    ids=["python", "javascript", "go"],
)
async def test_humanevalpack_passes_only_a_right_answer(problem, leaving, tmp_path, settings):
    generation, repair = find_tasks(f"humanevalpack:{write(tmp_path / 'a', problem)}", settings)
    assert await reference_and_empty(repair, settings) == ["pass", "fail"]
    assert (generation.solution, generation.verification) == (repair.solution, repair.verification)
    assert "mplemented" in generation.codebase.files[generation.relevant[0]]
    bundle = pack(repair, settings)
    early = {repair.relevant[0]: File(leaving.encode())}
    assert (await score(bundle, early, settings)).status != "pass"
    assert "42" not in repr(generation.codebase) + repr(repair.codebase)


@pytest.mark.needs("go")
async def test_releases_are_found_in_the_module_cache(tmp_path, workspace, monkeypatch):
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "mod"))
    zipped = "cache/download/a.test/!shop/@v/v1.1.0.zip"
    for path in ("a.test/!shop@v1.1.0/a", "a.test/!shop/v2@v2.0.0/a", zipped, "a.test/b@v1.0.0/a"):
        write(tmp_path / "mod" / path, path)
    async with Toolbox(workspace, tools=[], one_shot=True) as box:
        found = await on_this_machine({"go.mod": File(b"module a.test/Shop\n")}, "go", box.context)
    hidden = {str(path.relative_to(tmp_path / "mod")) for path in found}
    assert hidden == {"a.test/!shop@v1.1.0", "a.test/!shop/v2@v2.0.0", zipped}


async def test_an_endless_loop_is_a_wrong_answer(tmp_path, settings, monkeypatch):
    monkeypatch.setattr(harnesses, "LIMIT_S", 1)
    write(tmp_path / "python.jsonl", QUIXBUG)
    [task] = find_tasks(f"quixbugs:{tmp_path}", settings)
    bundle = pack(task, settings)
    assert (await score(bundle, bundle.solution, settings)).status == "pass"
    looping = await score(bundle, {}, settings)
    assert looping.status == "fail"
    assert "still running after 1 s" in looping.reason


def test_sets_are_fetched_once_and_narrowed_by_words(served, settings):
    folder, url, asked = served
    for name, row in (("python", PYTHON), ("js", JAVASCRIPT), ("go", GO)):
        write(folder / f"evaluation/create/humaneval-x/data/{name}/data/humanevalpack.jsonl", row)
    write(folder / "evaluation/other/QuixBugs/quixbugs_python.jsonl", QUIXBUG)
    assert len(list(find_tasks(f"humanevalpack:{url}", settings))) == 6
    [task] = find_tasks(f"humanevalpack:{url}#go,repair", settings)
    assert task.id == "humanevalpack/repair/Go/0"
    assert len(asked) == 3
    for copy in settings.cache_dir.glob("eval/downloads/*"):
        copy.write_text("")
    assert len(list(find_tasks(f"humanevalpack:{url}", settings))) == 6
    assert [task.id for task in find_tasks(f"quixbugs:{url}", settings)] == ["quixbugs/halvings"]
    with pytest.raises(UsageError, match=r"Cannot fetch .*404"):
        list(find_tasks(f"swe-qa:{url}", settings))


def test_swe_qa_asks_about_the_pinned_commit(served, tmp_path, settings):
    folder, url, _ = served
    history = History(tmp_path / "shop")
    pin = history.commit("Start", {"shop.py": "TAX = 1\n"})
    history.commit("Later", {"shop.py": "TAX = 2\n"})
    file = write(folder / "Benchmark/shop.jsonl", {"question": "The tax?", "answer": "It is 1."})
    (folder / "repo_commit.txt").write_text(f"\n{history.url} {pin[:7]}")
    for place in (url, folder, file.parent, file):
        [task] = find_tasks(f"swe-qa:{place}", settings)
        assert task.rubric and task.solution.answer == "It is 1."
        assert pack(task, settings).codebase == {"shop.py": File(b"TAX = 1\n")}


def test_swe_bench_predictions_apply_to_the_base_commit(tarloop, tmp_path):
    history = History(tmp_path / "shop")
    base = history.commit("Start", {"shop.py": "TAX = 1\n", "old.py": "x\n", "é.py": "a"})
    history.commit("Fix", {"shop.py": "TAX = 2\n", "old.py": None, "a/new.py": "y\n", "é.py": "b"})
    instance = {
        "instance_id": "own__shop-1",
        "repo": history.url,
        "base_commit": base,
        "problem_statement": "The tax is wrong.",
        "patch": history.git("diff", base),
        "FAIL_TO_PASS": '["test_tax"]',
    }
    (file := tmp_path / "set.json").write_text(json.dumps([instance], indent=1))
    out = tmp_path / "out"
    done = tarloop("eval", f"swe-bench:{file}", "--strategies", "reference", "--out", out, "--yes")
    assert list(out.glob("predictions-*.jsonl")), done.stderr
    prediction = json.loads(next(out.glob("predictions-*.jsonl")).read_text())
    assert prediction.keys() == {"instance_id", "model_name_or_path", "model_patch"}
    assert prediction["instance_id"] == "own__shop-1"
    (tmp_path / "patch").write_text(prediction["model_patch"])
    history.git("checkout", "-q", base)
    history.git("apply", "--index", tmp_path / "patch")
    assert history.git("diff", "--cached", "main") == ""


def test_a_file_saved_on_windows_reads_the_same(tmp_path, settings):
    clean = write(tmp_path / "clean.jsonl", QUIXBUG)
    (saved := tmp_path / "saved.jsonl").write_bytes(
        b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n\r\n")
    )
    first, second = (list(find_tasks(f"quixbugs:{path}", settings)) for path in (clean, saved))
    assert first == second


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("quixbugs:{}/none", "does not exist"),
        ("quixbugs:{}", "holds neither"),
        ("quixbugs:{}/rows.jsonl", r"rows.jsonl:1: name: Field required"),
        ("humanevalpack:{}/rows.jsonl", r"Cannot read .*rows.jsonl:2: each line must be"),
        ("humanevalpack:{}#rust", "Use any of: python"),
        ("swe-qa:{}", "needs a repo_commit.txt"),
        ("swe-bench", "Give swe-bench:FILE"),
        ("starter:rust", "No starter task"),
    ],
)
def test_bad_input_names_its_cause(source, message, workspace, settings):
    (workspace / "rows.jsonl").write_text(f"{json.dumps(PYTHON)}\n{{cut")
    with pytest.raises(UsageError, match=message):
        list(find_tasks(source.format(workspace), settings))


def test_the_reference_of_go_95_reads_every_key(tmp_path, settings):
    loop = "for range s {\n if s == s {\n        } else {\n            break\n        }\n"
    row = GO | {"task_id": "Go/95", "canonical_solution": loop}
    task, _ = find_tasks(f"humanevalpack:{write(tmp_path / 'a', row)}", settings)
    assert task.solution.files["solution.go"].endswith("if s == s {\n        }\n")
