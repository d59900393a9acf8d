"""pnpm's, Yarn's and Bun's locks. Each is of one project: core, a plugin and a workspace."""

import os
import random
import re
import shutil

import pytest

from tar_lang_node.packages.locks import read_locks
from tar_lang_node.packages.manifests import read_manifests
from tar_toolkit.packages import ManifestFiles
from tarloop import CannotCheck, Toolbox

pytestmark = pytest.mark.needs("npm", "node")
NEEDS = {"core": "^1.0.0", "plugin": "^1.0.0"}
PNPM = """lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      core: {specifier: ^1.0.0, version: 1.0.0}
      plugin: {specifier: ^1.0.0, version: 1.0.0(core@1.0.0)}
  part:
    dependencies:
      alias: {specifier: 'npm:@a/leaf@1', version: '@a/leaf@1.0.0'}
packages:
  '@a/leaf@1.0.0': {}
  core@1.0.0: {}
  plugin@1.0.0: {peerDependencies: {core: ^1.0.0}}
snapshots:
  '@a/leaf@1.0.0': {}
  core@1.0.0: {dependencies: {'@a/leaf': 1.0.0}}
  plugin@1.0.0(core@1.0.0): {dependencies: {core: 1.0.0}}
"""
PNPM_6 = (
    PNPM.partition("packages:")[0].replace("9.0", "6.0").replace("n: '@a", "n: '/@a")
    + """packages:
  /@a/leaf@1.0.0: {}
  /core@1.0.0: {dependencies: {'@a/leaf': 1.0.0}}
  /plugin@1.0.0(core@1.0.0): {peerDependencies: {core: ^1.0.0}, dependencies: {core: 1.0.0}}
"""
)
YARN_1 = """# yarn lockfile v1

"@a/leaf@^1.0.0", "alias@npm:@a/leaf@1":
  version "1.0.0"

core@^1.0.0:
  version "1.0.0"
  dependencies:
    "@a/leaf" "^1.0.0"

plugin@^1.0.0:
  version "1.0.0"
"""
YARN_4 = """__metadata: {version: 8}
"@a/leaf@npm:^1.0.0, alias@npm:@a/leaf@1": {version: 1.0.0, resolution: "@a/leaf@npm:1.0.0"}
"app@workspace:.":
  version: 0.0.0-use.local
  dependencies: {core: "npm:^1.0.0", plugin: "npm:^1.0.0"}
"core@npm:^1.0.0": {version: 1.0.0, dependencies: {"@a/leaf": "npm:^1.0.0"}}
"part@workspace:part": {version: 0.0.0-use.local, dependencies: {alias: "npm:@a/leaf@1"}}
"plugin@npm:^1.0.0": {version: 1.0.0, peerDependencies: {core: ^1.0.0}}
"""
BUN = """{
  "workspaces": {
    "": {"name": "app", "dependencies": {"core": "^1.0.0", "plugin": "^1.0.0",},},
    "part": {"name": "part", "dependencies": {"alias": "npm:@a/leaf@1",},},
  },
  "packages": {
    "@a/leaf": ["@a/leaf@1.0.0", "", {}, "sha512-"],
    "core": ["core@1.0.0", "", { "dependencies": { "@a/leaf": "^1.0.0" } }, "sha512-"],
    "part": ["part@workspace:part"],
    "part/alias": ["@a/leaf@1.0.0", "", {}, "sha512-"],
    "plugin": ["plugin@1.0.0", "", { "peerDependencies": { "core": "^1.0.0" } }, "sha512-"],
  }
}
"""
LOCKS = {
    "pnpm": ("pnpm-lock.yaml", PNPM),
    "pnpm 8": ("pnpm-lock.yaml", PNPM_6),
    "yarn 1": ("yarn.lock", YARN_1),
    "yarn 4": ("yarn.lock", YARN_4),
    "bun": ("bun.lock", BUN),
}
INSTALLED = {
    "core": {"version": "1.0.0", "dependencies": {"@a/leaf": "^1.0.0"}},
    "plugin": {"version": "1.0.0", "peerDependencies": {"core": "^1.0.0"}},
    "@a/leaf": {"version": "1.0.0"},
    "alias": {"name": "@a/leaf", "version": "1.0.0"},
}


def manifest(project, needs=NEEDS, **more):
    fields = {"name": "app", "workspaces": ["{part,none}"], "dependencies": needs}
    project.write({"package.json": fields | more})


def lay_out(project, kind):
    name, text = LOCKS[kind]
    manifest(project)
    part = {"name": "part", "dependencies": {"alias": "npm:@a/leaf@1"}}
    project.write({name: text, "part/package.json": part})
    project.write({"pnpm-workspace.yaml": "packages: ['**']"} if "pnpm" in kind else {})
    project.write({f"node_modules/{k}/package.json": {"name": k} | v for k, v in INSTALLED.items()})
    return name


@pytest.mark.parametrize("kind", LOCKS)
async def test_drift_from_the_manifest_and_from_what_is_installed(project, kind):
    name = lay_out(project, kind)
    result = await project.dep("check")
    assert result.status == "pass" and f"1 workspace, {name}" in result.text, result.text

    project.write({"node_modules/@a/leaf/package.json": {"version": "1.1.0"}})
    project.write({"node_modules/new/package.json": {"version": "1.0.0"}})
    manifest(project, {"core": "^1.0.0", "new": "1"})
    text = (await project.dep("check", path="part")).text  # The workspace answers for a member.
    assert f"{name}: has @a/leaf 1.0.0, but 1.1.0 is installed" in text
    assert f"needs new@1, which {name} lacks" in text
    assert "has plugin, which package.json no longer asks for" in text

    shutil.rmtree(project.root / "node_modules")
    assert "core 1.0.0 (^1.0.0) -> @a/leaf 1.0.0" in (await project.dep("why", "@a/leaf")).text


@pytest.mark.parametrize("kind", ["pnpm", "yarn 1", "yarn 4"])
async def test_a_range_that_changed_is_drift_though_the_version_fits(project, kind):
    lay_out(project, kind)
    manifest(project, NEEDS | {"core": "1"})
    assert (await project.dep("check")).status == "fail"


async def test_catalogs_and_overrides_count(project):
    lay_out(project, "pnpm")
    manifest(project, NEEDS | {"core": "catalog:"})
    settings = "packages: [part]\ncatalog: {core: ^2.0.0}\noverrides: {'@a/leaf': 1.1.0}"
    project.write({"pnpm-workspace.yaml": settings})
    text = (await project.dep("check")).text
    assert "needs core@^2.0.0, but 1.0.0 is installed" in text
    assert "overridden with 1.1.0, but 1.0.0 is installed" in text


async def test_each_lock_counts_unless_the_project_names_its_manager(project):
    lay_out(project, "yarn 1")
    project.write({"package-lock.json": {"packages": {"": {}}}})
    assert "which package-lock.json lacks" in (await project.dep("check")).text
    manifest(project, packageManager="yarn@1.22.22")
    assert (await project.dep("check")).status == "pass"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("bun.lockb", "\0", "bun.lockb is in a format that is not read"),
        ("pnpm-lock.yaml", "lockfileVersion: 5.4", "pnpm-lock.yaml is in a format that is not"),
        ("pnpm-lock.yaml", "a: 1\n<<<<<<< HEAD\nb: 2", "(at line 3)"),
        ("yarn.lock", "a@1:\n<<<<<<< HEAD\n", "line 2 is not in Yarn's syntax"),
        (".pnp.cjs", "", "Plug'n'Play"),
    ],
)
async def test_what_is_not_read_is_no_pass(project, name, text, cause):
    project.write({"package.json": {}, name: text})
    result = await project.dep("check")
    assert (result.status, cause in result.text) == ("unknown", True), result.text


@pytest.mark.parametrize("kind", LOCKS)
async def test_a_damaged_lock_is_read_or_refused_by_name(project, kind):
    name, chance, refused = lay_out(project, kind), random.Random(1), 0
    async with Toolbox(project.root, tools=[]) as box:
        files = ManifestFiles(box.context)
        manifests = read_manifests(files, project.root)
        for _ in range(100):
            words = re.findall(r"\{[^{}]*\}|[\w.]+|.|\n", LOCKS[kind][1])
            words[chance.randrange(len(words))] = chance.choice(["[]", "{}", "", *"@/\0\n'\"é"])
            project.write({name: "".join(words)})
            try:
                for lock in read_locks(files, project.root, manifests)[0]:
                    assert lock.hoisted().versions().keys() <= lock.versions().keys()
            except CannotCheck as error:
                assert name in str(error)
                refused += 1
    assert refused


async def test_a_member_opened_alone_is_no_pass(project):
    lay_out(project, "pnpm")
    (project.root / ".git").mkdir(exist_ok=True)
    project.root /= "part"
    result = await project.dep("check")
    assert result.status == "unknown" and "../pnpm-lock.yaml, which was not read" in result.text


async def test_another_platforms_package_is_no_change(project, index):
    index.npm("native", "1.0.0", os=["aix"])
    index.npm("new", "1.0.0")
    core = {"name": "core", "version": "1.0.0", "optionalDependencies": {"native": "1"}}
    project.write({"node_modules/core/package.json": core})
    project.write({"package.json": {"dependencies": {"core": "1"}}})
    assert "Changes: +new 1.0.0.\n" in (await project.dep("try", "new")).text + "\n"


@pytest.mark.parametrize("kind", ["pnpm, linked", "yarn 4", "yarn 1"])
async def test_try_keeps_the_locked_versions(project, index, kind):
    """The newest plugin would accept core 2, but it is not the one that the project has."""
    index.npm("@a/leaf", "1.0.0")
    for version, peer in (("1.0.0", "^1.0.0"), ("1.1.0", "*")):
        index.npm("plugin", version, peerDependencies={"core": peer})
    for version in ("1.0.0", "2.0.0"):
        index.npm("core", version)
    lay_out(project, kind.partition(",")[0])
    modules = project.root / "node_modules"
    if kind == "pnpm, linked":
        for name in ("core", "plugin"):
            os.renames(modules / name, modules / f".pnpm/{name}/node_modules/{name}")
            (modules / name).symlink_to(f".pnpm/{name}/node_modules/{name}")
    else:
        shutil.rmtree(modules)
    result = await project.dep("try", "core@2")
    if kind == "yarn 1":
        assert result.status == "unknown" and "names no peers" in result.text
    else:
        assert result.status == "fail" and "plugin 1.0.0 needs core@^1.0.0 as a peer" in result.text
