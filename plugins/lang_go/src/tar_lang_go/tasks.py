"""Go in evaluation tasks."""

import re
from collections.abc import Collection, Iterator, Mapping
from glob import escape
from pathlib import Path

from tar_toolkit.languages import is_test_file, matches
from tar_toolkit.tasks import TaskSupport
from tar_toolkit.text import decode
from tar_toolkit.toolchains import Toolchain

from .toolchain import Go

_MODULE = re.compile(r'^module\s+"?([\w~.-]+(?:/[\w~.-]+)*)', re.M)
_COMMON = "bufio bytes context encoding/json math/rand regexp slices sort strings time"


class GoTasks(TaskSupport):
    """What `eval` and `mine` need to know of Go."""

    protected = ("go.sum", "go.work.sum")
    tests_by_folder = False

    def own_names(self, files: Mapping[str, bytes]) -> Iterator[str]:
        """Its modules, without their major versions."""
        for path, data in files.items():
            is_module = path.rpartition("/")[2] == "go.mod"
            if is_module and not (is_test_file(path) or matches(path, ("vendor/", ".*"))):
                yield from (re.sub(r"[/.]v\d+$", "", n) for n in _MODULE.findall(decode(data)))

    def releases(self, names: Collection[str], toolchain: Toolchain) -> Iterator[Path]:
        """Those in the module cache, and Debian's."""
        assert isinstance(toolchain, Go)
        yield (cache := toolchain.modcache) / "cache/vcs"
        for module in names:
            name = escape(re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", module))
            for major in (name, f"{name}[.]v[0-9]*", f"{name}/v[0-9]*"):
                yield from cache.glob(f"{major}@*")
                yield from cache.glob(f"cache/download/{major}/@v/*.zip")
            yield from Path("/usr/share/gocode/src").glob(escape(module))

    def probe(self, root: Path) -> dict[str, bytes]:
        names = _COMMON.split()
        if (module := root / "go.mod").is_file() and b"require" in module.read_bytes():
            names += ["net/http/httptest", "os/exec", "text/template"]
        imports = "".join(f'import _ "{name}"\n' for name in names)
        test = f'package probe\nimport "testing"\n{imports}func TestProbe(*testing.T) {{}}\n'
        return {"go.mod": b"module probe\ngo 1.21\n", "probe_test.go": test.encode()}
