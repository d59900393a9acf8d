"""What to say of a path that is not a file."""

import difflib
import os

from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Result, ToolError

MAX_ENTRIES = 200


def no_such_file(workspace: Workspace, name: str) -> ToolError:
    try:
        os.lstat(workspace.root / name)
    except PermissionError as error:
        return ToolError(f"Cannot reach {name}: {error.strerror}.")
    except OSError:
        pass
    try:
        paths = list(workspace.scan(names_only=True).files)
    except CannotCheck:
        paths = []
    folder, base = os.path.split(name.replace("\\", "/").lower())
    near = sorted(path for path in paths if f"/{path.lower()}".endswith(f"/{base}"))
    near.sort(key=lambda path: not path.lower().endswith(f"{folder}/{base}"))
    beside = [path for path in paths if os.path.dirname(path).lower() == folder]
    near = near or difflib.get_close_matches(name, beside[:2_000], cutoff=0.8)
    hint = f" Did you mean {' or '.join(near[:3])}?" if near else ""
    return ToolError(f"There is no file {name}.{hint}")


def list_folder(workspace: Workspace, name: str) -> Result:
    prefix = "" if name == "." else f"{name}/"
    try:
        found = sorted(os.scandir(workspace.root / name), key=lambda entry: entry.name)
    except OSError as error:
        raise ToolError(f"Cannot list {name}: {error.strerror}.") from None
    entries = [
        entry.name + "/" * entry.is_dir(follow_symlinks=False)
        for entry in found[: MAX_ENTRIES * 2]
        if entry.name != ".git" and not workspace.is_secret(prefix + entry.name)
    ]
    rest = len(entries[MAX_ENTRIES:]) + len(found[MAX_ENTRIES * 2 :])
    entries = entries[:MAX_ENTRIES]
    more = [f"[{rest:,} more; cs with mode files can narrow them down]"] * bool(rest)
    text = "\n".join(
        [f"{name} is {'a folder:' if entries else 'an empty folder.'}", *entries, *more]
    )
    return Result(
        status="ok", text=text, data={"path": name, "entries": entries}, truncated=rest > 0
    )
