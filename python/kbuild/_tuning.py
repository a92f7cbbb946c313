from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence

from ._building import listed, tool_path
from ._errors import Error
from ._packages import Package, place_of


def _word(name: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return f"{name}={','.join(map(str, value))}"
    return f"{name}={int(value) if isinstance(value, bool) else value}"


def tune(
    package: Package | str | os.PathLike[str],
    family: str = "",
    arguments: Mapping[str, object] | None = None,
    *,
    output: str | os.PathLike[str],
    calls: str | os.PathLike[str] | None = None,
    cold: bool = False,
    options: Sequence[str] = (),
) -> None:
    """Runs `kbuild tune`, which writes the file `output`. Give that to `build` as `tuning`.

    `arguments` are as in {"m": [1, 8, 64], "n": 4096, "index": "iota"}. `calls` is a file that
    KBUILD_RECORD has written, and `options` are further ones of the command's.
    """
    import subprocess

    place = place_of(package) if isinstance(package, Package) else os.path.abspath(package)
    command = [tool_path(), "tune", place, *([family] if family else [])]
    command += [_word(name, value) for name, value in (arguments or {}).items()]
    command += ["-o", os.fspath(output), *listed(options)]
    command += ["--calls", os.fspath(calls)] if calls is not None else []
    command += ["--cold"] if cold else []
    lines = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as tool:
        # Through Python's own stream, so that a notebook shows the progress.
        for line in tool.stdout or ():
            lines.append(line)
            sys.stdout.write(line)
    if tool.returncode != 0:
        reason = "".join(lines).partition("kbuild: error: ")[2].rstrip()
        raise Error(reason or f"kbuild ended with {tool.returncode}", "no_variant")
