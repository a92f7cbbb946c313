"""What PyTorch must know of a launch. This is imported only once the program has imported torch."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import torch
import torch.fx._symbolic_trace
from torch import Tensor
from torch.autograd import forward_ad

from ._errors import Error

# The native module looks at these two on each call, and calls refuse_if_tracing unless both say no.
is_jit_tracing = torch._C._is_tracing
fx_state = vars(torch.fx._symbolic_trace)

# An operator's call may bypass the dispatcher while none of these holds.
detours = (
    torch._C._len_torch_dispatch_stack,
    torch._C._are_functorch_transforms_active,
    torch._C._is_any_autocast_enabled,
    is_jit_tracing,
)
forward_state = vars(forward_ad)
Parameter = torch.nn.Parameter


def _is_fx_tracing_here() -> bool:
    """FX's own flag also holds in other threads, and inside an operator that it has recorded."""
    from torch.fx.experimental.proxy_tensor import PythonKeyTracer, get_proxy_mode

    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_globals is fx_state and frame.f_code.co_name == "trace"):
        frame = frame.f_back
    if frame and not isinstance(frame.f_locals["self"], PythonKeyTracer):
        return True
    return get_proxy_mode() is not None


def refuse_if_tracing(kernel: str) -> None:
    if is_jit_tracing() or _is_fx_tracing_here():
        raise Error(
            f"cannot launch {kernel}: PyTorch is tracing, and the trace would leave this call out\n"
            "  call the operator that kbuild.operator or kbuild.register_torch_op makes of it",
            "unsupported",
        )


def fits_storage(tensor: Tensor) -> bool:
    if tensor.numel() == 0:
        return True
    last = sum((tensor.size(axis) - 1) * tensor.stride(axis) for axis in range(tensor.dim()))
    needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
    return bool(needed <= tensor.untyped_storage().nbytes())


def keep_for_stream(tensors: Sequence[Tensor], stream: object) -> bool:
    """Only for PyTorch's own streams: another's may be gone by the time a tensor is freed."""
    if type(stream) is not torch.cuda.Stream:
        return False
    for tensor in tensors:
        tensor.record_stream(stream)
    return True


def _refuse_gradient(gradient: Tensor, reason: str) -> Tensor:
    raise Error(reason, "unsupported")


# As an operator, it fails when a compiled backward pass runs, and not when that is compiled.
_library = torch.library.Library("kbuild", "FRAGMENT")
_library.define("refuse_gradient(Tensor gradient, str reason) -> Tensor")
_library.impl("refuse_gradient", _refuse_gradient, "CompositeExplicitAutograd")
torch.library.register_fake(
    "kbuild::refuse_gradient", lambda gradient, reason: gradient.new_empty(()), lib=_library
)


class _Written(torch.autograd.Function):  # type: ignore[misc]
    """Enters a kernel's write into a tensor's history."""

    @staticmethod
    def forward(context: Any, written: Tensor, kernel: str, *sources: Tensor) -> Tensor:
        context.kernel = kernel
        context.layouts = [(one.device, one.dtype, one.shape) for one in (written, *sources)]
        context.mark_dirty(written)
        return written

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        never = torch.ops.kbuild.refuse_gradient(
            gradient,
            f"cannot run the backward pass: it goes through what {context.kernel} wrote, which has "
            "no gradient\n  give it one with kbuild.operator(backward=), or detach() its inputs",
        )
        own, *others = (never.to(*kind).expand(shape) for *kind, shape in context.layouts)
        return own, None, *others


def _base_of(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def _can_have_history(tensor: Tensor) -> bool:
    """A leaf that needs a gradient cannot: writing it is an update, as an optimizer's is."""
    is_parameter = any(one.is_leaf and one.requires_grad for one in (tensor, _base_of(tensor)))
    is_real = tensor.is_floating_point() or tensor.is_complex()
    return is_real and not is_parameter and not tensor.is_inference()


def note_writes(
    kernel: str, tensors: Sequence[Tensor], written: Sequence[Tensor], made: Sequence[Tensor] = ()
) -> None:
    """A call was given `tensors`, may have changed those that are `written`, and gave `made`."""
    sources = [one for one in tensors if one.requires_grad] if torch.is_grad_enabled() else []
    marked = [one for one in (*written, *made) if sources and _can_have_history(one)]
    for tensor in tensors:
        # Views from unbind() and the like would refuse any further use once their base has changed.
        if tensor._base is not None and any(tensor._base is _base_of(one) for one in marked):
            torch._C._autograd._set_creation_meta(tensor, torch._C._autograd.CreationMeta.DEFAULT)
    for tensor in written:
        if not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)
    for tensor in marked:
        _Written.apply(tensor, kernel, *(one for one in sources if one is not tensor))
