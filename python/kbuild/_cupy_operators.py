from __future__ import annotations

from typing import Any

import cupy

from ._contracts import Order, Output, dtype_of


class CupyArrays:
    def device_of(self, arrays: list[Any]) -> int:
        return int(arrays[0].device.id if arrays else cupy.cuda.runtime.getDevice())

    def order_of(self, array: Any) -> Order:
        if array.flags.c_contiguous:
            return None
        order = tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))
        return order if array.transpose(order).flags.c_contiguous else None

    def conform(self, array: Any, order: Order, alignment: int) -> Any:
        lies_so = (array if order is None else array.transpose(order)).flags.c_contiguous
        if lies_so and array.data.ptr % alignment == 0:
            return array
        copy = self.allocate(Output("", array.shape, dtype_of(array), order, False), [array])
        copy[...] = array
        return copy

    def allocate(self, output: Output, beside: list[Any]) -> Any:
        order = output.order or tuple(range(len(output.shape)))
        make = cupy.zeros if output.is_zeroed else cupy.empty
        with cupy.cuda.Device(self.device_of(beside)):
            array = make([output.shape[axis] for axis in order], output.dtype)
        return array.transpose([order.index(i) for i in sorted(order)]) if output.order else array
