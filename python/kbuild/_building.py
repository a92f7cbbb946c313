"""Runs the tool. Slow modules are imported late, so that importing kbuild stays quick."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ._errors import Error
from ._folders import WorkFolder
from ._lazy import Compiler, LazyFiles
from ._packages import Package, open_package

if TYPE_CHECKING:
    from pathlib import Path

_HERE = os.path.dirname(os.path.abspath(__file__))


def tool_path() -> str:
    return os.path.join(_HERE, "bin", "kbuild")


def tool_environment() -> dict[str, str]:
    """Tells the tool of the compilers that pip has installed, as the `cuda` extra does."""
    roots = (os.path.abspath(os.path.join(folder, "nvidia", "cu13")) for folder in sys.path)
    found = (root for root in roots if os.path.exists(os.path.join(root, "bin", "nvcc")))
    return {**os.environ, "KBUILD_PIP_TOOLKITS": "\n".join(found)}


def kernel_sources() -> Path:
    """The folder of the kernels that come with kbuild, such as rows.cu."""
    from pathlib import Path

    return Path(_HERE, "kernels")


def listed(items: Sequence[str | os.PathLike[str]] | str | os.PathLike[str]) -> list[str]:
    return [
        os.fspath(item) for item in ([items] if isinstance(items, (str, os.PathLike)) else items)
    ]


def _definition(name: str, value: object) -> str:
    if value is None:
        return f"-D{name}"
    # NumPy's bools print as Python's do, and C++ knows neither spelling.
    is_bool = type(value).__name__ in ("bool", "bool_")
    return f"-D{name}={int(bool(value)) if is_bool else value}"


def build(
    *files: str | os.PathLike[str],
    source: str | None = None,
    module: str = "source",
    package: str = "kernels",
    arch: str | int | Sequence[str | int] | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
    exports: Mapping[str, str] | None = None,
    families: Mapping[str, str] | None = None,
    tuning: Sequence[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    flags: Sequence[str] = (),
    options: Sequence[str] = (),
    lazy: bool = False,
) -> Package:
    """Compiles CUDA files, folders or the text `source`, and gives the kernels as they are now.

    The cache makes a repeated call quick. `source` becomes the module named `module`. `arch` is as
    in "80,90" or [80, 90], and by default the visible GPUs. `exports` instantiates templates, as in
    {"sum_f32": "sum<float>"}. `families` does so for each variant, as in
    {"sum": "sum<T, N> select(T: float, half) tune(N: 1, 2) CONTRACT"}, and `tuning` is what `tune`
    has written. `flags` are nvcc's, and `options` those of `kbuild build`.

    With `lazy` it only lists the kernels, and each is compiled at its first launch.
    """
    import re
    import subprocess

    sources = listed(files)
    if any("\n" in name for name in sources):
        raise Error(
            "cannot build: a file's name has several lines; give text as source=", "unreadable"
        )
    work = WorkFolder()
    command = [tool_path(), "build", *map(os.path.abspath, sources), "-p", package]
    if source is not None:
        command.append(os.path.join(work.path, f"{module}.cu"))
        with open(command[-1], "w", encoding="utf-8", newline="") as file:
            file.write(source)
    if arch:
        architectures = [arch] if isinstance(arch, (str, int)) else arch
        command += ["--arch", ",".join(map(str, architectures))]
    command += [f"-I{folder}" for folder in listed(include)]
    command += [_definition(name, value) for name, value in (defines or {}).items()]
    command += [f"--export={name}={kernel}" for name, kernel in (exports or {}).items()]
    command += [f"--family={name}={text}" for name, text in (families or {}).items()]
    command += [f"--tuning={path}" for path in listed(tuning)]
    command += listed(options)
    flags, environment, folder = listed(flags), tool_environment(), os.getcwd()
    package = re.sub(rb"\W", b"_", package.encode()).decode()

    def run(further: list[str]) -> None:
        done = subprocess.run(
            [*command, *further, "--", *flags],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode != 0:
            reason = done.stderr.rstrip() or f"kbuild ended with {done.returncode}"
            raise Error(reason, "compile_failed")
        sys.stderr.write(done.stderr)

    try:
        if lazy:
            return Package(LazyFiles(Compiler(run, work, bool(tuning)), package), package)
        run(["-o", work.path])
    except Error:
        work.remove()
        raise
    return open_package(work.path, package, work)
