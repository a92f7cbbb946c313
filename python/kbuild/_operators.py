"""Kernels as operators. Each framework's part is imported only once the program has that one."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Union

from . import _native
from ._arrays import is_from
from ._contracts import Values
from ._definitions import Definition
from ._errors import Error
from ._families import Family
from ._gradients import FunctionGradient, Gradient, KernelGradient
from ._kernels import READ_ONLY, Kernel

if TYPE_CHECKING:
    from ._torch_operators import TorchOperator

Backward = Union[Kernel, Family, "Operator", Callable[..., Any], None]


def _is_compiling() -> bool:
    """torch.compile reads a function's code where Python would run it, and knows this answer."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def _compiling_test() -> Callable[[], bool]:
    """The same, by a call less where PyTorch is there already."""
    torch = sys.modules.get("torch")
    return torch.compiler.is_dynamo_compiling if torch else _is_compiling


def _framework_of(arrays: list[Any]) -> str:
    """With no array, it is the first that the program has imported."""
    names = ("torch", "jax", "cupy")
    for name in names:
        if any(is_from(array, name, name + "lib") for array in arrays):
            return name
    imported = [name for name in names if name in sys.modules]
    if arrays or not imported:
        kind = f"a {type(arrays[0]).__name__}" if arrays else "none of them"
        raise Error(
            f"cannot call an operator: it takes the arrays of PyTorch, JAX or CuPy, and has {kind}",
            "argument_type",
        )
    return imported[0]


class Operator:
    """Takes a kernel's inputs and gives its outputs. `operator` makes one."""

    def __init__(
        self,
        target: Kernel | Family,
        backward: Backward,
        mutates: Iterable[str] | None,
        name: str | None,
    ) -> None:
        mutates = mutates if mutates is None or isinstance(mutates, str) else tuple(mutates)
        self._made_from = target, backward, mutates
        self._definition = definition = Definition(target, mutates, allocates=True)
        if isinstance(backward, (Kernel, Family)):
            backward = Operator(backward, None, None if mutates is None else (), None)
        self._gradient: Gradient | None = None
        if isinstance(backward, Operator):
            self._gradient = KernelGradient(definition, backward)
        elif backward is not None:
            self._gradient = FunctionGradient(definition, backward)
        self._name = name
        self._shortcuts = _native.Shortcuts(definition.free_integers())
        self._is_compiling = _compiling_test()
        self._torch: TorchOperator | None = None
        self.__name__ = target.__name__
        self._key = str(id(self))
        _operators[self._key] = self
        if "torch" in sys.modules:
            _register(self._key)

    def __repr__(self) -> str:
        own = self._definition
        taken = ", ".join(one.path for one in own.positional)
        return f"<kbuild.Operator {own.name}({taken}) -> {', '.join(own.outputs) or None}>"

    def __deepcopy__(self, memo: object) -> Operator:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Operator, (*self._made_from, None)

    @property
    def torch_op(self) -> Any:
        """The operator as `torch.ops` has it, for `torch.library.opcheck` and the like."""
        return self._in_torch().operator

    def _in_torch(self) -> TorchOperator:
        _register(self._key)
        assert self._torch is not None
        return self._torch

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        is_plain = False
        if not self._is_compiling():
            result = self._shortcuts.call(args, kwargs)
            if result is not NotImplemented:
                return result
            is_plain = self._shortcuts.is_plain(args, kwargs)
        values = self._definition.flatten(args, kwargs)
        outputs = self._learn(values, args, kwargs) if is_plain else self._apply(values)
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def _learn(self, values: Values, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """Runs a call that PyTorch's dispatcher need not see, and keeps a shortcut for its like."""
        from ._torch_operators import TorchArrays
        from ._torch_shortcuts import add_shortcut

        outputs, plan = self._definition.run(values, TorchArrays())
        if plan:
            add_shortcut(self._shortcuts, self._definition, plan, (args, kwargs), outputs)
        return outputs

    def _apply(self, values: Values) -> list[Any]:
        framework = (
            "torch" if _is_compiling() else _framework_of(self._definition.arrays_in(values))
        )
        if framework == "torch":
            return self._in_torch().call(values)
        if framework == "jax":
            from ._jax_operators import call

            return call(self._definition, self._gradient, values)
        from ._cupy_operators import CupyArrays

        return self._definition.run(values, CupyArrays())[0]


_operators: weakref.WeakValueDictionary[str, Operator] = weakref.WeakValueDictionary()


def _register(key: str) -> None:
    own = _operators[key]
    if own._torch is None:
        from ._torch_operators import TorchOperator

        own._torch = TorchOperator(own._definition, own._gradient, own._name)


# torch.compile then runs it, where a program has imported torch only after making the operator.
# That is why it takes a key: such a function's arguments must be constants.
_register.__dict__["_dynamo_marked_constant"] = True


def operator(
    kernel: Kernel | Family,
    backward: Backward = None,
    *,
    mutates: Iterable[str] | None = None,
    name: str | None = None,
) -> Operator:
    """Makes a function of PyTorch's, JAX's or CuPy's arrays that gives the contract's outputs.

    It takes the other parameters in order, but for integers that are dimensions of its arrays.
    `backward` is a kernel, a family, an operator or a function, and binds by name: `grad_y` is the
    gradient of `y`, and any other name is the forward call's value. `mutates` lists the inputs that
    the kernel writes, where not all do that lack `const`. `name` is as in "my_library::norm".
    """
    return Operator(kernel, backward, mutates, name)


class MutatingOperator:
    """Takes what the kernel takes. `register_torch_op` makes one."""

    def __init__(
        self, target: Kernel | Family, name: str | None, mutates: Iterable[str] | None
    ) -> None:
        from ._torch_operators import TorchOperator

        self._target = target
        self._definition = Definition(target, mutates, allocates=False)
        self._torch = TorchOperator(self._definition, None, name)
        self._is_plain = _native.Shortcuts(frozenset()).is_plain
        self._is_compiling = _compiling_test()
        self._read_only = self._definition.read_only
        self.torch_op = self._torch.operator
        self.__name__ = target.__name__

    def __deepcopy__(self, memo: object) -> MutatingOperator:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return MutatingOperator, (self._target, None, self._definition.mutated)

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        if self._is_compiling() or not self._is_plain(args, kwargs):
            self._torch.call(self._definition.flatten(args, kwargs))
            return
        if self._read_only:
            kwargs[READ_ONLY] = self._read_only
        self._target(*args, **kwargs)


# An operator lasts as long as the process, so asking again gives the same one.
_registered: dict[tuple[Kernel | Family, str | None, str], MutatingOperator] = {}


def register_torch_op(
    kernel: Kernel | Family, name: str | None = None, *, mutates: Iterable[str] | None = None
) -> MutatingOperator:
    """Makes a kernel a PyTorch operator, which torch.compile can trace, and gives a way to call it.

    It returns nothing, and mutates the tensors in `mutates`, or else all for pointers that are not
    const. `name` is as in "my_library::scale", and by default made from the kernel's.
    """
    mutates = mutates if mutates is None or isinstance(mutates, str) else sorted(mutates)
    key = kernel, name, repr(mutates)
    if key not in _registered:
        _registered[key] = MutatingOperator(kernel, name, mutates)
    return _registered[key]
