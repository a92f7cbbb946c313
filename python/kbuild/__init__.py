"""Builds CUDA kernels, and launches them on any framework's arrays with every argument checked.

demo = kbuild.build("blas.cu")
demo.blas.saxpy(n, 2.0, x, y)
"""

from . import _native
from ._arrays import Array
from ._building import build, kernel_sources
from ._errors import Error, Fault
from ._families import Family, load_family
from ._kernels import Geometry, Kernel, Parameter, load_kernel
from ._operators import Operator, operator, register_torch_op
from ._packages import Package, load_package
from ._tensor_maps import TensorMap
from ._tuning import tune

__version__: str = _native.version
__all__ = [
    "Array",
    "Error",
    "Family",
    "Fault",
    "Geometry",
    "Kernel",
    "Operator",
    "Package",
    "Parameter",
    "TensorMap",
    "build",
    "kernel_sources",
    "load_family",
    "load_kernel",
    "load_package",
    "operator",
    "register_torch_op",
    "tune",
]
