"""Finds a template's instance by its arguments, as in `ops.rows.norm[torch.float16, 256]`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from . import _native
from ._arrays import name_of_dtype
from ._errors import Error

if TYPE_CHECKING:
    from ._kernels import Kernel


def dtype_for(type_name: str) -> str | None:
    """The dtype whose elements are of this type, such as f16 or c10::Half."""
    own = (name for name, (_, spelling) in _native.dtypes.items() if spelling == type_name)
    return _native.wrapped_by(type_name) or next(own, None)


def _is_argument(given: object, argument: str) -> bool:
    dtype = None if isinstance(given, str) else name_of_dtype(given)
    if dtype is not None:
        return dtype_for(argument) == dtype
    text = given.__name__ if isinstance(given, type) else str(given)
    text = text.lower() if isinstance(given, bool) else text
    # PyTorch's types have two names, and an enumerator is spelt as in Mode(2).
    spellings = (text, text.replace("at::", "c10::"))
    return argument in map(_native.canonical_spelling, spellings) or argument.endswith(f"({text})")


def find_instance(name: str, instances: Sequence[Sequence[str]], key: object) -> int:
    """Later arguments may be left out, where that leaves one instance."""
    given = key if isinstance(key, tuple) else (key,)
    found = [
        position
        for position, arguments in enumerate(instances)
        if len(given) <= len(arguments) and all(map(_is_argument, given, arguments))
    ]
    whole = [position for position in found if len(instances[position]) == len(given)]
    if len(whole or found) == 1:
        return (whole or found)[0]
    listed = "; ".join(", ".join(instances[one]) for one in found or range(len(instances)))
    raise Error(
        f"{name} has {'several instances' if found else 'no instance'} for "
        f"<{', '.join(map(str, given))}>\n  it has: {listed}",
        "ambiguous_variant" if found else "unknown_name",
    )


class Template:
    """`instances` are the arguments of each, by the name that `load` takes."""

    def __init__(
        self, name: str, instances: Mapping[str, Sequence[str]], load: Callable[[str], Kernel]
    ) -> None:
        self._name, self._instances, self._load = name, instances, load

    def __getitem__(self, key: object) -> Kernel:
        position = find_instance(self._name, list(self._instances.values()), key)
        return self._load(list(self._instances)[position])

    def __call__(self, *args: object, **kwargs: object) -> None:
        first = ", ".join(map(repr, next(iter(self._instances.values()))))
        raise Error(
            f"cannot launch {self._name}: it is a template\n"
            f"  name an instance, as in {self._name}[{first}]",
            "unknown_name",
        )

    def __repr__(self) -> str:
        return f"<the template {self._name}, of {len(self._instances)} instances>"
