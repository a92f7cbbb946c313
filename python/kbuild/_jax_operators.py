"""An operator in JAX, as a call through XLA's foreign function interface. xla.hpp has the rest."""

from __future__ import annotations

import hashlib
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from . import _native
from ._contracts import Order, Values, dtype_of
from ._definitions import Definition, Plan
from ._errors import Error
from ._gradients import Gradient

_TARGET = "kbuild_launch"
for _platform, _handler in _native.xla_handlers.items():
    jax.ffi.register_ffi_target(_TARGET, _handler, platform=_platform)

# Those of each name, so that two builds of one kernel get different names for their calls.
_definitions: dict[str, list[Definition]] = {}
_prepared: set[str] = set()


class _Memory:
    """XLA chooses the device and the order, and copies an array where a call needs that."""

    def device_of(self, arrays: list[Any]) -> int:
        return 0

    def order_of(self, array: Any) -> Order:
        return None


def _stand_in(position: int, array: Any, order: tuple[int, ...]) -> Any:
    shape = array.shape
    strides = [math.prod(shape[i] for i in order[order.index(own) + 1 :]) for own in sorted(order)]
    return _native.StandIn(position, dtype_of(array), shape, strides)


def _prepare(
    definition: Definition, plan: Plan, numbers: Values, buffers: list[tuple[str, Any, Any]]
) -> str:
    """Checks the call. Its name says all about it, so that JAX's cache on disk stays right."""
    alike = _definitions.setdefault(definition.name, [])
    if definition not in alike:
        alike.append(definition)
    layouts = [(path, array.shape, dtype_of(array), order) for path, array, order in buffers]
    facts = repr((alike.index(definition), plan.binding.form.parameters, numbers, layouts))
    name = f"{definition.name} {hashlib.sha256(facts.encode()).hexdigest()[:32]}"
    if name not in _prepared:
        arrays = {path: _stand_in(i, *layout) for i, (path, *layout) in enumerate(buffers)}
        keywords = definition.launch_keywords({**numbers, **arrays}, plan)
        _native.prepare_for_xla(name, definition.target._with_code(keywords), keywords)
        _prepared.add(name)
    return name


def _launch(definition: Definition, plan: Plan, numbers: Values, arrays: Values) -> list[Any]:
    def buffer(path: str, array: Any, order: Order) -> tuple[str, Any, tuple[int, ...]]:
        return path, array, order or tuple(range(len(array.shape)))

    operands = [buffer(path, one, plan.orders.get(path)) for path, one in arrays.items()]
    results = [
        buffer(one.path, jax.ShapeDtypeStruct(one.shape, jnp.dtype(one.dtype)), one.order)
        for one in plan.outputs
    ]
    # A zeroed output is also an operand, whose memory it takes over.
    aliases = {}
    for position, (output, (path, result, order)) in enumerate(zip(plan.outputs, results)):
        if jax.dtypes.canonicalize_dtype(result.dtype) != result.dtype:
            raise Error(
                f"cannot call {definition.name}: its output {path} is {result.dtype}, which "
                "JAX has only with jax_enable_x64",
                "element_type",
            )
        if output.is_zeroed:
            aliases[len(operands)] = position
            operands.append((path, jnp.zeros(result.shape, result.dtype), order))
    launch = jax.ffi.ffi_call(
        _TARGET,
        [result for _, result, _ in results],
        vmap_method="sequential",
        input_layouts=[order for *_, order in operands],
        output_layouts=[order for *_, order in results],
        input_output_aliases=aliases,
    )
    name = _prepare(definition, plan, numbers, operands + results)
    return list(launch(*(array for _, array, _ in operands), call=name))


def _require_suitable(definition: Definition, numbers: Values) -> None:
    heading = f"cannot call {definition.name} in JAX: "
    if definition.mutated or not definition.outputs:
        raise Error(
            f"{heading}its arrays never change, so the kernel must write its outputs alone\n  say "
            "output() or readonly() in the contract for each pointer that is not const",
            "const_buffer",
        )
    for path, value in numbers.items():
        if isinstance(value, jax.Array):
            raise Error(
                f"{heading}{path} is an array, but a kernel's numbers are fixed when JAX traces\n"
                "  pass a Python number, which under jit is a static argument",
                "argument_type",
            )


def call(definition: Definition, gradient: Gradient | None, values: Values) -> list[Any]:
    paths = sorted(one.path for one in definition.arrays if values.get(one.path) is not None)
    arrays = {path: jnp.asarray(values[path]) for path in paths}
    numbers = {path: value for path, value in values.items() if path not in arrays}
    _require_suitable(definition, numbers)
    plan = definition.plan({**numbers, **arrays}, _Memory())
    shapes = {path: array.shape for path, array in arrays.items()}

    @jax.custom_vjp  # type: ignore[untyped-decorator, unused-ignore]
    def launch(given: Values) -> list[Any]:
        return _launch(definition, plan, numbers, given)

    def forward(primals: Values) -> tuple[list[Any], tuple[Values, dict[str, None]]]:
        given = {path: one.value for path, one in primals.items()}
        outputs = launch(given)
        known = {**given, **dict(zip(definition.outputs, outputs))}
        saved = (
            {path: known[path] for path in gradient.saved.values() if path in known}
            if gradient
            else {}
        )
        # Only arrays can be saved, so the keys alone say which gradients are wanted.
        return outputs, (saved, {path: None for path, one in primals.items() if one.perturbed})

    def backward(residue: tuple[Values, dict[str, None]], cotangents: list[Any]) -> tuple[Values]:
        saved, wanted = residue
        if gradient is None:
            raise Error(
                f"cannot differentiate {definition.name}: it has no gradient\n  give it one with "
                "kbuild.operator(..., backward=), or use jax.lax.stop_gradient",
                "unsupported",
            )
        incoming = dict(zip(definition.outputs, cotangents))
        reached = [path for path, one in incoming.items() if not isinstance(one, SymbolicZero)]
        if reason := gradient.why_undefined(reached, wanted):
            raise Error(reason, "unsupported")
        for path in set(gradient.incoming.values()).difference(reached):
            incoming[path] = jnp.zeros(incoming[path].shape, incoming[path].dtype)
        kept = gradient.kept({**numbers, **saved}, plan)
        results = gradient.compute(kept, incoming, {path: shapes[path] for path in wanted})
        return (
            {
                path: results[path].astype(one.dtype) if path in results else None
                for path, one in arrays.items()
            },
        )

    launch.defvjp(forward, backward, symbolic_zeros=True)
    return list(launch(arrays))
