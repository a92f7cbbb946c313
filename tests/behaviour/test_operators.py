"""Operators on the fake GPU, which runs their kernels on the CPU."""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import unittest

import jax
import kbuild
import operator_cases
import torch
from harness import CXX, FAKE_GPU, NVCC, PROJECT
from on_cpu import library_for

KERNELS = [
    *(
        f"{name}{end}<{kind}>"
        for name in ("rms_norm", "activate")
        for end in ("", "_back")
        for kind in ("float", "double")
    ),
    *"weigh square square_back shift<double> shift_back<double> add_to row_sums move places thin<2> thin<3> transpose gather".split(),
]


def setUpModule():
    folder = tempfile.mkdtemp(prefix="kbuild-test-")
    unittest.addModuleCleanup(shutil.rmtree, folder)
    os.environ.update(FAKE_GPU, KBUILD_CACHE_DIR=folder, CUDA_HOME=str(NVCC.parents[1]))
    ctypes.CDLL(
        library_for(
            (operator_cases.LAYERS, operator_cases.OPERATORS), KERNELS, folder + "/kernels.so"
        )
    )


class Torch(operator_cases.TorchCases):
    device, backend = "cpu", "aot_eager"

    def test_an_operator_may_be_older_than_the_import_of_torch(self):
        script = f"""import kbuild
thin = kbuild.operator(kbuild.build("{operator_cases.OPERATORS}").operators.thin)
import torch
print(torch.compile(lambda x: thin(x, Step=2), fullgraph=True, backend="eager")(torch.ones(5, device="meta")).shape)"""
        self.assertEqual(
            subprocess.check_output([sys.executable, "-c", script]), b"torch.Size([3])\n"
        )

    def test_an_extensions_source_builds_as_it_is(self):
        text = """#include <ATen/core/TensorAccessor.h>
#include <c10/util/Half.h>
template <class T> __global__ void fill(at::PackedTensorAccessor32<T, 2, at::RestrictPtrTraits> x, T value) { x[0][0] = value; }"""
        family = {"any": "fill<T> select(T: at::Half, float) grid(x.sizes_[0]) block(1)"}
        os.environ["TORCH_CUDA_ARCH_LIST"] = "Ada"
        self.addCleanup(os.environ.pop, "TORCH_CUDA_ARCH_LIST")
        source = kbuild.build(source=text, families=family).source
        x = torch.ones(3, 2, dtype=torch.float16)
        self.assertEqual(source.any.choose(x, 0.5).__name__, "any_c10_Half")
        self.assertEqual(source.fill[torch.float16].check(x.T, 0.5).grid[0], 2)
        self.assertIs(source.any["at::Half"], source.any.choose(x, 1, T=torch.float16))
        self.assertIn(b"sm_89", source.any["float"]._loaded.artifact)
        self.assertIn(
            "has 2 dimensions", self.refusal("shape", source.fill["at::Half"].check, x[0], 1)
        )


class Jax(operator_cases.JaxCases):
    def test_our_declarations_match_xlas_header(self):
        same = {
            "Api_Version Version": "major_version=major_version minor_version=minor_version",
            "Metadata Metadata": "api_version=version traits=traits",
            "Metadata_Extension MetadataExtension": "extension_base.type=base.type metadata=metadata",
            "Error_Create_Args NewError": "message=message errc=code",
            "Stream_Get_Args StreamQuery": "ctx=context stream=stream",
            "Api Api": "XLA_FFI_Error_Create=create_error XLA_FFI_Stream_Get=get_stream",
            "Buffer Array": "data=data",
            "Args Arrays": "size=count args=items",
            "Rets Arrays": "size=count rets=items",
            "ByteSpan Text": "ptr=data len=size",
            "Attrs Attributes": "attrs=values",
            "CallFrame CallFrame": "api=api ctx=context args=operands rets=results attrs=attributes",
        }
        text = '#include "xla_api.hpp"\n#include "xla/ffi/api/c_api.h"\nusing namespace kbuild::python::xla;\n'
        text += "static_assert(metadata_extension == XLA_FFI_Extension_Metadata && invalid_argument == XLA_FFI_Error_Code_INVALID_ARGUMENT);"
        for types, members in same.items():
            theirs, ours = types.split()
            for their_member, our_member in (pair.split("=") for pair in members.split()):
                text += f"static_assert(offsetof(XLA_FFI_{theirs}, {their_member}) == offsetof({ours}, {our_member}));\n"
        folders = [f"-I{PROJECT}/python/src", f"-I{jax.ffi.include_dir()}"]
        done = subprocess.run(
            [CXX, "-std=c++20", "-fsyntax-only", "-xc++", "-", *folders],
            input=text,
            text=True,
            capture_output=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)


if __name__ == "__main__":
    unittest.main()
