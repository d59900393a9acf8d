"""Seeded property tests: however a manifest is written, it says the same."""

import json
import random

import pytest
from packaging.specifiers import SpecifierSet

from tar_lang_go.packages.module import order
from tar_lang_node.packages.locks import read_locks
from tar_lang_node.packages.manifests import read_manifests
from tar_lang_node.packages.specs import range_of
from tar_lang_python.packages import poetry
from tar_lang_python.packages.manifest import read_manifest
from tar_lang_python.packages.poetry import specifier
from tar_toolkit.packages import ManifestFiles, hosts_only
from tarloop import CannotCheck, Toolbox

ROUNDS = 150


@pytest.fixture
async def files(workspace):
    async with Toolbox(workspace, tools=[]) as box:
        yield ManifestFiles(box.context)


def version(chance, parts=3):
    return ".".join(str(chance.randrange(4)) for _ in range(parts))


def requirement(chance, number):
    """A requirement as someone might type it, and as it should be read."""
    gap = chance.choice(["", " ", "\t"])
    name = chance.choice(["Pkg_{}", "pkg-{}", "PKG.{}"]).format(number)
    extras = chance.choice(["", "[a]", "[a,b]"])
    operator = chance.choice(["", "==", ">=", "~=", "!=", "<"])
    number_ = version(chance) if operator else ""
    marker = chance.choice(["", "; os_name != 'nt'", ' ; python_version >= "3"'])
    typed = f"{name}{gap}{extras}{gap}{operator}{gap}{number_}{marker}"
    return typed, (f"pkg-{number}{extras}{operator}{number_}", bool(marker))


def read(files):
    needs = read_manifest(files, files.root).needs
    return [(str(need), bool(need.requirement.marker), need.where) for need in needs]


def test_requirements_files(files):
    chance = random.Random(1)
    for _ in range(ROUNDS):
        lines, expected = [], []
        for number in range(chance.randrange(1, 6)):
            lines += chance.choices(["", "# a note \\", "  ", "--pre", "-i http://a.test"], k=2)
            typed, meant = requirement(chance, number)
            expected.append((*meant, f"requirements.txt:{len(lines) + 1}"))
            tail = chance.choice(
                ["", "  # why; x==1", " --hash=sha256:0", " \\\n  --hash=sha256:0"]
            )
            lines += (chance.choice(["", "  "]) + typed + tail).split("\n")
        ending = chance.choice(["\n", "\r\n", "\r"])
        text = ending.join(lines) + chance.choice(["", ending])
        encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16"])
        (files.root / "requirements.txt").write_bytes(text.encode(encoding))
        assert read(files) == expected, text


def test_pyproject_files(files):
    chance = random.Random(2)
    for _ in range(ROUNDS):
        lines, expected = ["[project]", 'name = "app"'], []
        for opening in ("", "[project.optional-dependencies]", "[dependency-groups]"):
            lines += [opening, "dependencies = ["]
            for number in range(chance.randrange(3)):
                typed, meant = requirement(chance, number)
                typed = typed.replace("\t", " ")
                lines.append(f"  '{typed}'," if '"' in typed else f'  "{typed}", # "x"')
                expected.append((*meant, f"pyproject.toml:{len(lines)}"))
            lines.append("]")
        text = chance.choice(["\n", "\r\n"]).join(lines)
        (files.root / "pyproject.toml").write_bytes(
            text.encode(chance.choice(["utf-8-sig", "utf-16"]))
        )
        assert read(files) == expected, text


def test_poetry_constraints_allow_what_they_mean():
    chance = random.Random(3)

    def allows(operator, base, found):
        places = {"^": next((i for i, n in enumerate(base) if n), len(base) - 1) + 1, "~": 2}
        kept = min(places[operator], len(base))
        return found >= base and found[:kept] == base[:kept]

    for _ in range(ROUNDS * 10):
        operator, base, found = (
            chance.choice("^~"),
            version(chance, chance.randint(1, 3)),
            version(chance),
        )
        expected = allows(operator, *([*map(int, v.split("."))] for v in (base, found)))
        assert (found in SpecifierSet(specifier(operator + base))) == expected, (operator, base)
        low, high = chance.sample(range(1, 5), 2)
        either = SpecifierSet(specifier(f"^{low}.0 || >={high}, <{high + 1}"))
        assert (found in either) == (int(found[0]) in (low, high))


@pytest.mark.parametrize(
    ("entry", "standard"),
    [
        ({"version": "~=3"}, "a>=3,<4"),
        ({"version": "x"}, "a"),
        ({"version": ">=3.6.*"}, "a>=3.6"),
        ({"python": ">3.9"}, "a; (python_full_version > '3.9')"),
        ({"python": "<3.9.*"}, "a; (python_version < '3.9')"),
    ],
)
def test_forms_that_only_poetry_accepts(entry, standard):
    assert poetry.requirement("a", entry) == standard


def test_poetry_tables(files):
    (files.root / "pyproject.toml").write_text("""[tool.poetry]
name = "app"
extras = { fast = ["B"] }
[tool.poetry.dependencies]
python = "^3.9"
a = "1.2"
b = { version = "~2.1", extras = ["x"], optional = true }
c = [{ version = "<2", python = "<3.8" }, { version = "*", platform = "linux" }]
[tool.poetry.group.test.dependencies]
d = { git = "http://a.test/d.git" }
""")
    needs = read_manifest(files, files.root).needs
    assert [(n.line(), n.group, n.foreign, n.where[-2:]) for n in needs] == [
        ("a==1.2", "", False, ":6"),
        ('b[x]<2.2,>=2.1 ; (extra == "fast")', "extra fast", False, ":7"),
        ('c<2 ; (python_version < "3.8")', "", False, ":8"),
        ('c ; (sys_platform == "linux")', "", False, ":8"),
        ("d", "group test", True, "10"),
    ]


@pytest.mark.parametrize(
    "written",
    [
        {"setup.cfg": "[metadata]\nname = app\n[options]\ninstall_requires =\n  a>=1\n"},
        {"setup.py": "NEEDS = ['a>=1']\nsetup(name='app', install_requires=NEEDS)"},
        {"requirements.txt": "-r other.txt", "other.txt": "-r requirements.txt\na>=1"},
        {
            "pyproject.toml": '[project]\nname = "app"\ndynamic = ["dependencies"]\n'
            '[tool.setuptools.dynamic]\ndependencies = { file = "needs.in" }',
            "needs.in": "a>=1",
        },
    ],
)
def test_other_places_for_requirements(files, written):
    for name, text in written.items():
        (files.root / name).write_text(text)
    manifest = read_manifest(files, files.root)
    assert ([str(need) for need in manifest.needs], manifest.gaps) == (["a>=1"], [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "a[b]>=1 ; os_name == 'nt' \\\n --hash=x\n-e ./x[y]\n-c c.txt\nb @ ."),
        (
            "pyproject.toml",
            '[project]\nname="a"\nversion="1"\ndependencies=["b>=1"]\n[dependency-groups]\n'
            'c=["d"]\n[tool.poetry.dependencies]\ne={version="^1|2.*",path="."}\n'
            '[tool.uv]\nworkspace={members=["x/*"]}\nsources={b={path="x"}}',
        ),
        ("package.json", '{"workspaces": ["a/*"], "dependencies": {"a": "file:.", "b": "^1"}}'),
    ],
)
def test_a_damaged_manifest_is_read_or_refused_by_name(files, name, text):
    chance = random.Random(4)
    reader, refused = read_manifests if name.endswith("json") else read_manifest, 0
    for _ in range(ROUNDS * 3):
        letters = list(text)
        for _ in range(chance.randint(1, 3)):
            letters[chance.randrange(len(letters))] = chance.choice(
                ["", *'"[]{}=*.,;\0\n/1é', "**"]
            )
        (files.root / name).write_text("".join(letters), "utf-8")
        try:
            reader(files, files.root)
        except CannotCheck as error:
            assert name in str(error)
            refused += 1
    assert refused


def test_both_formats_of_npms_lock_give_the_same_tree(files):
    chance = random.Random(5)
    for _ in range(ROUNDS // 3):
        flat = {"": {}}

        def nest(place, depth, flat=flat):
            nested = {}
            for name in chance.sample(["a", "b", "@s/c", "d"], chance.randrange(depth + 1)):
                inner = f"{place}/node_modules/{name}".lstrip("/")
                entry = {"version": version(chance)}
                below = nest(inner, depth - 1)
                needs = dict.fromkeys([*below, "a"], "*")
                flat[inner] = entry | {"dependencies": needs}
                nested[name] = entry | {"requires": needs, "dependencies": below}
            return nested

        nested, trees = nest("", 3), []
        manifest = {"dependencies": dict.fromkeys(nested, "*")}
        (files.root / "package.json").write_text(json.dumps(manifest), "utf-8-sig")
        for lock in ({"dependencies": nested}, {"packages": flat}):
            (files.root / "package-lock.json").write_text(json.dumps(lock))
            trees.append(read_locks(files, files.root, read_manifests(files, files.root))[0][0])
        assert list(trees[0].links) == list(trees[1].links)
        assert {link.target for link in trees[1].links} - {None} == flat.keys() - {""}


def test_no_address_or_file_passes_for_a_range():
    chance = random.Random(6)
    pieces = ["npm:", "a", "@", "/", ":", "^1.0", ".", " ", "git+", "x.tgz", "#", "\\", "\n", "~"]
    for _ in range(ROUNDS * 20):
        if found := range_of("".join(chance.choices(pieces, k=chance.randint(1, 5)))):
            assert not set("/:@#\\\n") & set(found)
            assert not found.startswith(".") and not found.strip().endswith(".tgz")


def test_go_versions_sort_as_go_sorts_them():
    rising = ["v0.0.0-20200101-abc", "v0.9.0", "v0.10.0", "v1.0.0-rc.2", "v1.0.0-rc.10", "v1.0.0"]
    rising.append("v2.0.0+incompatible")
    assert sorted(random.Random(7).sample(rising, len(rising)), key=order) == rising


def test_only_the_host_of_an_address_is_shown():
    chance = random.Random(8)
    for _ in range(ROUNDS):
        login = chance.choice(["", "SECRET@", "me:SECRET@", "me@a.test:SEC@RET@", "me:SEC/RET@"])
        rest = chance.choice(["", "/SECRET/simple/", "/a?token=SECRET", "/@SECRET/a", "#SECRET"])
        before, after = chance.choice(["``", "()", "  "])
        shown = hosts_only(f"at {before}https://{login}host.test:1{rest}{after}")
        assert "SEC" not in shown and "RET" not in shown, (login, rest)
