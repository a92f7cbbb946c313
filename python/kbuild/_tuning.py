from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _native
from ._arrays import is_from
from ._building import listed, tool_path
from ._contracts import dtype_of
from ._errors import Error
from ._packages import Package, place_of


def _saved(array: Any, folder: str) -> str:
    """The tuning file names the array's file, so that lasts too. It is named by its contents."""
    import hashlib
    import io
    import tempfile

    import numpy

    dtype = dtype_of(array)
    if is_from(array, "torch"):
        flat = array.detach().cpu().resolve_conj().resolve_neg().contiguous().flatten()
        data = flat.view(sys.modules["torch"].uint8).numpy().tobytes()
    else:
        data = numpy.asarray(array.get() if is_from(array, "cupy") else array).tobytes()
    # NumPy has no narrower floats than float16, so those go as their bits.
    is_bits = dtype.startswith(("bfloat", "float8", "float4"))
    values = numpy.frombuffer(data, f"u{_native.dtypes[dtype][0]}" if is_bits else dtype)
    numpy.save(contents := io.BytesIO(), values.reshape(tuple(array.shape)))
    os.makedirs(folder, 0o700, exist_ok=True)
    path = os.path.join(folder, hashlib.sha256(contents.getbuffer()).hexdigest()[:16] + ".npy")
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(contents.getbuffer())
    os.replace(file.name, path)
    return path


def _may_be_sizes(array: Any) -> bool:
    """As in m=numpy.arange(1, 9). For a buffer, such a list is its data all the same."""
    is_list = is_from(array, "numpy") and array.ndim == 1 and 0 < array.size <= 4096
    return is_list and array.dtype.kind in "iu"


def _word(name: str, value: object, folder: str) -> str:
    if hasattr(value, "__dlpack__") and not _may_be_sizes(value):
        value = _saved(value, folder)
    if value is None:
        value = "null"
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

    `arguments` are as in {"m": [1, 8, 64], "n": 4096, "index": "iota"}. A buffer may be your own
    array, which is copied into the folder `output`.arrays and not changed. `calls` is a file of
    KBUILD_RECORD's or a folder of KBUILD_CAPTURE's, and `options` go to the command.
    """
    import subprocess

    place = place_of(package) if isinstance(package, Package) else os.path.abspath(package)
    command = [tool_path(), "tune", place, *([family] if family else [])]
    command += [
        _word(name, value, f"{os.fspath(output)}.arrays")
        for name, value in (arguments or {}).items()
    ]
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
