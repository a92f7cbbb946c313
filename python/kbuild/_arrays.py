"""Each framework's ways, for what the native module does not read itself. None is imported here."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Protocol

from . import _native

_MANAGED = 13
_ON_A_GPU = (2, _MANAGED)  # DLPack's numbers for device memory and for managed memory
_LEGACY_STREAM = 1  # DLPack does not allow 0 for it


class Array(Protocol):
    """A PyTorch, CuPy or JAX array, or any other that speaks DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


def is_from(array: object, *frameworks: str) -> bool:
    return any(kind.__module__.partition(".")[0] in frameworks for kind in type(array).__mro__)


def current_stream(array: Array) -> int | None:
    """That of the array's framework, on the array's device."""
    kind, device = array.__dlpack_device__()
    if kind in _ON_A_GPU and is_from(array, "torch"):
        return handle_of(sys.modules["torch"].cuda.current_stream(device))
    if is_from(array, "torch") and sys.modules["torch"].cuda.is_initialized():  # pinned memory
        return handle_of(sys.modules["torch"].cuda.current_stream())
    if kind in _ON_A_GPU and is_from(array, "cupy"):
        # DLPack names no device for managed memory, and -1 is the current one.
        device = -1 if kind == _MANAGED else device
        return handle_of(sys.modules["cupy"].cuda.get_current_stream(device))
    return None


def current_place() -> tuple[int, int] | None:
    """The device and the stream for a call that has no array."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized():
        return torch.cuda.current_device(), handle_of(torch.cuda.current_stream())
    if cupy:
        return cupy.cuda.runtime.getDevice(), handle_of(cupy.cuda.get_current_stream())
    return None


def handle_of(stream: Any) -> int:
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise TypeError(f"stream is a framework's stream or its handle, not a {type(stream).__name__}")


def export(array: Any, stream: int | None) -> tuple[object, bool]:
    """A capsule whose data is ready on the stream, and whether the array is immutable."""
    if is_from(array, "torch"):
        array = array.detach()
    if stream is None:
        stream = current_stream(array) or 0
    is_on_gpu = array.__dlpack_device__()[0] in _ON_A_GPU
    options = {"stream": (stream or _LEGACY_STREAM) if is_on_gpu else None}
    try:
        capsule = array.__dlpack__(**options, max_version=(1, 1), copy=False)
    except TypeError:  # the standard's own way to meet an older producer, which never copies
        try:
            capsule = array.__dlpack__(**options, max_version=(1, 1))
        except TypeError:
            capsule = array.__dlpack__(**options)
    return capsule, is_from(array, "jax", "jaxlib")


def as_number(value: Any) -> int | float | None:
    """For NumPy's scalars and the like."""
    import numbers

    if is_from(value, "numpy", "ml_dtypes") and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else None


def name_of_dtype(value: object) -> str | None:
    """As in "float16", for any framework's dtype or scalar type."""
    name = value.__name__ if isinstance(value, type) else str(value).rpartition(".")[2]
    return name if name in _native.dtypes and value is not bool else None


def members_by_name(value: Any) -> dict[str, object] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__dataclass_fields__"):
        fields = sys.modules["dataclasses"].fields(value)
        return {field.name: getattr(value, field.name) for field in fields}
    return dict(value._asdict()) if hasattr(value, "_asdict") else None
