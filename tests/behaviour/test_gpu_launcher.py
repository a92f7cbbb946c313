"""Programs from `kbuild nvcc` on a real GPU."""

import importlib.util
import subprocess
import sys
import unittest

from harness import KBUILD, NVCC
from launchers import LAUNCHED, LauncherCase

EVERYTHING = LAUNCHED / "everything.cu", LAUNCHED / "other/everything.cu"
EXTENSION = """#include <torch/library.h>
#include <ATen/core/Tensor.h>
__global__ void scale(float* x) { x[threadIdx.x] *= FACTOR; }
void run(at::Tensor x) { scale<<<1, x.numel()>>>(x.data_ptr<float>()); }
TORCH_LIBRARY(launched, library) { library.def("scale", run); }
"""
LOAD = """import torch, torch.utils.cpp_extension as extension
extension.load("launched", ["a.cu"], extra_cuda_cflags=["-DFACTOR=3"], build_directory=".",
               is_python_module=False)
x = torch.ones(4, device="cuda")
torch.ops.launched.scale(x)
print(x.tolist())
"""


class Programs(LauncherCase):
    def link(self, name, sources, *flags, level="in slices"):
        for number, source in enumerate(sources):
            self.compile(
                "-c", source, "--extended-lambda", *flags, "-o", f"{number}.o", level=level
            )
        objects = [f"{number}.o" for number in range(len(sources))]
        self.run_command(NVCC, *objects, *flags, "-o", name)

    def test_all_kinds_of_launch_give_what_nvccs_program_gives(self):
        self.run_command(NVCC, *EVERYTHING, "--extended-lambda", "-arch=native", "-o", "theirs")
        expected = self.run_command("./theirs")
        self.assertIn("managed 8 6", expected)
        self.assertNotRegex(expected, "error [1-9]")
        self.link("cubins", EVERYTHING, "-arch=native")
        self.link("ptx", EVERYTHING, "-arch=compute_80", "-O2")
        self.link("linked", EVERYTHING, "-arch=native", "-rdc=true", level="in whole steps")
        for program in ("./cubins", "./ptx", "./linked"):
            for loading in ("LAZY", "EAGER"):
                output = self.run_command(program, env={"CUDA_MODULE_LOADING": loading})
                self.assertEqual(output, expected)

    def test_thrust_and_cub(self):
        self.link("program", [LAUNCHED / "libraries.cu"], "-arch=native")
        self.assertEqual(self.run_command("./program"), "9900\n")

    def test_the_sanitizer_sees_todays_lines(self):
        text = "__global__ void k(int* p) {\n  *p = 1;\n}\n"
        text += "int main() { k<<<1, 1>>>((int*)8); cudaDeviceSynchronize(); }"
        for above in ("", "\n\n"):
            self.link("program", [self.write("a.cu", above + text)], "-arch=native", "-lineinfo")
        self.assertIn("a.cu:4", self.attempt("compute-sanitizer", "./program").messages)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_an_extension_of_pytorch(self):
        self.write("a.cu", EXTENSION)
        output = self.run_command(
            sys.executable, "-c", LOAD, env={"PYTORCH_NVCC": f"{KBUILD} {NVCC}"}
        )
        self.assertIn("[3.0, 3.0, 3.0, 3.0]", output)
        self.assertRegex(self.kbuild("cache", "stats"), "in slices +1")


if __name__ == "__main__":
    report = subprocess.run([KBUILD, "doctor"], capture_output=True).stdout
    if b"can be built here, but not launched" in report:
        print("skipped: there is no GPU")
        sys.exit(77)
    unittest.main()
