"""Python's lazy builds, on the fake GPU."""

import ctypes as c
import json
import unittest

import kbuild
import numpy as np
from fake_arrays import QuickArray
from test_python import PythonCase

SOURCE = """
#include <kbuild/kernel.cuh>
__device__ int total;
__global__ void add(int n) { total += n; }
__global__ void get(int* out) { *out = total; }
__global__ void fill(float* x, int n) { x[n] = 1; }
KBUILD_KERNEL(fill, "(x[n + 1], n) grid(1) block(1)");
__global__ void broken() { asm("no.such.instruction;"); }
template <class T, int N, int B> __global__ void tile(T* x) { *x = N + B; }
KBUILD_FAMILY(tile, "(x[N]) grid(N) block(B)",
              "select(T: float, int; N: 2, 4) tune(B: 32, 64) where(N % 2 == 0)", tile<T, N, B>);
"""


class Lazy(PythonCase):
    def setUp(self):
        super().setUp()
        self.source = self.write("a.cu", SOURCE)
        self.trace = self.dir / "trace.json"
        self.ops = kbuild.build(
            self.source, arch=90, lazy=True, options=[f"--trace={self.trace}"]
        ).a
        self.x = QuickArray(np.ones(8, np.float32))

    def compiled(self):
        """How often the compiler made code since this was last asked."""
        if not self.trace.exists():
            return 0
        events = json.loads(self.trace.read_text())["traceEvents"]
        self.trace.unlink()
        return sum(event["cat"] in ("compile", "compile-whole") for event in events)

    def test_a_kernel_is_compiled_at_its_first_launch(self):
        launches = self.watch(c.c_void_p, c.c_int)
        self.assertEqual([one.name for one in self.ops.fill.parameters], ["x", "n"])
        self.assertEqual(self.ops.fill.check(self.x, 3).grid, (1, 1, 1))
        self.assertEqual(self.compiled(), 0)
        for n, compiled in ((3, 1), (4, 0)):
            self.ops.fill(self.x, n)
            self.assertEqual((self.compiled(), launches[-1][0][1]), (compiled, n))
        self.refusal("extent", self.ops.fill, self.x, 8)
        self.assertIn(
            "known instruction", self.refusal("compile_failed", self.ops.broken, grid=1, block=1)
        )

    def test_it_shares_the_cache_with_other_builds(self):
        self.ops.fill(self.x, 3)
        self.build("a.cu", "--only=fill", "--trace=trace.json", arch="90")
        self.assertEqual(self.compiled(), 0)

    def test_kernels_still_share_their_variables(self):
        self.ops.add.write_variable("total", b"1234")
        self.assertEqual(self.ops.get.read_variable("total", 4), b"1234")

    def test_a_family_compiles_only_the_chosen_variant(self):
        launches = self.watch(c.c_void_p)
        self.assertEqual(self.ops.tile.choose(self.x, N=4).name, "kernels::a::tile_f32_4_32")
        self.assertEqual(self.compiled(), 0)
        for compiled in (1, 0):
            self.ops.tile(self.x, N=4)
            self.assertEqual((self.compiled(), launches[-1][1]), (compiled, [4, 1, 1]))

    def test_an_axis_takes_any_value_that_where_allows(self):
        launches = self.watch(c.c_void_p)
        for compiled in (1, 0):
            self.ops.tile(self.x, N=6)
            self.assertEqual((self.compiled(), launches[-1][1]), (compiled, [6, 1, 1]))
        for value in (7, "nothing"):
            self.assertIn(
                f"N = {value}", self.refusal("no_variant", self.ops.tile, self.x, N=value)
            )

    def test_no_pack_is_made_of_kernels_without_code(self):
        options = [f"--pack={self.dir}/a.kpack"]
        self.assertIn(
            "--pack",
            self.refusal("compile_failed", kbuild.build, self.source, lazy=True, options=options),
        )

    def test_a_source_that_has_changed_since_is_refused(self):
        self.source.write_text(SOURCE.replace("x[n] = 1", "x[n] = 2"))
        self.assertIn("has changed", self.refusal("mixed_builds", self.ops.fill, self.x, 3))


if __name__ == "__main__":
    unittest.main()
