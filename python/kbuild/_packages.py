from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Error
from ._families import Family
from ._folders import WorkFolder
from ._kernels import Kernel

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable


class Files:
    """One package's artifacts."""

    def __init__(self, place: str, package: str, work: WorkFolder | None) -> None:
        self.place = place
        self.work = work
        self.folder = os.path.join(place, package)
        self.names = _native.list_place(os.fsencode(place), package)
        self.stems = {name[: -len(".bin")] for name in self.names if name.endswith(".bin")}
        self.loader = _native.Loader()
        self._family_stems: set[str] | None = None

    def kernel(self, loaded: _native.Loaded) -> Kernel:
        return Kernel(loaded, work=self.work)

    def family(self, loaded: _native.LoadedFamily) -> Family:
        return Family(loaded, self.work)

    def place_with_code(self) -> str:
        return self.place

    def family_stems(self) -> set[str]:
        """This reads every artifact, so it waits until someone asks."""
        if self._family_stems is None:
            paths = _native.families_in(os.fsencode(self.place), os.path.basename(self.folder))
            self._family_stems = {os.path.basename(path).removesuffix(".bin") for path in paths}
        return self._family_stems


class Package:
    """Kernels as attributes: `package.module.kernel`. Each loads when it is first named."""

    def __init__(self, files: Files, name: str, prefix: str = "") -> None:
        self._kbuild_state = files, name, prefix

    def __getattr__(self, name: str) -> Any:
        if name == "_kbuild_state":
            raise AttributeError(name)
        files, own_name, prefix = self._kbuild_state
        # A name that is a keyword of Python's is written with a final _.
        for stem in (prefix + name, prefix + name.removesuffix("_")):
            if stem in files.stems or f"{stem}.failed" in files.names:
                ending = ".bin" if stem in files.stems else "__any.bin"
                path = os.fsencode(os.path.join(files.folder, stem + ending))
                return self.__dict__.setdefault(name, files.kernel(files.loader.load(path)))
            if any(other.startswith(stem + "__") for other in files.stems):
                return self.__dict__.setdefault(
                    name, Package(files, f"{own_name}.{name}", stem + "__")
                )
            if any(other.startswith(stem + "_") for other in files.stems):
                try:
                    family = files.loader.load_family(os.fsencode(os.path.join(files.folder, stem)))
                except Error as error:
                    # Only the variants' own files tell a family from kernels that begin alike.
                    if error.code not in ("unknown_name", "not_built"):
                        raise
                else:
                    return self.__dict__.setdefault(name, files.family(family))
        raise AttributeError(f"{own_name} has no '{name}'; it has {', '.join(dir(self))}")

    def __dir__(self) -> list[str]:
        files, _, prefix = self._kbuild_state
        # The top level has only modules.
        stems = files.stems | files.family_stems() if prefix else files.stems
        rests = (stem[len(prefix) :] for stem in stems if stem.startswith(prefix))
        return sorted({rest[0] + rest[1:].partition("__")[0] for rest in rests})

    def __repr__(self) -> str:
        return f"<kbuild.Package {self._kbuild_state[1]}: {', '.join(dir(self))}>"


def place_of(package: Package) -> str:
    return package._kbuild_state[0].place_with_code()


def open_package(place: str, package: str, work: WorkFolder | None) -> Package:
    """`work` lasts as long as the package or any of its kernels."""
    return Package(Files(place, package, work), package)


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
