import json
import os
import random
import re

import pytest

from tarloop import Toolbox


async def test_definitions_and_source_come_before_tests(cs, write, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write(
        {
            "README.md": "Call total.\n",
            "a_test.go": "total()\n",
            "src/a.py": "print(total(), total())\n",
            "src/z.py": "x = 1\ndef total():\n    return total\n",
        }
    )
    assert (await cs("total")).text == (
        "`total`: 5 lines in 4 files.\n"
        "src/z.py:2:5: def total():\n"
        "  3:12: return total\n"
        "src/a.py:1:7: print(total(), total())\n"
        "a_test.go:1:1: total()\n"
        "README.md:1:6: Call total.\n"
        "--- src/z.py\n2|def total():\n3|    return total\n"
        "Searched 4 files."
    )


async def test_a_cut_keeps_the_total_the_definition_and_other_files(cs, write):
    write({"a.py": "use(total)\n" * 5_000 + "def total(): ...\n", "b.py": "total()\n"})
    result = await cs("total")
    shown = len(result.data["matches"])
    assert result.truncated and result.data["total"] == 5_002 and len(result.text) < 2_100
    assert f"{5_002 - shown:,} more not shown" in result.text
    assert "def total" in result.text and "b.py:1:1" in result.text
    assert len((await cs("total", limit=300)).data["matches"]) == 300


async def test_what_is_left_out_is_told_and_secrets_stay_hidden(cs, write, workspace, tmp_path):
    (tmp_path / "outside.txt").write_text("needle")
    (workspace / "link.txt").symlink_to(tmp_path / "outside.txt")
    os.mkfifo(workspace / "pipe")
    write(
        {
            ".gitignore": "build/\n",
            ".env": "needle",
            "build/out.js": "needle",
            "logo.png": b"\0needle",
            "dump.sql": b"x" * (9 << 20) + b"\nneedle",
            "a.txt": "needle",
        }
    )
    result = await cs("needle")
    assert [match["path"] for match in result.data["matches"]] == ["a.txt"]
    assert result.data["left_out"] == {"binary": 1, "over 8 MB": 1, "ignored": 1, "linked": 1}
    assert "dump.sql" in result.text and ".env" not in result.text
    for named in ("dump.sql", "build/out.js"):
        assert (await cs("needle", path=named)).data["total"] == 1
    for refused in (".env", "link.txt", "..", "build", ".en*", "pipe"):
        assert (await cs("needle", path=refused)).status == "error"
    assert (await cs(".env", "files")).data["total"] == 0


@pytest.mark.parametrize(
    ("encoding", "ending"),
    [
        ("utf-8", "\r\n"),
        ("utf-8-sig", "\n"),
        ("utf-16", "\r\n"),
        ("utf-8", "\r"),
    ],
)
async def test_files_as_people_save_them(cs, write, places, encoding, ending):
    source = "née = '€'; café = f(1)\n\f\ndef top():\n    return 'é', f(café)\n"
    write({"a.py": source.replace("\n", ending).encode(encoding)})
    assert places(await cs("café")) == ["a.py:1:12", "a.py:4:19"]
    assert places(await cs("€")) == ["a.py:1:8"]
    assert places(await cs("café", "refs")) == ["a.py:1:12", "a.py:4:19"]
    assert places(await cs("café", "def")) == ["a.py:1:12"]
    assert places(await cs(r"^n\w+|\bcafé\)$", "regex")) == ["a.py:1:1", "a.py:4:19"]
    assert places(await cs("f($A)", "ast")) == ["a.py:1:19", "a.py:4:17"]
    assert places(await cs("top():\n    return")) == ["a.py:3:5"]
    assert places(await cs(r"top\(\):\n\s+return", "regex")) == ["a.py:3:5"]


async def test_a_file_in_another_encoding_is_searched_and_named(cs, write, places):
    write({"a.py": "née = 1; café = f(1)\n".encode("cp1252")})
    assert places(await cs("f(1)")) == ["a.py:1:17"]
    assert "Only ASCII can be found in 1 not saved as UTF-8 (a.py)" in (await cs("café")).text


async def test_a_very_long_line_is_shown_around_the_match(cs, write, places):
    write({"app.min.js": "é;" * 200_000 + "needle();\x1b[2J" + "b;" * 200_000})
    for mode in ("text", "regex"):
        result = await cs("needle", mode)
        assert places(result) == ["app.min.js:1:400001"]
        assert "needle();" in result.text and "\x1b" not in result.text and len(result.text) < 400


@pytest.mark.parametrize(
    ("pattern", "columns"),
    [
        (r"(?<=self\.)\w+(?=\()", [6]),
        (r"(?<!other\.)save", [6]),
        (r"save(?!_all)", [6]),
        (r"(?<=other|self)\.", [5]),
        (r"(?=other)?self", [1]),
        (r"(?!(?=other))s", [1]),
        (r"(?P<other>s)a", [6]),
        (r"(?:other){0,1}s(?=a)", [6]),
    ],
)
async def test_only_text_that_a_group_requires_narrows_a_regex(cs, write, pattern, columns):
    write({"a.txt": "self.save()\n"})
    assert [match["column"] for match in (await cs(pattern, "regex")).data["matches"]] == columns


async def test_a_pathological_regex_ends_and_says_what_it_missed(cs, write):
    write({"bad.txt": "a" * 60 + "!\n", "good.txt": "aa\n"})
    result = await cs("^(a|aa)+(?!.)", "regex")
    assert result.status == "unknown" and not result.data["complete"]
    assert "timed out (bad.txt)" in result.text and "good.txt:1:1" in result.text


@pytest.mark.parametrize(
    ("arguments", "status", "told"),
    [
        ({"query": "total(", "mode": "regex"}, "error", "mode text"),
        ({"query": "((a{999}){999}){999}", "mode": "regex"}, "error", "repeats"),
        ({"query": "(" * 1_500, "mode": "regex"}, "error", "not a regular expression"),
        ({"query": ""}, "error", "empty"),
        ({"query": "a" * 5_000}, "error", "characters"),
        ({"query": "a", "limit": 0}, "error", "limit"),
        ({"query": "a", "path": "shop"}, "error", "Did you mean src/shop?"),
        ({"query": "a", "path": "*.rs"}, "error", "No file fits"),
        ({"query": "a b", "mode": "def"}, "error", "not a name"),
        ({"query": "total(", "mode": "ast"}, "error", "$$$"),
        ({"query": "notes.md", "mode": "outline"}, "error", "mode text"),
        ({"query": "TOTAL"}, "ok", "(?i)TOTAL"),
        ({"query": "def .*al"}, "ok", "mode regex"),
        ({"query": "cart.py"}, "ok", "mode files"),
        ({"query": "total(x)", "mode": "regex"}, "ok", "mode text"),
        ({"query": "totall", "mode": "def"}, "ok", "Similar names: total."),
        ({"query": "Cart.total", "mode": "def"}, "ok", "src/shop/cart.py:1"),
        ({"query": "crat.py", "mode": "files"}, "ok", "cart.py"),
    ],
)
async def test_a_dead_end_gets_a_next_step(cs, write, arguments, status, told):
    write({"src/shop/cart.py": "def total(x): ...\n", "notes.md": ""})
    result = await cs(**arguments)
    assert result.status == status and told in result.text and not result.data.get("total")


@pytest.mark.parametrize(
    ("query", "path", "expected"),
    [
        ("CART", None, "src/cart.py src/ui/cart.tsx tests/test_cart.py"),
        ("*.{py,tsx}", "src", "src/cart.py src/ui/[id].tsx src/ui/cart.tsx"),
        ("src/*", None, "src/cart.py"),
        ("ui/c*", None, "src/ui/cart.tsx"),
        ("[id]", None, "src/ui/[id].tsx"),
        ("", "**/ui/**", "src/ui/[id].tsx src/ui/cart.tsx"),
        ("", "src/ui/[id].tsx", "src/ui/[id].tsx"),
    ],
)
async def test_file_names(cs, write, query, path, expected):
    write(dict.fromkeys(["src/cart.py", "src/ui/cart.tsx", "src/ui/[id].tsx"], ""))
    write({"tests/test_cart.py": ""})
    result = await cs(query, "files", path=path)
    assert " ".join(match["path"] for match in result.data["matches"]) == expected


def test_the_schema_is_short_and_the_tool_only_reads(workspace):
    box = Toolbox(workspace, tools=["cs"])
    assert len(json.dumps(box.schemas()[0], separators=(",", ":"))) <= 700
    assert box.tools["cs"].effects == {"read"}


ATOMS = ["a", "b", "ab", "A", "é", r"\.", r"\(", ".", r"\s", r"\w", r"\W", "[ab]", "[^a]"]
ATOMS += [r"\b", "^", "$", "(?!a)", r"(?<!\s)", r"(?!\s)", r"\Z", "(?i:b)"]
ATOMS += ["[é-ü]", "[^é]", "É", r"[^\W]", "(?:.{2})", "(?:[ab]{2,3})", r"\S"]


def random_regex(chance, depth=0):
    parts = []
    for _ in range(chance.randint(1, 3)):
        if depth < 2 and chance.random() < 0.25:
            inner = "|".join(random_regex(chance, depth + 1) for _ in range(chance.randint(1, 2)))
            opening = chance.choice(["(", "(", "(?:", "(?=", "(?!"])
            parts.append(f"{opening}{inner}){chance.choice(['', '?', '{2}'])}")
        else:
            atom = chance.choice(ATOMS)
            repeats = not atom.startswith(("(?", "^", "$", r"\b", r"\Z"))
            parts.append(atom + repeats * chance.choice(["", "", "", "*", "+", "?"]))
    return "".join(parts)


@pytest.mark.parametrize("seed", range(6))
async def test_text_and_regex_agree_with_a_plain_search_as_files_change(
    cs, write, places, workspace, seed
):
    chance, files = random.Random(seed), {}

    def words(most):
        return "".join(chance.choices("aabbAB é.(", k=chance.randint(0, most)))

    for _ in range(80):
        name = f"{chance.choice(['', 'src/', 'tests/'])}{chance.randrange(3)}.py"
        if name in files and chance.random() < 0.2:
            (workspace / name).unlink()
            del files[name]
        else:
            files[name] = [words(12) for _ in range(chance.randint(0, 6))] + ["a" + words(3)]
            ending = chance.choice(["\n", "\r\n"])
            text = ending.join(files[name]) + chance.choice(["", ending])
            write({name: text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))})
        literal, pattern = words(3) or "a", chance.choice(["", "", "(?i)"]) + random_regex(chance)
        for query, mode, plain in (
            (literal, "text", re.escape(literal)),
            (pattern, "regex", pattern),
        ):
            expected = [
                f"{path}:{number}:{found.start() + 1}"
                for path, lines in files.items()
                for number, line in enumerate(lines, 1)
                if (found := re.search(plain, line))
            ]
            result = await cs(query, mode, limit=1_000)
            assert sorted(places(result)) == sorted(expected), query
            assert result.data["total"] == len(expected)


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        (r"(?i)^kiss$", [1]),
        (r"\p{Lu}\p{Ll}{3}\b", [2]),
        (r"^[[:alpha:]]+ \d\d$", [2]),
        (r"(?:Zoeys){e<=2}", [2]),
        (r"(?x) -- dry \- run  # An option.", [3]),
        (r"--dry-run && (\w)\1", [3]),
        (r"^$", [4]),
        (r"(?<!\s)Z", [2]),
        (r"\A\S+\s\d+\Z", [2]),
        (r"aa\s*x", []),
        (r"Zoëyy{0,2} |nothing", [2]),
        (r"Zo\xebyz?[]x ]", [2]),
        (r"^.{300}$", [5]),
        ("x" * 299 + "y", [5]),
        (r"^\s*\n^x", [4]),
    ],
)
async def test_no_shortcut_loses_a_line(cs, write, pattern, lines):
    write({"a.txt": f"\u212aIS\u017f\nZoëy \u0664\u0662\n--dry-run && aa\n\n{'x' * 299}y\n"})
    assert [match["line"] for match in (await cs(pattern, "regex")).data["matches"]] == lines


async def test_odd_paths(cs, write):
    write({"-a b/[é]/x.py": "total", "cafe\u0301.py": "total", "nul.js": "total('\0')"})
    assert (await cs("total", path="-a b/[é]")).data["total"] == 1
    assert (await cs("café", "files")).data["total"] == 1
    assert "1 binary (nul.js)" in (await cs("total")).text
    assert "\x1b" not in (await cs("\x1b[2J")).text


async def test_the_copy_that_pip_leaves_in_build_comes_last(cs, write):
    write({"build/lib/a.py": "def total(): ...\n", "src/a.py": "def total(): ...\n"})
    paths = [match["path"] for match in (await cs("total")).data["matches"]]
    assert paths == ["src/a.py", "build/lib/a.py"]
