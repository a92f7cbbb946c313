from __future__ import annotations

from collections.abc import Sequence

from . import _native
from ._arrays import Array
from ._errors import Error

# Each in the order of its enum in tensor_map.hpp.
_CHOICES: dict[str, tuple[str | int | None, ...]] = {
    "format": (
        None,
        "f32_flush_to_zero",
        "tf32",
        "tf32_flush_to_zero",
        "u4_align8",
        "u4_align16",
        "u6_align16",
    ),
    "interleave": (None, 16, 32),
    "swizzle": (None, 32, 64, 128, "128_atom32", "128_atom32_flip8", "128_atom64"),
    "l2_promotion": (None, 64, 128, 256),
}


def _number(option: str, choice: str | int | None) -> int:
    if choice not in _CHOICES[option]:
        raise Error(
            f"cannot make the tensor map: {option} is one of {_CHOICES[option]}, not {choice!r}",
            "tensor_map",
        )
    return _CHOICES[option].index(choice)


class TensorMap(_native.TensorMap):
    """The argument for a CUtensorMap. The shape and the strides are the array's, unless given.

    `read_only` promises that kernels only load from it, for one that stores through another map.
    """

    def __init__(
        self,
        array: Array,
        box: Sequence[int],
        *,
        shape: Sequence[int] = (),
        strides: Sequence[int] = (),
        steps: Sequence[int] = (),
        format: str | None = None,
        interleave: int | None = None,
        swizzle: int | str | None = None,
        l2_promotion: int | None = None,
        fill_with_nan: bool = False,
        allow_overlap: bool = False,
        read_only: bool = False,
    ) -> None:
        choices = map(_number, _CHOICES, (format, interleave, swizzle, l2_promotion))
        switches = map(int, (fill_with_nan, allow_overlap, read_only))
        super().__init__(array, [shape, strides, box, steps], [*choices, *switches])
