"""NumPy arrays that claim to be on the fake GPU, by either of DLPack's two ways."""

import ctypes as c

import numpy as np

c.pythonapi.PyCapsule_GetPointer.restype = c.c_void_p
c.pythonapi.PyCapsule_GetPointer.argtypes = (c.py_object, c.c_char_p)
c.pythonapi.PyCapsule_New.restype = c.py_object
c.pythonapi.PyCapsule_New.argtypes = (c.c_void_p, c.c_char_p, c.c_void_p)
TENSOR_AT, TENSOR_BYTES, CUDA = 32, 48, 2
MANAGED, IS_COPY = 13, 2


class SlowArray:
    """As CuPy's: it has only __dlpack__."""

    def __init__(self, values, device=0):
        self.values = np.asarray(values, getattr(values, "dtype", np.float32))
        self.device = device
        self.streams = []
        self.kind = CUDA
        self.flags = 0

    def __dlpack_device__(self):
        return self.kind, self.device

    def __dlpack__(self, stream=None, max_version=None, copy=None):
        assert copy is False
        self.streams.append(stream)
        capsule = self.values.__dlpack__(max_version=(1, 0))
        (c.c_int32 * 2).from_address(tensor_in(capsule) + 8)[:] = self.kind, self.device
        c.c_uint64.from_address(tensor_in(capsule) - 8).value |= self.flags
        return capsule


def tensor_in(capsule):
    return c.pythonapi.PyCapsule_GetPointer(capsule, b"dltensor_versioned") + TENSOR_AT


@c.PYFUNCTYPE(c.c_int, c.py_object, c.c_void_p)
def describe(array, out):
    c.memmove(out, tensor_in(array.capsule), TENSOR_BYTES)
    return 0


@c.PYFUNCTYPE(c.c_int, c.c_int, c.c_int, c.POINTER(c.c_void_p))
def current_stream(kind, device, out):
    out[0] = QuickArray.stream
    return 0


EXCHANGE = (c.c_void_p * 7)(
    1, 0, 0, 0, 0, *(c.cast(f, c.c_void_p) for f in (describe, current_stream))
)
NAME = b"dlpack_exchange_api"


class QuickArray(SlowArray):
    """It also has the C calls, as PyTorch's does."""

    __dlpack_c_exchange_api__ = c.pythonapi.PyCapsule_New(c.addressof(EXCHANGE), NAME, None)
    stream = 0

    def __init__(self, values, device=0):
        super().__init__(values, device)
        self.capsule = self.__dlpack__(copy=False)
