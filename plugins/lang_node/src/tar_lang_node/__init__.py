"""The language pack for TypeScript and JavaScript. Every command imports this module."""

from tar_toolkit.languages import Language

from .sandbox import NEEDS

TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs")

NODE = Language(
    name="node",
    title="TypeScript, JavaScript",
    suffixes=TYPESCRIPT + JAVASCRIPT,
    dialects={"typescript": TYPESCRIPT, "javascript": JAVASCRIPT},
    known_as={"packages": "npm", "docs": "typescript"},
    manifests=("package.json",),
    test_settings=(
        *(
            f"{tool}{variant}[.-]{role}.*"
            for tool in ("vite", "vitest", "jest", "babel")
            for variant in ("", "[.-]*")
            for role in ("config", "setup", "workspace", "projects")
        ),
        *("setupTests.*", ".babelrc*", ".swcrc", ".mocharc*"),
    ),
    commented_json=(
        "[tj]sconfig*",
        *(f"{tool}.json" for tool in ("biome", "deno", "turbo", "nx", "rush", "typedoc")),
        *(f"{tool}.json" for tool in ("tslint", "api-extractor", "wrangler")),
    ),
    tests=tuple(
        stem + suffix
        for stem in ("*[._-]test", "*[._-]spec", "*[._-]test-d", "*[._-]spec-d", "test", "test-*")
        for suffix in TYPESCRIPT + JAVASCRIPT
    ),
    package_folders=("node_modules",),
    package_caches=(".cache", ".vite", ".vite-temp"),
    sandbox=NEEDS,
    conventions="tar_lang_node.conventions:NodeConventions",
    tasks="tar_lang_node.tasks:NodeTasks",
    toolchain="tar_lang_node.toolchain:find_node",
    runner="tar_lang_node.runner:NodeRunner",
    syntax="tar_lang_node.syntax:SYNTAX",
    packages="tar_lang_node.packages:NpmPackages",
    docs="tar_lang_node.docs:TypeScriptDocs",
    checkers="tar_lang_node.checkers:CHECKERS",
)
