"""Completes a module with the `.pyi` beside it, which declares the names made at run time."""

from dataclasses import replace

from .read import Module


def with_stub(code: Module, stub: Module) -> Module:
    """A new module with all that the code has, and what only its stub has."""
    declared = dict(code.declared)
    for name, typed in stub.declared.items():
        own = declared.get(name)
        if own is None:
            if name not in code.imported:
                declared[name] = typed
        elif own.kind == typed.kind == "class":
            more = {key: member for key, member in typed.members.items() if key not in own.members}
            declared[name] = replace(own, members={**own.members, **more})
        elif own.kind == "variable" and typed.kind != "variable" and name not in code.assigned:
            # Such as `Point = make_class(...)`.
            declared[name] = replace(typed, doc=own.doc or typed.doc)
    imported = {name: target for name, target in stub.imported.items() if name not in declared}
    return replace(
        code,
        declared=declared,
        imported=imported | code.imported,
        stars=list(dict.fromkeys(code.stars + stub.stars)),
        listed=code.listed if code.closed else code.listed + stub.listed,
    )
