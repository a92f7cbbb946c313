"""What PyTorch's own build gives the sources of an extension."""

from __future__ import annotations

import os
import re

from ._errors import Error

_GENERATIONS = {
    "Turing": "7.5+PTX",
    "Ampere": "8.0;8.6+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell": "10.0;10.3;12.0;12.1+PTX",
}


def listed_architectures() -> list[str]:
    """Those of TORCH_CUDA_ARCH_LIST, as `--arch` takes them."""
    words = re.findall(r"[^;,\s]+", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
    return [one for word in words for one in _GENERATIONS.get(word, word).split(";")]


def lacks_torch(error: Error) -> bool:
    """Only the preprocessor can tell whether a source includes PyTorch's headers."""
    return bool(re.search(r"error: \'?(torch|ATen|c10)/[\w/.]+(: |\' file)", str(error)))


def torch_flags(package: str, given: list[str]) -> list[str]:
    """`given` are the caller's own flags, whose standard wins."""
    import sysconfig

    import torch
    from torch.utils import cpp_extension

    folders = [*cpp_extension.include_paths(), sysconfig.get_path("include")]
    flags = [word for folder in folders for word in ("-isystem", folder)]
    flags += [f"-DTORCH_EXTENSION_NAME={package}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
    if not any(re.match("--?std", flag) for flag in given):
        flags.append("-std=c++20" if torch.__version__ >= "2.12" else "-std=c++17")
    return [*flags, *cpp_extension.COMMON_NVCC_FLAGS]
