from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._instances import dtype_for, find_instance
from ._kernels import Kernel
from ._origins import Origin, default_origin, member_of, path_of

if TYPE_CHECKING:
    import inspect


def _by_dtype(labels: Sequence[str]) -> dict[str, str]:
    dtypes = (dtype_for(label.replace("c10_", "c10::")) for label in labels)
    return {dtype: label for dtype, label in zip(dtypes, labels) if dtype}


class Family(_native.FamilyCallable):
    """Calling it chooses a variant and launches that. Keywords name values along `select` axes."""

    def __init__(self, loaded: _native.LoadedFamily, origin: Origin) -> None:
        self._origin = origin
        self.name: str = loaded.name
        self.axes: Mapping[str, Sequence[str]] = loaded.axes
        self.variants: Sequence[Kernel] = [self._variant(one) for one in loaded.variants]
        #: For each axis, the values that dtypes name.
        self._dtype_labels = {axis: _by_dtype(labels) for axis, labels in self.axes.items()}
        super().__init__(loaded, list(self.variants), self.variants[0].axes, self._dtype_labels)
        self.__name__ = self.name.rpartition("::")[2]
        self.__doc__ = f"{self.name}, whose first variant is {self.variants[0].__doc__}"

    def _variant(self, loaded: _native.Loaded) -> Kernel:
        return Kernel(loaded, self._origin, self.axes)

    def _with_code(self, keywords: dict[str, Any] | None = None) -> Family:
        """Itself, unless it is lazy. Then it has the variants for such a call, or else all."""
        return self

    def __copy__(self) -> Family:
        return self

    def __deepcopy__(self, memo: object) -> Family:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        family = self._with_code()
        files = {member_of(one.name) + ".bin": one._loaded.artifact for one in family.variants}
        written = {one.name: one._written() for one in family.variants}
        return _unpickled, (family._origin, family.name, files), written

    def __setstate__(self, written: dict[str, dict[str, bytes]]) -> None:
        for variant in self.variants:
            variant.__setstate__(written[variant.name])

    def __getitem__(self, key: object) -> Kernel:
        """The variant with these arguments to its template."""
        instances = [(one._loaded.instance or ("", ()))[1] for one in self.variants]
        return self.variants[find_instance(self.name, instances, key)]

    def __repr__(self) -> str:
        return f"<kbuild.Family {self.name}, of {len(self.variants)} variants>"

    if not TYPE_CHECKING:
        __get__ = Kernel.__get__

    @property
    def __signature__(self) -> inspect.Signature:
        return self.variants[0].__signature__

    def choose(self, /, *args: Any, **kwargs: Any) -> Kernel:
        """The variant for such a call, on any GPU. The arrays may be on the CPU."""
        return self.variants[self._choose(args, kwargs)]


def _unpickled(origin: Origin, name: str, files: dict[str, bytes]) -> Family:
    return Family(origin.loader.load_family(path_of(origin.store(files), name)), origin)


def load_family(name_or_path: str | os.PathLike[str]) -> Family:
    """Takes out_dir/pkg/mod__fn, or pkg::mod::fn, which is looked up in KBUILD_PATH."""
    return Family(default_origin.loader.load_family(os.fsencode(name_or_path)), default_origin)
