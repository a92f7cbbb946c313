"""Registers a definition with PyTorch's dispatcher, and with its autograd."""

from __future__ import annotations

import hashlib
import os
import re
import threading
from typing import Any

import torch
import torch.compiler.config
from torch import Tensor
from torch.autograd import forward_ad

from ._contracts import Order, Output, Values, dtype_of
from ._definitions import Definition
from ._errors import Error
from ._gradients import FunctionGradient, Gradient, KernelGradient
from ._torch import note_writes
from ._torch_schemas import HASH, Schema

# What autocast may convert, from the narrowest.
_CASTABLE = {"float16": 0, "bfloat16": 0, "float32": 1}

# An operator lasts only as long as its library, and a traced graph may outlast all else.
_libraries: list[Any] = []
_naming = threading.Lock()


def _device_beside(tensors: list[Tensor]) -> torch.device:
    """A tensor on the CPU may be pinned memory beside others."""
    devices = [one.device for one in tensors] or [torch.device("cuda")]
    return next((one for one in devices if one.type != "cpu"), devices[0])


class TorchArrays:
    def device_of(self, arrays: list[Tensor]) -> int:
        return _device_beside(arrays).index or 0

    def order_of(self, array: Tensor) -> Order:
        if array.is_contiguous():
            return None
        order = tuple(sorted(range(array.dim()), key=array.stride, reverse=True))
        return order if array.permute(order).is_contiguous() else None

    def conform(self, array: Tensor, order: Order, alignment: int) -> Tensor:
        lies_so = (array if order is None else array.permute(order)).is_contiguous()
        if lies_so and array.data_ptr() % alignment == 0 and not array.is_conj() | array.is_neg():
            return array
        copy = Output("", tuple(array.shape), dtype_of(array), order, False)
        return self.allocate(copy, [array]).copy_(array)

    def allocate(self, output: Output, beside: list[Tensor]) -> Tensor:
        options = {"dtype": getattr(torch, output.dtype), "device": _device_beside(beside)}
        if output.order is None:
            return (torch.zeros if output.is_zeroed else torch.empty)(output.shape, **options)
        tensor = torch.empty_permuted(output.shape, output.order, **options)
        return tensor.zero_() if output.is_zeroed else tensor


def _is_taken(name: str) -> bool:
    space, _, own = name.partition("::")
    return hasattr(getattr(torch.ops, space), own)


def _free_name(definition: Definition, wanted: str | None) -> str:
    if wanted and not re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*", wanted, flags=re.ASCII):
        raise definition.refusal(
            f"'{wanted}' is not a name such as my_library::scale", "unknown_name"
        )
    if wanted and _is_taken(wanted):
        raise definition.refusal(f"the name {wanted} is taken\n  give another, or none")
    name = stem = wanted or "kbuild::" + re.sub(r"\W", "_", definition.name, flags=re.ASCII)
    count = 1
    while _is_taken(name):
        count += 1
        name = f"{stem}_{count}"
    return name


def _facts_of(definition: Definition, gradient: Gradient | None) -> str:
    """All but the schema that a compiled graph, forward or backward, holds of an operator."""
    facts = repr([(form.parameters, form.block, form.requirements) for form in definition.forms])
    if isinstance(gradient, KernelGradient):
        return facts + gradient.backward._in_torch().hash
    return facts


class TorchOperator:
    def __init__(self, definition: Definition, gradient: Gradient | None, name: str | None) -> None:
        self._definition, self._gradient = definition, gradient
        self._schema = Schema(definition)
        with _naming:
            name = _free_name(definition, name)
            space, _, own = name.partition("::")
            library = torch.library.Library(space, "FRAGMENT")
            library.define(own + self._schema.text, tags=[torch.Tag.pt2_compliant_tag])
            _libraries.append(library)
        self.operator = getattr(getattr(torch.ops, space), own).default
        library.impl(own, self._launch, "CompositeExplicitAutograd")
        torch.library.register_fake(self.operator, self._imagine, lib=library)
        if gradient is None:
            library.impl(own, self._launch_without_gradient, "Autograd")
        else:
            torch.library.register_autograd(
                self.operator, self._backward, setup_context=self._save, lib=library
            )
        facts = name + self._schema.text + _facts_of(definition, gradient)
        self.hash = hashlib.sha256(facts.encode()).hexdigest()[:12]
        # For graphs that call it through torch.ops, and so lack the argument.
        torch.compiler.config.cache_key_tag += self.hash
        if isinstance(gradient, FunctionGradient):
            self.hash += os.urandom(6).hex()  # nothing tells when a function means something else

    def call(self, values: Values) -> list[Tensor]:
        """torch.compile traces through this."""
        tensors = self._definition.arrays_in(values)
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise Error(
                    f"cannot call {self._definition.name}: beside PyTorch's tensors it takes no "
                    f"{type(tensor).__name__}",
                    "argument_type",
                )
            if (
                forward_ad._current_level >= 0
                and forward_ad.unpack_dual(tensor).tangent is not None
            ):
                raise Error(
                    f"cannot call {self._definition.name}: it has no forward-mode gradient",
                    "unsupported",
                )
        if self._definition.allocates and tensors:
            device = tensors[0].device.type
            if device != "meta" and torch.is_autocast_enabled(device):
                values = self._autocast(values, torch.get_autocast_dtype(device))
        args, keywords = self._schema.pack(values)
        result = self.operator(*args, **keywords, **{HASH: self.hash})
        count = len(self._definition.outputs)
        return [result] if count == 1 else list(result) if count else []

    def _autocast(self, values: Values, preferred: torch.dtype) -> Values:
        """Converts as little as it can, and narrows only where no form is wide enough."""
        best: dict[str, str] = {}
        least = None
        for form in self._definition.named_forms(values):
            casts = {
                one.path: one.dtype
                for one in form.pointers
                if values.get(one.path) is not None and dtype_of(values[one.path]) not in one.dtypes
            }
            pairs = [(dtype_of(values[path]), dtype) for path, dtype in casts.items()]
            if any(path in self._definition.mutated for path in casts) or any(
                own not in _CASTABLE or dtype not in _CASTABLE for own, dtype in pairs
            ):
                continue
            cost = (
                sum(_CASTABLE[dtype] <= _CASTABLE[own] for own, dtype in pairs),
                len(pairs),
                sum(getattr(torch, dtype) != preferred for _, dtype in pairs),
            )
            if least is None or cost < least:
                best, least = casts, cost
        return {**values, **{path: values[path].to(getattr(torch, best[path])) for path in best}}

    @staticmethod
    def _result(outputs: list[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def _launch(self, *args: Any, **keywords: Any) -> Any:
        with torch.no_grad():
            values = self._schema.unpack(args, keywords)
            return self._result(self._definition.run(values, TorchArrays())[0])

    def _imagine(self, *args: Any, **keywords: Any) -> Any:
        if not self._definition.outputs:
            return None
        values, arrays = self._schema.unpack(args, keywords), TorchArrays()
        outputs = self._definition.plan(values, arrays).outputs
        beside = self._definition.arrays_in(values)
        return self._result([arrays.allocate(one, beside) for one in outputs])

    def _launch_without_gradient(self, *args: Any, **keywords: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            result = self.operator(*args, **keywords)
        definition, values = self._definition, self._schema.unpack(args, keywords)
        outputs = [result] if isinstance(result, Tensor) else list(result or ())
        mutated = [values[path] for path in definition.mutated if path in values]
        note_writes(definition.name, definition.arrays_in(values), mutated, outputs)
        return result

    def _save(self, ctx: Any, inputs: Any, keyword_only_inputs: Any, output: Any) -> None:
        assert self._gradient is not None
        definition, values = self._definition, self._schema.unpack(inputs, keyword_only_inputs)
        outputs = dict(zip(definition.outputs, [output] if isinstance(output, Tensor) else output))
        kept = self._gradient.kept({**values, **outputs}, definition.plan(values, TorchArrays()))
        ctx.tensor_names = [name for name, value in kept.items() if isinstance(value, Tensor)]
        ctx.save_for_backward(*(kept.pop(name) for name in ctx.tensor_names))
        ctx.numbers = kept
        ctx.count = len(inputs)
        ctx.layouts = {
            path: (tuple(one.shape), one.dtype, one.device)
            for path, one in {**values, **outputs}.items()
            if isinstance(one, Tensor)
        }
        ctx.set_materialize_grads(False)

    def _backward(self, ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        assert self._gradient is not None
        outputs, arguments = self._definition.outputs, self._schema.arguments
        incoming = {path: one for path, one in zip(outputs, gradients) if one is not None}
        wanted = [one.path for one, needs in zip(arguments, ctx.needs_input_grad) if needs]
        results: dict[str, Tensor] = {}
        if incoming and (reason := self._gradient.why_undefined(incoming, wanted)):
            never = torch.ops.kbuild.refuse_gradient(next(iter(incoming.values())), reason)
            for path in wanted:
                shape, dtype, device = ctx.layouts[path]
                results[path] = never.to(device, dtype).expand(shape)
        elif incoming:
            for path in set(self._gradient.incoming.values()) - incoming.keys():
                shape, dtype, device = ctx.layouts[path]
                incoming[path] = torch.zeros(shape, dtype=dtype, device=device)
            kept = {**ctx.numbers, **dict(zip(ctx.tensor_names, ctx.saved_tensors))}
            shapes = {path: ctx.layouts[path][0] for path in wanted}
            results = self._gradient.compute(kept, incoming, shapes)
        rest = [None] * (ctx.count - len(arguments))
        return (*(results.get(one.path) for one in arguments), *rest)
