"""Run by the project's interpreter, which may be old: compiles what standard input lists."""

import json
import sys
import warnings


def problem(name: str, text: "str | None") -> "tuple[int, int, str, str] | None":
    try:
        if text is None:
            with open(name, "rb") as file:
                content = file.read()
            if content.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise SyntaxError("the file is saved as UTF-16; save it as UTF-8")
            compile(content, name, "exec", dont_inherit=True)
        else:
            compile(text.lstrip("\ufeff"), name, "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.lineno or 1, error.offset or 1, type(error).__name__, error.msg
    except (ValueError, RecursionError, MemoryError, OverflowError) as error:
        return 1, 1, type(error).__name__, str(error) or "too deeply nested"
    except OSError as error:
        return 0, 0, "", error.strerror or "cannot be read"
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump([problem(name, text) for name, text in json.load(sys.stdin)], sys.stdout)
