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
    contracts: Mapping[str, str] | None = None,
    tuning: Sequence[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    flags: Sequence[str] = (),
    options: Sequence[str] = (),
    lazy: bool = False,
) -> Package:
    """Compiles CUDA files, folders or the text `source`, and gives the kernels as they are now.

    The cache makes a repeated call quick. `source` becomes the module named `module`. `arch` is as
    in "80,90" or [80, 90], and by default TORCH_CUDA_ARCH_LIST or else the visible GPUs.
    `exports` instantiates templates, as in
    {"sum_f32": "sum<float>"}. `families` does so for each variant, as in
    {"sum": "sum<T, N> select(T: float, half) tune(N: 1, 2) CONTRACT"}, and `tuning` is what `tune`
    has written. `contracts` gives kernels theirs by name. `flags` are nvcc's, and `options` those
    of `kbuild build`. Sources that include PyTorch's headers get those, and PyTorch's flags.

    With `lazy` it only lists the kernels, and each is compiled at its first launch.
    """
    import importlib.util
    import re
    import subprocess

    from ._extensions import lacks_torch, listed_architectures, torch_flags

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
    if not any(
        re.match("--?(arch|gencode|g\\w+-(arch|code))", one)
        for one in (*listed(flags), *listed(options))
    ):
        arch = arch or listed_architectures()
    if arch:
        architectures = [arch] if isinstance(arch, (str, int)) else arch
        command += ["--arch", ",".join(map(str, architectures))]
    command += [f"-I{folder}" for folder in listed(include)]
    command += [_definition(name, value) for name, value in (defines or {}).items()]
    command += [f"--export={name}={kernel}" for name, kernel in (exports or {}).items()]
    command += [f"--family={name}={text}" for name, text in (families or {}).items()]
    command += [f"--contract={name}={text}" for name, text in (contracts or {}).items()]
    command += [f"--tuning={path}" for path in listed(tuning)]
    command += listed(options)
    nvcc_flags, environment, folder = listed(flags), tool_environment(), os.getcwd()
    package = re.sub(rb"\W", b"_", package.encode()).decode()

    def run(further: list[str]) -> None:
        done = subprocess.run(
            [*command, *further, "--", *nvcc_flags],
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

    def make_package() -> Package:
        if lazy:
            return Package(LazyFiles(Compiler(run, work, bool(tuning)), package), package)
        run(["-o", work.path])
        return open_package(work.path, package, work)

    try:
        try:
            return make_package()
        except Error as error:
            if not lacks_torch(error) or not importlib.util.find_spec("torch"):
                raise
        nvcc_flags[:0] = torch_flags(package, nvcc_flags)
        return make_package()
    except Error:
        work.remove()
        raise
