from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._folders import WorkFolder
from ._kernels import Kernel, default_loader

if TYPE_CHECKING:
    import inspect


class Family(_native.FamilyCallable):
    """Calling it chooses a variant and launches that. Keywords name values along `select` axes."""

    def __init__(self, loaded: _native.LoadedFamily, work: WorkFolder | None = None) -> None:
        self.name: str = loaded.name
        self.axes: Mapping[str, Sequence[str]] = loaded.axes
        self.variants: Sequence[Kernel] = [self._variant(one, work) for one in loaded.variants]
        super().__init__(loaded, list(self.variants), self.variants[0].axes)
        self.__name__ = self.name.rpartition("::")[2]
        self.__doc__ = f"{self.name}, whose first variant is {self.variants[0].__doc__}"

    def _variant(self, loaded: _native.Loaded, work: WorkFolder | None) -> Kernel:
        return Kernel(loaded, self.axes, work)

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


def load_family(name_or_path: str | os.PathLike[str]) -> Family:
    """Takes out_dir/pkg/mod__fn, or pkg::mod::fn, which is looked up in KBUILD_PATH."""
    return Family(default_loader.load_family(os.fsencode(name_or_path)))
