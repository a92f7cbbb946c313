"""Binds an operator's backward kernel, or function, to the forward call by names."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ._contracts import Size, Values
from ._definitions import Definition, Plan
from ._errors import Error

if TYPE_CHECKING:
    from ._operators import Operator

_PREFIX = "grad_"


def _own_name(path: str) -> str:
    return path.rpartition(".")[2]


class Gradient:
    """Every key of its three maps is a path or a parameter of the backward's."""

    def __init__(self, forward: Definition) -> None:
        self._forward = forward
        self.saved: dict[str, str] = {}  #: to the forward call's value that it takes
        self.incoming: dict[str, str] = {}  #: to the output whose gradient it takes
        self.given: dict[str, str] = {}  #: to the input whose gradient it is
        _require_no_mutation(forward, forward)
        if not forward.outputs:
            raise forward.refusal("it has no output(), so there is nothing to differentiate")

    def _find(self, name: str) -> str | None:
        """A member goes by its path, or by its own name where no other has that."""
        forward = self._forward
        if name in forward.inputs or name in forward.by_keyword:
            return name if name in forward.inputs else forward.by_keyword[name].path
        found = [path for path in forward.inputs if _own_name(path) == _own_name(name)]
        return found[0] if len(found) == 1 else None

    def _gradient_of(self, name: str) -> str | None:
        own = _own_name(name)
        return (
            self._find(name[: -len(own)] + own[len(_PREFIX) :]) if own.startswith(_PREFIX) else None
        )

    def _bind(self, names: Iterable[str], optional: Iterable[str]) -> None:
        for name in names:
            if (output := self._gradient_of(name)) in self._forward.outputs:
                self.incoming[name] = str(output)
            elif (path := self._find(name)) is not None:
                self.saved[name] = path
            elif name not in optional:
                raise self._forward.refusal(
                    f"its backward takes {name}, which is neither one of the forward call's values "
                    f"({', '.join(self._forward.inputs)}) nor {_PREFIX} and an output's name\n"
                    "  rename it in the contract, or say output() if it is a result",
                    "unknown_name",
                )
        if not self.incoming:
            wanted = " or ".join(_PREFIX + _own_name(one) for one in self._forward.outputs)
            raise self._forward.refusal(f"its backward must take {wanted}", "unknown_name")

    def kept(self, values: Values, plan: Plan) -> Values:
        """What the backward pass needs of the forward call's values and outputs."""
        known = {**values, **plan.binding.found}
        return {name: known.get(path) for name, path in self.saved.items()}

    def _run(self, arguments: Values) -> dict[str, Any]:
        raise NotImplementedError

    def compute(
        self, kept: Values, incoming: dict[str, Any], shapes: dict[str, tuple[Size, ...]]
    ) -> dict[str, Any]:
        """Takes the outputs' gradients, and gives those of the inputs that are in `shapes`."""
        results = self._run(
            {**kept, **{name: incoming[one] for name, one in self.incoming.items()}}
        )
        return {
            path: self._fitted(path, results[name], shapes[path])
            for name, path in self.given.items()
            if path in shapes and results[name] is not None
        }

    def _fitted(self, path: str, gradient: Any, shape: tuple[Size, ...]) -> Any:
        own = tuple(gradient.shape)
        extra = len(own) - len(shape)
        if extra == 0 and own == shape:
            return gradient
        may_reshape = extra != 0 or self._forward.inputs[path].is_flat
        if may_reshape and math.prod(own) == math.prod(shape):
            return gradient.reshape(shape)
        if extra > 0 and own[extra:] == shape:
            return gradient.sum(tuple(range(extra)))
        raise Error(
            f"cannot run the backward pass of {self._forward.name}: {path} has the shape {shape}, "
            f"but its gradient has {own}",
            "shape",
        )

    def why_undefined(self, outputs: Iterable[str], inputs: Iterable[str]) -> str | None:
        """For gradients that come from these outputs, and are wanted for these inputs."""
        lacking = [
            f"takes no {_PREFIX}{one}" for one in outputs if one not in self.incoming.values()
        ]
        lacking += [f"gives no {_PREFIX}{one}" for one in inputs if one not in self.given.values()]
        if not lacking:
            return None
        return (
            f"cannot run the backward pass of {self._forward.name}: its backward {lacking[0]}\n"
            "  add that, or keep gradients from the array, as detach() does"
        )


def _require_no_mutation(definition: Definition, forward: Definition) -> None:
    if definition.mutated:
        raise forward.refusal(
            f"{definition.name} may write to {', '.join(definition.mutated)}, and an operator with "
            "a gradient changes no input\n  say output() or readonly() for each in its contract, "
            "or give mutates=() if it writes none"
        )


class KernelGradient(Gradient):
    def __init__(self, forward: Definition, backward: Operator) -> None:
        super().__init__(forward)
        self.backward = backward
        own = backward._definition
        _require_no_mutation(own, forward)
        nullable = [one.path for one in own.arrays if one.nullable and "." in one.path]
        self._bind(
            [one for one in own.inputs if one not in own.outputs], [*own.dimensions, *nullable]
        )
        arrays = [one.path for one in forward.arrays]
        for name in own.outputs:
            if (path := self._gradient_of(name)) in arrays:
                self.given[name] = str(path)
        if not self.given:
            raise forward.refusal(
                f"{own.name} has no output() named {_PREFIX} and an input's name", "unknown_name"
            )

    def kept(self, values: Values, plan: Plan) -> Values:
        kept = super().kept(values, plan)
        own = self.backward._definition
        for word, (label, _) in plan.binding.form.selection.items():
            if word in own.axes and any(one.selection[word][0] == label for one in own.forms):
                kept[word] = label
        return kept

    def _run(self, arguments: Values) -> dict[str, Any]:
        return dict(zip(self.backward._definition.outputs, self.backward._apply(arguments)))


class FunctionGradient(Gradient):
    """The function gives a gradient, or None, for each array that the operator takes."""

    def __init__(self, forward: Definition, function: Callable[..., Any]) -> None:
        import inspect

        super().__init__(forward)
        self._function = function
        parameters = inspect.signature(function).parameters.values()
        optional = [one.name for one in parameters if one.default is not one.empty]
        self._bind([one.name for one in parameters], optional)
        self.given = {one.path: one.path for one in forward.arrays}

    def _run(self, arguments: Values) -> dict[str, Any]:
        result = self._function(**arguments)
        gradients = result if isinstance(result, (tuple, list)) else [result]
        if len(gradients) != len(self.given):
            raise Error(
                f"cannot run the backward pass of {self._forward.name}: its function gave "
                f"{len(gradients)} gradients; give one, or None, for each of "
                + ", ".join(self.given),
                "argument_count",
            )
        return dict(zip(self.given, gradients))
