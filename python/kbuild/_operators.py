from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from ._errors import Error
from ._kernels import Kernel, Parameter

_SIZES = ("grid", "block", "cluster")
_OPTIONS = {
    **dict.fromkeys(_SIZES, "SymInt[]?"),
    "shared_bytes": "SymInt?",
    "cooperative": "bool?",
    "programmatic": "bool?",
}
# PyTorch drops a call that changes no tensor, so such an operator is given one to change.
_TOKEN = "kbuild_token"
# A hash of the schema. As an argument it is part of a traced graph, and so of its cache key.
_SCHEMA = "kbuild_schema"

# By name. An operator lasts only as long as its library.
_registered: dict[str, tuple[Kernel, Callable[..., None], object]] = {}


def _name_in_schema(parameter: Parameter, kernel: Kernel) -> str:
    """PyTorch passes an operator's arguments by name to functions that have some of their own."""
    name = parameter.name
    if name not in ("self", "mode", "ctx") and not name.startswith("_"):
        return name
    name = f"arg_{name}"
    while any(name == other.name for other in kernel.parameters):
        name += "_"
    return name


def _declaration(parameter: Parameter, position: int) -> str:
    if parameter.kind != "pointer":
        return {"bool": "bool", "int": "SymInt", "enum": "int", "float": "float"}[parameter.kind]
    return "Tensor" + (f"(a{position}!)" if parameter.writable else "") + "?" * parameter.nullable


def _needs_token(kernel: Kernel) -> bool:
    return not any(one.writable and not one.nullable for one in kernel.parameters)


def _schema_of(kernel: Kernel) -> str:
    items = [
        f"{_declaration(one, i)} {_name_in_schema(one, kernel)}"
        for i, one in enumerate(kernel.parameters)
    ]
    items += [f"Tensor(token!)? {_TOKEN}=None"] * _needs_token(kernel)
    items += ["*", *(f"{kind} {kernel.options[key]}=None" for key, kind in _OPTIONS.items())]
    return f"({', '.join(items)}, str? {_SCHEMA}=None) -> ()"


def _to_schema(value: Any, name: str, is_u64: bool, enumerators: Mapping[str, int]) -> Any:
    """PyTorch's integers are signed, and it has no enums."""
    if is_u64 and not 0 <= value < 2**64:
        raise Error(f"cannot launch: {name} is {value}, which does not fit u64", "scalar_range")
    if is_u64:
        return value - 2**64 if value >= 2**63 else value
    if not enumerators:
        return value
    label = value if isinstance(value, str) else getattr(value, "name", None)
    if label is not None and label not in enumerators and not isinstance(value, int):
        known = ", ".join(enumerators)
        raise Error(f"cannot launch: {name} has no value '{label}'; it has {known}", "unknown_name")
    return value if label is None else enumerators.get(label, value)


def _implement(library: Any, name: str, kernel: Kernel) -> Any:
    import torch

    from ._torch import note_writes

    parameters = kernel.parameters

    def launch(*args: Any, **options: Any) -> None:
        options.pop(_SCHEMA, None)
        values = [
            args[i] % 2**64 if one.type == "u64" else args[i] for i, one in enumerate(parameters)
        ]
        with torch.no_grad():
            kernel(*values, **options)

    def launch_under_autograd(*args: Any, **options: Any) -> None:
        with torch._C._AutoDispatchBelowAutograd():
            operator(*args, **options)
        tensors = {i: args[i] for i in range(len(parameters)) if torch.is_tensor(args[i])}
        written = [tensor for i, tensor in tensors.items() if parameters[i].writable]
        note_writes(kernel.name, list(tensors.values()), written)

    library.define(name + _schema_of(kernel), tags=[torch.Tag.pt2_compliant_tag])
    operator = getattr(getattr(torch.ops, library.ns), name).default
    library.impl(name, launch, "CompositeExplicitAutograd")
    library.impl(name, launch_under_autograd, "Autograd")
    torch.library.register_fake(operator, lambda *args, **options: None, lib=library)
    return operator


def _caller_of(operator: Any, kernel: Kernel, schema_hash: str) -> Callable[..., None]:
    """A function that takes what the kernel takes. torch.compile traces through it."""
    import torch

    rules = [
        (one.name, one.type == "u64", kernel._loaded.enumerators(i) if one.kind == "enum" else {})
        for i, one in enumerate(kernel.parameters)
    ]
    names = [_name_in_schema(one, kernel) for one in kernel.parameters]
    sizes = [kernel.options[key] for key in _SIZES]
    hidden: dict[str, object] = {_SCHEMA: schema_hash}
    if _needs_token(kernel):
        with torch.inference_mode(False):
            hidden[_TOKEN] = torch.zeros(1, device="cpu")

    def call(*args: Any, **keywords: Any) -> None:
        values = list(args)
        for position, rule in enumerate(rules):
            if position < len(values):
                values[position] = _to_schema(values[position], *rule)
            elif rule[0] in keywords:
                keywords[names[position]] = _to_schema(keywords.pop(rule[0]), *rule)
        for word in sizes:
            if word in keywords and not isinstance(keywords[word], (list, tuple, type(None))):
                keywords[word] = [keywords[word]]
        operator(*values, **keywords, **hidden)

    return call


def _is_taken(name: str) -> bool:
    import torch

    space, _, own = name.partition("::")
    return hasattr(getattr(torch.ops, space), own)


def _default_name(kernel: Kernel) -> str:
    name = stem = "kbuild::" + re.sub(r"\W", "_", kernel.name, flags=re.ASCII)
    count = 1
    while _is_taken(name) and _registered.get(name, (None,))[0] is not kernel:
        count += 1
        name = f"{stem}_{count}"
    return name


def register_torch_op(kernel: Kernel, name: str | None = None) -> Callable[..., None]:
    """Makes a kernel a PyTorch operator, which torch.compile can trace, and gives a way to call it.

    It mutates the tensors for pointers that are not const, and returns nothing. `name` is as in
    "my_library::scale", and by default made from the kernel's.
    """
    import hashlib

    import torch
    import torch.compiler.config

    heading = f"cannot make an operator of {kernel.name}: "
    for parameter in kernel.parameters:
        if parameter.kind == "struct":
            raise Error(
                f"{heading}PyTorch has no type for its {parameter.type} {parameter.name}\n"
                "  call it from a function of your own under torch.library.custom_op",
                "unsupported",
            )
    name = name or _default_name(kernel)
    if not re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*", name, flags=re.ASCII):
        raise Error(f"{heading}'{name}' is not a name such as my_library::scale", "unknown_name")
    if name in _registered and _registered[name][0] is kernel:
        return _registered[name][1]
    if _is_taken(name):
        raise Error(f"{heading}the name {name} is taken\n  give another, or none", "unsupported")

    space, _, own = name.partition("::")
    library = torch.library.Library(space, "FRAGMENT")
    schema_hash = hashlib.sha256((name + _schema_of(kernel)).encode()).hexdigest()[:12]
    call = _caller_of(_implement(library, own, kernel), kernel, schema_hash)
    # For graphs that call it through torch.ops, and so lack the argument.
    torch.compiler.config.cache_key_tag += schema_hash
    _registered[name] = kernel, call, library
    return call
