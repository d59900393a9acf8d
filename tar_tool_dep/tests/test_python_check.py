import pytest

PYPROJECT = """[project]
name = "app"
version = "1.0"
dependencies = [
    "{}",
]
"""
UV_LOCK = """version = 1
[[package]]
name = "app"
version = "1.0"
source = { virtual = "." }
dependencies = [{ name = "jinja2" }]
[package.metadata]
requires-dist = [{ name = "jinja2" }]
[[package]]
name = "jinja2"
version = "3.1.6"
dependencies = [{ name = "markupsafe" }, { name = "colorama", marker = "os_name == 'nt'" }]
[[package]]
name = "markupsafe"
version = "3.0.2"
[[package]]
name = "colorama"
version = "0.4.6"
"""
POETRY_LOCK = """[[package]]
name = "Jinja2"
version = "3.1.6"
[package.dependencies]
MarkupSafe = ">=2.0"
colorama = { version = "*", markers = "os_name == 'nt'" }
[[package]]
name = "markupsafe"
version = "3.0.2"
[[package]]
name = "colorama"
version = "0.4.6"
"""
LOCKS = pytest.mark.parametrize(
    ("name", "lock"), [("uv.lock", UV_LOCK), ("poetry.lock", POETRY_LOCK)], ids=["uv", "poetry"]
)


def found(result):
    return {(f["kind"], f["package"]) for f in result.data["projects"][0]["findings"]}


async def test_it_passes_until_a_package_is_exchanged(project, flask):
    project.write({"pyproject.toml": PYPROJECT.format("flask>=3.1")})
    project.venv(*flask)
    assert (await project.dep("check")).status == "pass"
    project.venv("flask-3.1.2", "werkzeug-3.0.6", "markupsafe-3.0.2")
    result = await project.dep("check")
    assert result.status == "fail"
    assert found(result) == {("conflict", "werkzeug"), ("missing", "jinja2")}
    assert "flask 3.1.2 needs werkzeug>=3.1.0, but 3.0.6 is installed" in result.text


async def test_a_line_of_the_manifest_is_named(project, flask):
    project.write({"pyproject.toml": PYPROJECT.format("Flask[async]<3.1")})
    project.venv(*flask)
    result = await project.dep("check")
    assert "pyproject.toml:5: needs flask[async]<3.1, but 3.1.2 is installed" in result.text
    assert found(result) == {("drift", "flask"), ("missing", "asgiref")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_requirements_as_windows_saves_them(project, flask, encoding):
    text = "flask==3.0.3  # café\r\n-r more\\base.txt\r\npywin32; os_name == 'nt'\r\n"
    project.write({"requirements.txt": text.encode(encoding), "more/base.txt": "absent\n"})
    project.venv(*flask)
    assert found(await project.dep("check")) == {("drift", "flask"), ("missing", "absent")}


async def test_optional_sets_need_not_be_installed_but_must_match(project, flask):
    groups = '[dependency-groups]\ndocs = ["sphinx"]\nold = ["werkzeug<3.1"]\n'
    project.write({"pyproject.toml": PYPROJECT.format("flask") + groups})
    project.venv(*flask)
    result = await project.dep("check")
    assert found(result) == {("drift", "werkzeug")}
    assert "Optional and not installed: group docs (sphinx)" in result.text
    groups += 'new = ["werkzeug>=3.1"]\n'  # Now it is one of two choices.
    project.write({"pyproject.toml": PYPROJECT.format("flask") + groups})
    assert (await project.dep("check")).status == "pass"


@LOCKS
async def test_drift_of_a_lock(project, flask, name, lock):
    project.write({"pyproject.toml": PYPROJECT.format("jinja2"), name: lock})
    project.venv("jinja2-3.1.6", "markupsafe-3.0.2")
    assert (await project.dep("check")).status == "pass"
    project.venv("jinja2-3.1.6", "markupsafe-2.1.5", "asgiref-3.9.1")
    result = await project.dep("check")
    assert f"{name}: has markupsafe 3.0.2, but 2.1.5 is installed" in result.text
    project.write({"pyproject.toml": PYPROJECT.format("asgiref")})
    result = await project.dep("check")
    assert f"needs asgiref, which {name} lacks" in result.text
    assert "has jinja2, which the manifest no longer asks for" in result.text


@LOCKS
async def test_why_falls_back_on_the_lock(project, name, lock):
    project.write({"pyproject.toml": PYPROJECT.format("jinja2"), name: lock})
    project.venv()
    result = await project.dep("why", "colorama")
    assert 'pyproject.toml:5 -> jinja2 3.1.6 -> colorama 0.4.6 (if os_name == "nt")' in result.text


async def test_why_shows_a_chain_for_each_dependent(project, flask):
    project.write({"requirements.txt": "flask\n"})
    project.venv(*flask, "asgiref-3.9.1")
    result = await project.dep("why", "MarkupSafe", "asgiref", "flsk")
    chains = result.data["projects"][0]["chains"]["markupsafe"]
    assert sorted([step["package"] for step in chain] for chain in chains) == [
        ["flask", "jinja2", "markupsafe"],
        ["flask", "werkzeug", "markupsafe"],
    ]
    assert "the project does not need it" in result.text
    assert "Did you mean flask?" in result.text
    project.venv()
    assert (await project.dep("why", "markupsafe")).status == "unknown"


async def test_the_python_version_counts(project):
    project.write({"pyproject.toml": '[project]\nname = "app"\nrequires-python = "<3"\n'})
    project.venv()
    assert found(await project.dep("check")) == {("conflict", "python")}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no requirements file"),
        ({"requirements.txt": "", "Pipfile": ""}, "Pipfile is in a format that is not read"),
        ({"requirements.txt": "", "pdm.lock": ""}, "pdm.lock is in a format that is not read"),
        ({"requirements.txt": "", "environment.yml": ""}, "environment.yml is in a format"),
        ({"setup.py": "setup(extras_require=read())"}, "setup.py computes"),
        ({"pyproject.toml": "[tool.ruff]\n"}, "declares Python dependencies"),
        ({"pyproject.toml": "[project\n"}, "pyproject.toml cannot be read"),
        ({"pyproject.toml": '[project]\ndependencies = "flask"\n'}, "must be a list"),
        ({"pyproject.toml": '[project]\nname = "a"\ndynamic = ["dependencies"]\n'}, "build"),
        ({"setup.py": "from x import *\nsetup(install_requires=read())"}, "setup.py computes"),
        ({"requirements.txt": "\nflask=3\n"}, "requirements.txt:2 is not a valid"),
        ({"requirements.txt": "-r .env\n", ".env": "hunter2 x\n"}, "requirements.txt:1 includes"),
        ({"requirements.txt": "-r ../outside.txt\n", "../outside.txt": "hunter2"}, "includes"),
    ],
)
async def test_what_cannot_be_read_is_unknown(project, files, cause):
    project.write(files)
    project.venv()
    (project.root / ".venv/conda-meta").mkdir()
    result = await project.dep("check")
    assert (result.status, cause in result.text) == ("unknown", True), result.text
    assert "hunter2" not in result.text


async def test_a_long_answer_is_cut_and_says_so(project):
    project.write({"requirements.txt": "".join(f"absent{n}\n" for n in range(300))})
    project.venv()
    result = await project.dep("check")
    assert result.truncated and len(result.text) < 2_200 and "300 problems" in result.text
    assert len(found(result)) == 300


async def test_nested_projects_are_named_and_can_be_chosen(project):
    project.write({"requirements.txt": "", "demo/pyproject.toml": PYPROJECT.format("absent")})
    project.venv()
    result = await project.dep("check")
    assert result.status == "pass" and "not covered (give one as `path`): demo" in result.text
    assert found(await project.dep("check", path="demo")) == {("missing", "absent")}


@pytest.mark.parametrize("need", ["jinja2>=3", "jinja2[i18n]"])
async def test_a_lock_made_for_another_requirement_is_drift(project, flask, need):
    project.write({"pyproject.toml": PYPROJECT.format(need), "uv.lock": UV_LOCK})
    project.venv("jinja2-3.1.6", "markupsafe-3.0.2")
    assert f"needs {need}, but uv.lock was made for jinja2" in (await project.dep("check")).text


async def test_both_locks_count(project, flask):
    stale = POETRY_LOCK.replace("3.1.6", "3.1.5")
    manifest = PYPROJECT.format("jinja2")
    project.write({"pyproject.toml": manifest, "uv.lock": UV_LOCK, "poetry.lock": stale})
    project.venv("jinja2-3.1.6", "markupsafe-3.0.2")
    assert "poetry.lock: has jinja2 3.1.5" in (await project.dep("check")).text


async def test_a_member_is_checked_with_its_workspaces_lock(project, flask):
    members = '[tool.uv.workspace]\nmembers = ["part"]\n'
    part = PYPROJECT.format("markupsafe").replace("app", "part")
    project.write({"pyproject.toml": PYPROJECT.format("jinja2") + members, "uv.lock": UV_LOCK})
    project.write({"part/pyproject.toml": part, ".git/HEAD": ""})
    project.venv("jinja2-3.1.6", "markupsafe-2.1.5")
    assert "uv.lock: has markupsafe 3.0.2" in (await project.dep("check", path="part")).text
    project.root /= "part"
    result = await project.dep("check")
    assert result.status == "unknown" and "../uv.lock, which was not read" in result.text


async def test_an_environment_with_no_manifest(project, flask):
    project.venv(*flask)
    text = (await project.dep("why", "markupsafe")).text
    assert "installed -> flask 3.1.2 -> jinja2 3.1.6 (>=3.1.2) -> markupsafe 3.0.2" in text
    assert (await project.dep("check")).status == "unknown"
    assert (await project.dep("try", "asgiref")).status == "unknown"
    project.venv("flask-3.1.2", "jinja2-3.1.6", "markupsafe-3.0.2")
    assert found(await project.dep("check")) == {("missing", "werkzeug")}


@pytest.mark.parametrize(
    "files",
    [
        {"setup.cfg": "[options]\ninstall-requires = absent", "setup.py": "setup(name='a')"},
        {
            "setup.cfg": "[metadata]\nname = a\n[options.extras_require]\nb = c",
            "setup.py": "setup(install_requires=['absent'])",
        },
        {"setup.cfg": "[options]\ninstall_requires = file: needs", "needs": "absent"},
    ],
)
async def test_setup_cfg_and_setup_py_both_count(project, files):
    project.write(files)
    project.venv()
    assert found(await project.dep("check")) == {("missing", "absent")}


async def test_a_version_between_poetrys_alternatives(project, index):
    for version in ("1.0.0", "1.0.1", "1.0.2"):
        index.wheel("lib", version)
    index.wheel("top", "1.0", "lib<1.0.2")
    project.write({"pyproject.toml": '[tool.poetry.dependencies]\nlib = "1.0.0 || 1.0.2"'})
    project.venv("lib-1.0.1")
    assert "needs lib==1.0.0 || ==1.0.2, but 1.0.1 is" in (await project.dep("check")).text
    assert (await project.dep("try", "lib==1.0.1")).status == "fail"
    assert (await project.dep("try", "top")).data["projects"][0]["resolved"]["lib"] == "1.0.0"


async def test_damaged_metadata_is_no_pass(project, flask):
    project.write({"requirements.txt": "flask"})
    project.venv("flask-3.1.2")
    (project.site / "flask-3.1.2.dist-info/METADATA").write_text("")
    result = await project.dep("check")
    assert result.status == "unknown" and "flask-3.1.2.dist-info is damaged" in result.text
