from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Error
from ._families import Family
from ._folders import WorkFolder
from ._instances import Template
from ._kernels import Kernel
from ._origins import Origin

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable


class Files:
    """One package's artifacts."""

    def __init__(self, place: str, package: str, origin: Origin) -> None:
        self.place = place
        self.package = package
        self.origin = origin
        self.folder = os.path.join(place, package)
        self.names = _native.list_place(os.fsencode(place), package)
        self.stems = {name[: -len(".bin")] for name in self.names if name.endswith(".bin")}
        self._kernels: dict[str, Kernel] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        place, origin = self.with_code()
        # A failure's report has the command line, which is not for passing on.
        names = _native.list_place(os.fsencode(place), self.package)
        members = [f"{self.package}/{one}" for one in names if one.endswith((".bin", ".unit"))]
        # These bring what has been written to their variables.
        kernels = [one for one in self._kernels.values() if origin.written and one._written()]
        contents = _native.read_place(os.fsencode(place), members)
        return _unpickled, (origin, self.package, contents, kernels)

    def kernel(self, stem: str) -> Kernel:
        if stem not in self._kernels:
            ending = ".bin" if stem in self.stems else "__any.bin"
            loaded = self.origin.loader.load(os.fsencode(os.path.join(self.folder, stem + ending)))
            self._kernels.setdefault(stem, self._wrap(loaded))
        return self._kernels[stem]

    def _wrap(self, loaded: _native.Loaded) -> Kernel:
        return Kernel(loaded, self.origin)

    def family(self, loaded: _native.LoadedFamily) -> Family:
        return Family(loaded, self.origin)

    def with_code(self) -> tuple[str, Origin]:
        """The place and the origin of the compiled kernels."""
        return self.place, self.origin

    @functools.cached_property
    def _survey(self) -> list[tuple[str, str, tuple[str, tuple[str, ...]] | None]]:
        """This reads every artifact, so it waits until someone asks."""
        return _native.survey(os.fsencode(self.place), self.package)

    def family_stems(self) -> set[str]:
        return {os.path.basename(path).removesuffix(".bin") for _, path, _ in self._survey if path}

    def instances(self, prefix: str, template: str) -> dict[str, tuple[str, ...]]:
        """The arguments of each, by its stem."""
        return {
            file.removesuffix(".bin"): instance[1]
            for file, _, instance in self._survey
            if instance and instance[0] == template and file.startswith(prefix)
        }


def _unpickled(origin: Origin, package: str, contents: dict[str, bytes], kernels: object) -> Files:
    return Files(origin.store(contents), package, origin)


class Package:
    """Kernels as attributes: `package.module.kernel`. Each loads when it is first named."""

    def __init__(self, files: Files, name: str, prefix: str = "") -> None:
        self._kbuild_state = files, name, prefix

    def __getattr__(self, name: str) -> Any:
        if name == "_kbuild_state" or name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        files, own_name, prefix = self._kbuild_state
        # A name that is a keyword of Python's is written with a final _.
        for stem in (prefix + name, prefix + name.removesuffix("_")):
            if stem in files.stems or f"{stem}.failed" in files.names:
                return self.__dict__.setdefault(name, files.kernel(stem))
            if any(other.startswith(stem + "__") for other in files.stems):
                return self.__dict__.setdefault(
                    name, Package(files, f"{own_name}.{name}", stem + "__")
                )
            if any(other.startswith(stem + "_") for other in files.stems):
                try:
                    family = files.origin.loader.load_family(
                        os.fsencode(os.path.join(files.folder, stem))
                    )
                except Error as error:
                    # Only the variants' own files tell a family from kernels that begin alike.
                    if error.code not in ("unknown_name", "not_built"):
                        raise
                else:
                    return self.__dict__.setdefault(name, files.family(family))
        if instances := prefix and files.instances(prefix, name):
            return Template(f"{own_name}.{name}", instances, files.kernel)
        raise AttributeError(f"{own_name} has no '{name}'; it has {', '.join(dir(self))}")

    def __deepcopy__(self, memo: object) -> Package:
        return self

    def __dir__(self) -> list[str]:
        files, _, prefix = self._kbuild_state
        # The top level has only modules.
        stems = files.stems | files.family_stems() if prefix else files.stems
        rests = (stem[len(prefix) :] for stem in stems if stem.startswith(prefix))
        return sorted({rest[0] + rest[1:].partition("__")[0] for rest in rests})

    def __repr__(self) -> str:
        return f"<kbuild.Package {self._kbuild_state[1]}: {', '.join(dir(self))}>"


def place_of(package: Package) -> str:
    return package._kbuild_state[0].with_code()[0]


def open_package(place: str, package: str, work: WorkFolder | None) -> Package:
    """`work` lasts as long as the package or any of its kernels."""
    return Package(Files(place, package, Origin(work)), package)


def load_package(place: str | os.PathLike[str] | Traversable, name: str | None = None) -> Package:
    """Opens a pack or an output folder. `name` is needed where that holds several packages.

    A library ships its kernels as data: `load_package(importlib.resources.files(...) / "a.kpack")`.
    """
    import importlib.resources
    import shutil

    work = None
    if not isinstance(place, (str, os.PathLike)):
        work = WorkFolder()
        with importlib.resources.as_file(place) as file:
            copy = os.path.join(work.path, place.name)
            place = shutil.copytree(file, copy) if file.is_dir() else shutil.copy(file, copy)
    path = os.path.abspath(place)
    names = _native.list_place(os.fsencode(path), "")
    if name is None and len(names) == 1:
        name = names[0]
    if name is None or name not in names:
        found = (
            f"it has {', '.join(names)}; name one of them"
            if names
            else "it has none; name a pack, or the output folder of 'kbuild build'"
        )
        raise Error(f"cannot load a package from {path}: {found}", "not_built")
    return open_package(path, name, work)
