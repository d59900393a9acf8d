"""Root runs the guards again as a real user. For anyone else, the first run was that already."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NOBODY = 65534

if os.getuid() == 0:

    @pytest.mark.needs("bwrap")
    @pytest.mark.parametrize(
        "names", ["files repositories network index", "processes tools layers"]
    )
    def test_the_promises_hold_without_root(names, tmp_path, pytestconfig):
        os.chown(tmp_path, NOBODY, NOBODY)
        programs = [Path(shutil.which(name)).resolve().parent for name in ("bwrap", "git")]
        shown = [pytestconfig.rootpath, tmp_path, sys.prefix, sys.base_prefix, *sys.path, *programs]
        shown += [folder.with_name("lib") for folder in programs]
        argv = [sys.executable, HERE / "as_user.py", ":".join(map(str, shown)), sys.executable]
        argv += ["-m", "pytest", "-qx", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/t"]
        argv += [HERE / f"test_{name}.py" for name in names.split()]
        argv += ["-k", "bubblewrap or namespaces or landlock"]
        path = ":".join([*map(str, programs), os.defpath])
        env = {"HOME": str(tmp_path), "PATH": path, "CI": "true", "LANG": "C.UTF-8"}
        done = subprocess.run(
            argv, env=env, cwd=pytestconfig.rootpath, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
