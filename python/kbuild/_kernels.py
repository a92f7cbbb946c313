from __future__ import annotations

import keyword
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Optional

from . import _native
from ._arrays import Array, current_place
from ._origins import Origin, default_origin, member_of, path_of

if TYPE_CHECKING:
    import inspect

# In the order of the native module's Option.
OPTIONS = ("grid", "block", "cluster", "shared_bytes", "stream", "cooperative", "programmatic")
# An operator's keyword, for the pointers that it knows the kernel to leave unchanged.
READ_ONLY = "kbuild_read_only"


class Parameter(NamedTuple):
    name: str  #: as a keyword
    type: str  #: such as "const f32*"
    kind: Literal["bool", "int", "float", "pointer", "enum", "struct"]
    writable: bool
    nullable: bool


class Geometry(NamedTuple):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    cluster: tuple[int, int, int] | None
    shared_bytes: int


def _unused(name: str, taken: dict[str, int]) -> str:
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name


class Kernel(_native.Callable):
    """Calling it checks the arguments, and launches it on the arrays' current stream."""

    def __init__(self, loaded: _native.Loaded, origin: Origin, axes: Iterable[str] = ()) -> None:
        self._loaded = loaded
        self._origin = origin
        self.name: str = loaded.name
        self.contract: str = loaded.contract
        self.parameters: list[Parameter] = []
        keywords: dict[str, int] = {}
        for position, (name, type_name, kind, writable, nullable) in enumerate(loaded.parameters):
            self.parameters.append(
                Parameter(_unused(name, keywords), type_name, kind, writable, nullable)
            )
            keywords[self.parameters[-1].name] = position
        #: Each option's keyword, which ends in _ where a parameter has its name.
        self.options: dict[str, str] = {}
        for number, option in enumerate(OPTIONS):
            self.options[option] = _unused(option, keywords)
            keywords[self.options[option]] = -1 - number
        keywords[READ_ONLY] = -1 - len(OPTIONS)
        #: For a variant of a family, the axis that each further keyword names.
        self.axes: dict[str, str] = {}
        for axis in axes:
            word = _unused(axis, keywords)
            self.axes[word] = axis
            keywords[word] = -2 - len(OPTIONS)
        for position, (name, *_) in enumerate(loaded.parameters):
            keywords.setdefault(name, position)
            keywords.setdefault(f"arg{position + 1}", position)
        super().__init__(loaded, keywords)
        self.__name__ = self.name.rpartition("::")[2]
        self.__doc__ = f"{loaded.declaration}\n\nIts contract: {self.contract or 'none'}"

    def __repr__(self) -> str:
        return f"<kbuild.Kernel {self._loaded.declaration}>"

    def __copy__(self) -> Kernel:
        return self

    def __deepcopy__(self, memo: object) -> Kernel:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        kernel = self._with_code()
        code = kernel._origin, kernel.name, kernel._loaded.artifact, list(kernel.axes.values())
        return _unpickled, code, kernel._written()

    def __setstate__(self, written: dict[str, bytes]) -> None:
        for name, value in written.items():
            self.write_variable(name, value)

    def _written(self) -> dict[str, bytes]:
        return self._origin.written.setdefault(self._loaded.unit, {})

    def _with_code(self, keywords: dict[str, Any] | None = None) -> Kernel:
        """Itself, unless it is lazy."""
        return self

    if not TYPE_CHECKING:

        def __get__(self, instance: object, owner: type | None = None) -> Kernel:
            # This makes help() show it as a function.
            return self

    @property
    def __signature__(self) -> inspect.Signature:
        from inspect import Parameter as Item
        from inspect import Signature

        def annotation(parameter: Parameter) -> object:
            array = Optional[Array] if parameter.nullable else Array
            known = {"bool": bool, "int": int, "float": float, "pointer": array}
            return known.get(parameter.kind, parameter.type)

        items = [
            Item(one.name, Item.POSITIONAL_OR_KEYWORD, annotation=annotation(one))
            for one in self.parameters
        ]
        words = [*self.axes, *self.options.values()]
        items += [Item(word, Item.KEYWORD_ONLY, default=None) for word in words]
        return Signature(items, return_annotation=None)

    def check(self, /, *args: Any, **kwargs: Any) -> Geometry:
        """Makes the checks of a call that need no GPU. The arrays may be on the CPU."""
        return Geometry(*self._check(args, kwargs))

    def read_variable(self, name: str, size: int) -> bytes:
        """The bytes of a __device__, __constant__ or __managed__ variable that the kernel uses."""
        return self._loaded.read(name, size, *(current_place() or (0, 0)))

    def write_variable(self, name: str, value: bytes) -> None:
        self._loaded.write(name, bytes(value), *(current_place() or (0, 0)))
        self._written()[name] = bytes(value)


def _unpickled(origin: Origin, name: str, artifact: bytes, axes: list[str]) -> Kernel:
    folder = origin.store({member_of(name) + ".bin": artifact})
    return Kernel(origin.loader.load(path_of(folder, name) + b".bin"), origin, axes)


def load_kernel(name_or_path: str | os.PathLike[str]) -> Kernel:
    """Takes the path of a .bin, or pkg::mod::fn, which is looked up in KBUILD_PATH.

    Asking again gives the same code, even if the file has changed; `load_package` reads afresh.
    """
    return Kernel(default_origin.loader.load(os.fsencode(name_or_path)), default_origin)
