from __future__ import annotations

import re
from collections.abc import Callable

from ._errors import Error
from ._kernels import Kernel, Parameter

_GEOMETRY = {
    "grid": "SymInt[]?",
    "block": "SymInt[]?",
    "cluster": "SymInt[]?",
    "shared_bytes": "SymInt?",
}


def _declaration(parameter: Parameter, position: int) -> str:
    if parameter.kind != "pointer":
        return {"bool": "bool", "int": "SymInt", "enum": "int", "float": "float"}[parameter.kind]
    return "Tensor" + (f"(a{position}!)" if parameter.writable else "") + "?" * parameter.nullable


def register_torch_op(kernel: Kernel, name: str | None = None) -> Callable[..., None]:
    """Makes a kernel a PyTorch operator, which torch.compile can trace, and gives that.

    It mutates the tensors for pointers that are not const, and returns nothing. `name` is as in
    "my_library::scale", and by default made from the kernel's.
    """
    import torch

    for parameter in kernel.parameters:
        if parameter.kind == "struct":
            raise Error(
                f"cannot make an operator of {kernel.name}: PyTorch has no type for its "
                f"{parameter.type} {parameter.name}\n"
                "  call it from a function of your own under torch.library.custom_op",
                "unsupported",
            )
    items = [f"{_declaration(one, i)} {one.name}" for i, one in enumerate(kernel.parameters)]
    items += ["*", *(f"{kind} {kernel.options[key]}=None" for key, kind in _GEOMETRY.items())]

    def launch(*args: object, **kwargs: object) -> None:
        kernel(*args, **kwargs)

    operator: Callable[..., None] = torch.library.custom_op(
        name or "kbuild::" + re.sub(r"\W", "_", kernel.name, flags=re.ASCII),
        launch,
        mutates_args=[one.name for one in kernel.parameters if one.writable],
        schema=f"({', '.join(items)}) -> ()",
    )
    return operator
