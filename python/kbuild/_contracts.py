"""Works out an operator's outputs from a contract and the arrays of a call.

Sizes may be symbolic, as PyTorch's are while it compiles, so this only does arithmetic on them. It
refuses no more than it must to go on: the launch checks every array again, outputs included.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Union

from . import _native
from ._errors import Error
from ._kernels import Kernel

#: A number, an integer's path, a fact such as "block.x", or an operation's name and its operands.
Expression = Union[int, str, tuple[Any, ...]]
#: A size, which may be symbolic.
Size = Any
#: A call's arguments by their paths, and its further keywords.
Values = dict[str, Any]
#: An array's axes as they lie in memory, from the outermost. None is row-major.
Order = Union[tuple[int, ...], None]


class Input(NamedTuple):
    """A parameter or a member of one. An accessor counts as a pointer."""

    path: str
    type: str
    kind: str  #: bool, int, float, enum, pointer or bytes; or struct or list, which have parts
    parts: tuple[Input, ...] = ()
    enumerators: Mapping[str, int] = {}
    writable: bool = False
    nullable: bool = False
    element: str = ""
    element_size: int = 1
    dtype: str = ""  #: that of a new array
    dtypes: tuple[str, ...] = ()  #: all that it takes
    alignment: int = 1
    order: str = "row_major"
    dimensions: tuple[Expression, ...] = ()  #: its shape, or if it is flat its extent
    is_flat: bool = True
    run: int | None = None  #: the dimension with "..."
    is_output: bool = False
    is_zeroed: bool = False
    accessor_rank: int = 0

    @staticmethod
    def of(fields: dict[str, Any]) -> Input:
        return Input(**{**fields, "parts": tuple(map(Input.of, fields.get("parts", ())))})

    def leaves(self) -> Iterator[Input]:
        if self.kind not in ("struct", "list"):
            yield self
        for part in self.parts:
            yield from part.leaves()

    def innermost(self, rank: int) -> int:
        """The axis along which lanes make up a vector."""
        return 1 if self.order == "channels_last" else rank - 1


class Output(NamedTuple):
    path: str
    shape: tuple[Size, ...]
    dtype: str
    order: Order
    is_zeroed: bool


_BLOCK = ("block.x", "block.y", "block.z")
_OPERATIONS: dict[str, Callable[..., Size]] = {
    "both": lambda first, second: int(bool(first and second)),
    "either": lambda first, second: int(bool(first or second)),
    "ceil_div": lambda first, second: (first + second - 1) // second,
    "min": min,
    "max": max,
}


def names_in(expressions: Iterable[Expression]) -> Iterator[str]:
    for expression in expressions:
        if isinstance(expression, str):
            yield expression
        elif isinstance(expression, tuple):
            yield from names_in(expression[1:])


def dtype_of(array: Any) -> str:
    return str(array.dtype).rpartition(".")[2]


def _lane_size(pointer: Input, dtype: str) -> int:
    """The bytes of the array's elements; the kernel's own where the launch will refuse them."""
    return _native.dtypes[dtype][0] if dtype in pointer.dtypes else pointer.element_size


class Form:
    """A kernel, or a family's variants that share their `select` values."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.parameters = tuple(map(Input.of, kernel._inputs()))
        self.inputs = {leaf.path: leaf for one in self.parameters for leaf in one.leaves()}
        self.pointers = [one for one in self.inputs.values() if one.kind == "pointer"]
        self.outputs = [one for one in self.pointers if one.is_output]
        self.grid_names, self.block, self.requirements = kernel._launch_rules()
        #: By each axis's keyword: the label, and the family's own spelling.
        self.selection = dict(zip(kernel.axes, kernel._loaded.selection))

    def refusal(self, code: str, path: str, reason: str) -> Error:
        return Error(f"cannot launch {self.kernel._loaded.declaration}\n  {path}: {reason}", code)


class Binding:
    """One call's sizes, as one form reads them."""

    def __init__(self, form: Form, values: Values, device: int) -> None:
        self.form = form
        self._values = values
        self._device = device
        self.arrays = [
            (one, values[one.path])
            for one in form.pointers
            if not one.is_output and values.get(one.path) is not None
        ]
        #: The integers that the arrays tell.
        self.found: dict[str, Size] = {}
        # The sizes that a "..." stands for, and the flat array from which an extent was read.
        self._runs: dict[str, tuple[Size, ...]] = {}
        self._flat: dict[str, tuple[Input, Any]] = {}
        self._constants: list[tuple[Size, int]] = []
        for pointer, array in sorted(self.arrays, key=lambda pair: pair[0].is_flat):
            self._read(pointer, array)

    def _read(self, pointer: Input, array: Any) -> None:
        shape, count = tuple(array.shape), len(pointer.dimensions)
        for axis, size in enumerate(shape[: pointer.accessor_rank]):
            self.found[f"{pointer.path}.sizes_[{axis}]"] = size
        run = 0 if pointer.is_flat else pointer.run
        has_rank = len(shape) == count if run is None else len(shape) + 1 >= count
        if not has_rank or pointer.accessor_rank not in (0, len(shape)):
            wanted = pointer.accessor_rank or (count if run is None else f"at least {count - 1}")
            reason = f"its shape is {shape}, but the kernel takes {wanted} dimensions"
            raise self.form.refusal("shape", pointer.path, reason)
        start, lane = 0, _lane_size(pointer, dtype_of(array))
        for position, name in enumerate(pointer.dimensions):
            sizes = shape[start : start + (len(shape) + 1 - count if position == run else 1)]
            start += len(sizes)
            size = math.prod(sizes)
            has_lanes = lane != pointer.element_size and position == pointer.innermost(count)
            size = size * lane // pointer.element_size if has_lanes else size
            if isinstance(name, int) and not pointer.is_flat:
                self._constants.append((size, name))
            if not isinstance(name, str) or not (
                name in self.form.inputs or name in self.form.grid_names
            ):
                continue
            if pointer.is_flat and name not in self.found:
                self._flat[name] = pointer, array
            if not pointer.is_flat and position == run and not has_lanes:
                self._runs.setdefault(name, sizes)
            self.found.setdefault(name, size)

    def fits(self) -> bool:
        """Whether a family could choose this form, as far as sizes go."""
        known = {*self.found, *(path for path, one in self._values.items() if one is not None)}
        decided = (one for one in self.form.requirements if known.issuperset(names_in([one])))
        return all(size == wanted for size, wanted in self._constants) and all(
            map(self._evaluate, decided)
        )

    def require_agreement(self) -> None:
        for path, size in self.found.items():
            given = self._values.get(path)
            if given is not None and given != size:
                raise self.form.refusal("shape", path, f"it is {given}, but the arrays have {size}")

    def _evaluate(self, expression: Expression) -> Size:
        if isinstance(expression, int):
            return expression
        if isinstance(expression, str):
            return self._value_of(expression)
        name, *operands = expression
        if name == "choose":  # the other side may divide by zero
            return self._evaluate(operands[1] if self._evaluate(operands[0]) else operands[2])
        return (_OPERATIONS.get(name) or getattr(operator, name))(*map(self._evaluate, operands))

    def _value_of(self, name: str) -> Size:
        value = self.found.get(name, self._values.get(name))
        if name == "sm_count" and name not in self.form.inputs:
            return _native.multiprocessors(self._device)
        if value is None and name in self.form.grid_names:
            return self._given_size("grid", self.form.grid_names.index(name), name)
        if value is None and name in _BLOCK:
            axis = _BLOCK.index(name)
            if self.form.block and self._values.get(self.form.kernel.options["block"]) is None:
                return self._evaluate((*self.form.block, 1, 1)[axis])
            return self._given_size("block", axis, name)
        if value is None:
            raise self.form.refusal("argument_count", name, "it is missing")
        return value

    def _given_size(self, option: str, axis: int, name: str) -> Size:
        given = self._values.get(self.form.kernel.options[option])
        if given is None:
            raise self.form.refusal("missing_geometry", name, f"it is unknown; pass {option}=")
        return (*given, 1, 1)[axis] if isinstance(given, (list, tuple)) else (given, 1, 1)[axis]

    def output(self, pointer: Input, order: Order) -> Output:
        """Its dtype is that of an input of the same elements, which matters where several fit."""
        alike = (dtype_of(array) for one, array in self.arrays if one.element == pointer.element)
        dtype = next((one for one in alike if one in pointer.dtypes), pointer.dtype)
        try:
            shape = self._shape_of(pointer, _lane_size(pointer, dtype))
        except ZeroDivisionError:
            raise self.form.refusal(
                "division_by_zero", pointer.path, "its shape divides by zero"
            ) from None
        if any(isinstance(size, int) and size < 0 for size in shape):
            raise self.form.refusal("negative_extent", pointer.path, f"its shape is {shape}")
        is_ordered = order is not None and len(order) == len(shape)
        return Output(pointer.path, shape, dtype, order if is_ordered else None, pointer.is_zeroed)

    def _shape_of(self, pointer: Input, lane: int) -> tuple[Size, ...]:
        first = pointer.dimensions[0]
        if pointer.is_flat and isinstance(first, str) and first in self._flat:
            source, array = self._flat[first]
            source_lane = _lane_size(source, dtype_of(array))
            if source.element_size * lane == pointer.element_size * source_lane:
                return tuple(array.shape)
        shape: list[Size] = []
        for position, size in enumerate(pointer.dimensions):
            if lane != pointer.element_size and position == pointer.innermost(
                len(pointer.dimensions)
            ):
                shape.append(self._evaluate(size) * pointer.element_size // lane)
            elif position == pointer.run and isinstance(size, str) and size in self._runs:
                shape += self._runs[size]
            else:
                shape.append(self._evaluate(size))
        # A comparison counts as a number.
        return tuple(int(size) if isinstance(size, bool) else size for size in shape)
