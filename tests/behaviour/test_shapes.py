"""Shapes and layouts in contracts, as plain calls, `kbuild run` and builds read them."""

import copy
import ctypes as c
import json
import pickle
import sys
import unittest

import kbuild
import numpy as np
from fake_arrays import QuickArray, SlowArray, tensor_in
from harness import FAKE_GPU, SOURCES
from on_cpu import library_for
from test_python import CUDA, PythonCase

OPERATORS = SOURCES / "operators.cu"
SOURCE = """
#include <cuda_fp4.h>
#include <kbuild/kernel.cuh>
#define ONE " grid(1) block(1)"
__global__ void product(const float* a, const float* b, float* c, int m, int n, int k) {}
KBUILD_KERNEL(product, "(a[m..., k], b[k, n], c[m..., n], m, n, k) output(c)" ONE);
__global__ void quads(const float4* x, const float* pairs, int rows, int n) {}
KBUILD_KERNEL(quads, "(x[rows, n], pairs?[rows + 1, 2], rows, n)" ONE);
__global__ void each(const float* x, float* y, int n) {}
KBUILD_KERNEL(each, "(x[n], y[n], n) elementwise(x, y) readonly(y)" ONE);
__global__ void nibbles(const __nv_fp4x2_e2m1* pairs, const unsigned* words, const char* text) {}
KBUILD_KERNEL(nibbles, "(pairs[== 8], words[== 2], text?)" ONE);
__device__ int level;
__global__ void reads(int* out) { *out = level; }
__global__ void writes() { ++level; }
namespace deep {
constexpr int tile = 8;
template <class T, int N, bool Fast> __global__ void sum(const T* x, int n) {}
template __global__ void sum<float, 2, true>(const float*, int);
template __global__ void sum<float, 4, true>(const float*, int);
template __global__ void sum<unsigned long, 2, false>(const unsigned long*, int);
}
"""
CONTRACTS = {
    "sum": "(x[n], n) block(N) grid(tile)",
    "deep::sum<float, 4, true>": "block(7) grid(1)",
}


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


class Calls(PythonCase):
    @classmethod
    def setUpClass(cls):
        cls.package = kbuild.build(
            OPERATORS, source=SOURCE, arch="90", contracts=CONTRACTS, options=["--no-cache"]
        )
        cls.source, cls.operators = cls.package.source, cls.package.operators

    def test_dimensions_may_be_left_out(self):
        launches = self.watch(*[c.c_void_p] * 3, *[c.c_int] * 3)
        for kind in (QuickArray, SlowArray):
            a, b, out = map(kind, (ones(2, 3, 4), ones(4, 5), ones(6, 5)))
            self.source.product(a, b, out)
            self.source.product(a, b, out, None, 5, k=4)
        self.assertEqual([values[3:] for values, *_ in launches], [[6, 5, 4]] * 4)

    def test_a_wrong_shape_is_refused_by_name(self):
        launches, product = self.watch(), self.source.product
        a, b, out = map(QuickArray, (ones(2, 4), ones(4, 5), ones(2, 5)))
        for message, arguments in (
            (
                "(b): its shape is (5, 4), but the contract has [k, n] with k = 4",
                (a, QuickArray(ones(5, 4)), out),
            ),
            (
                "(b): its shape is (20), but the contract has [k, n]",
                (a, QuickArray(ones(20)), out, 2, 5, 4),
            ),
            (
                "(a): its shape is (2, 4), but the contract has [m..., k] with m = 4",
                (a, b, out, 4, 5, 2),
            ),
        ):
            self.assertIn(message, self.refusal("shape", product, *arguments))
        self.assertEqual(launches, [])
        quads = self.source.quads.check
        quads(ones(3, 8), ones(4, 2), n=2)
        self.assertIn("with rows + 1 = 4", self.refusal("shape", quads, ones(3, 8), ones(5, 2)))
        self.assertIn("no whole number", self.refusal("shape", quads, ones(2, 6), None))

    def test_an_extent_is_exact_only_where_it_is_left_out(self):
        add_to = self.operators.add_to.check
        add_to(3, ones(3), ones(2, 2))
        add_to(x=ones(4), y=ones(2, 2))
        self.assertIn("with n = 3", self.refusal("shape", add_to, x=ones(3), y=ones(2, 2)))
        self.assertIn("(n): it is missing", self.refusal("argument_count", add_to, x=None, y=None))
        job = {"x": ones(3, dtype=float), "sign": 1, "gains": (1, 2)}
        self.operators.weigh.check({**job, "y": job["x"]})
        self.refusal("shape", self.operators.weigh.check, {**job, "y": ones(4, dtype=float)})

    def test_a_size_that_is_no_parameter_is_the_grids(self):
        check = self.operators.row_sums.check
        self.assertEqual(check(ones(2, 3, 4), ones(6)).grid, (6, 4, 1))
        self.assertIn("with rows = 6", self.refusal("shape", check, ones(6, 4), ones(5)))
        self.assertIn("with rows = 7", self.refusal("shape", check, ones(6, 4), ones(6), grid=7))

    def test_other_orders_are_taken_where_the_contract_says(self):
        last, places = ones(2, 4, 5, 3).transpose(0, 3, 1, 2), self.operators.places.check
        places(last, last, first=0)
        self.assertIn(
            "not channels-last", self.refusal("array_layout", places, last, last.copy(), first=0)
        )
        each = self.source.each.check
        each(last, last)
        each(ones(6), ones(2, 3))
        self.assertIn("another order", self.refusal("array_layout", each, last, last.copy()))
        self.refusal("array_layout", each, last[:, :2], last[:, :2])
        self.refusal("array_layout", self.operators.add_to.check, x=last, y=last)

    def test_other_dtypes_are_taken_where_they_are_right(self):
        halves = np.lib.stride_tricks.as_strided(aligned(64).view(np.float16), (2, 16))
        self.operators.move.check(halves, halves, 2, 2)
        self.refusal("shape", self.operators.move.check, halves, halves, 2, 16)
        packed = QuickArray(aligned(8))
        (c.c_uint8 * 4).from_address(tensor_in(packed.capsule) + 20)[:] = 17, 4, 2, 0
        nibbles = self.source.nibbles.check
        nibbles(packed, packed, None)
        self.assertIn("untyped()", self.refusal("element_type", nibbles, packed, packed, ones(1)))
        self.refusal("element_type", self.operators.add_to.check, 1, packed, ones(1))

    def test_readonly_takes_an_array_that_cannot_be_written(self):
        frozen = ones(2)
        frozen.flags.writeable = False
        self.source.each.check(frozen, frozen)
        self.assertIn(
            "readonly()",
            self.refusal("const_buffer", self.operators.add_to.check, 2, frozen, ones(2)),
        )

    def test_pinned_memory_is_taken_and_waited_for(self):
        launches, x = self.watch(c.c_int, c.c_void_p), ones(2)
        self.refusal("host_pointer", self.operators.add_to, 2, x, QuickArray(x))
        CUDA.fake_pin_all(True)
        self.addCleanup(CUDA.fake_pin_all, False)
        self.operators.add_to(2, x, QuickArray(x))
        self.assertEqual(launches[-1][0], [2, x.ctypes.data])
        # A thread's own stream runs only when something waits for it.
        launches = self.watch()
        self.operators.add_to(2, x, x, stream=2)
        self.assertEqual(len(launches), 1)

    def test_a_list_is_a_table_of_pointers(self):
        tables = []
        PythonCase.hook = c.CFUNCTYPE(
            None, c.POINTER(c.POINTER(c.POINTER(c.c_void_p))), *[c.c_void_p] * 3
        )(lambda arguments, *_: tables.append(arguments[0][0][:2]))
        CUDA.fake_on_launch(PythonCase.hook)
        arrays, y = [QuickArray([1]), SlowArray([2, 3])], QuickArray([0, 0])
        self.operators.gather(arrays, y=y)
        self.assertEqual(tables, [[one.values.ctypes.data for one in arrays]])
        for code, wrong in (
            ("element_type", QuickArray(np.ones(1))),
            ("wrong_device", QuickArray([1], device=1)),
            ("host_pointer", ones(1)),
            ("argument_type", None),
        ):
            self.assertIn("(xs)", self.refusal(code, self.operators.gather, [y, wrong], 2, y))
        self.refusal("extent", self.operators.gather, [y], 2, y)

    def test_instances_go_by_their_arguments_and_take_given_contracts(self):
        template = self.source.deep.sum
        self.assertEqual(template[np.float32, 2].check(ones(3))[:2], ((8, 1, 1), (2, 1, 1)))
        self.assertEqual(template[float, 4, True].contract, "block(7) grid(1)")
        self.assertIs(template["size_t"], self.source.deep.sum_u64_2_false)
        self.assertIn(
            "f32, 2, true; f32, 4, true",
            self.refusal("ambiguous_variant", template.__getitem__, "float"),
        )
        self.refusal("unknown_name", template.__getitem__, "double")
        self.assertIn("it is a template", self.refusal("unknown_name", template, ones(1)))
        self.assertEqual(self.operators.thin[3].__name__, "thin_3")

    def test_copies_and_pickles_outlive_the_build(self):
        self.source.writes.write_variable("level", b"1234")
        held = (self.source.reads, self.source.writes, self.operators.thin, self.package)
        self.assertEqual(copy.deepcopy(held), held)
        script = """import pickle, sys, numpy
reads, writes, thin, package = pickle.load(open("held", "rb"))
print(reads.read_variable("level", 4))
writes.write_variable("level", b"5678")
x = numpy.ones(4, "f")
print(package.source.reads.read_variable("level", 4), thin.choose(x, x, 4, Step=3).name)"""
        self.write("held", pickle.dumps(held))
        output = self.run_command(sys.executable, "-c", script)
        self.assertEqual(output, "b'1234'\nb'5678' kernels::operators::thin_3\n")
        lazy = kbuild.build(OPERATORS, arch="90", lazy=True).operators
        launches = self.watch()
        add_to, thin = pickle.loads(pickle.dumps((lazy.add_to, lazy.thin)))
        add_to(1, x := QuickArray([1]), x)
        thin(x, x, Step=2)
        self.assertEqual(len(launches), 2)


def aligned(count):
    whole = np.zeros(count + 16, np.uint8)
    return whole[-whole.ctypes.data % 16 :][:count]


class Commands(PythonCase):
    def test_run_reads_shapes_and_makes_outputs(self):
        self.build(OPERATORS, self.write("source.cu", SOURCE))
        np.save(self.dir / "a.npy", ones(2, 3, 4))
        np.save(self.dir / "b.npy", ones(4, 5))
        product = ("run", "out/p/source__product.bin", "--json")
        report = json.loads(self.kbuild(*product, "a=a.npy", "b=b.npy", "c=zeros", env=FAKE_GPU))
        self.assertEqual(report["outputs"][0]["shape"], [6, 5])
        self.assertIn("with k = 4", self.kbuild(*product, "a=a.npy", "b=ones:5x4", status=1))
        self.kbuild(*product, "a=ones:8", "b=ones:20", "m=2", "n=5", "k=4", "--dry-run")
        sums = ("run", "out/p/operators__row_sums.bin")
        self.assertIn("grid(6, 4, 1)", self.kbuild(*sums, "x=a.npy", env=FAKE_GPU))
        self.assertIn("pass the grid", self.kbuild(*sums, "x=ones", "d=4", status=1))
        self.assertIn(
            "rows * d = 12", self.kbuild(*sums, "x=ones:8", "d=4", "--grid=3,4", status=1)
        )
        env = {**FAKE_GPU, "LD_PRELOAD": library_for([OPERATORS], ["square"], self.dir / "k.so")}
        self.kbuild("run", "out/p/operators__square.bin", "x=1,2", "--expect", "sum=5", env=env)

    def test_a_wrong_given_contract_is_refused(self):
        for contract, message in (
            ("sqaure=block(1)", "--contract names sqaure, which is no kernel"),
            (
                "square=(x[m], y, sum, n)",
                "--contract:1: error: in the contract of square: 'm' is not",
            ),
            ("thin=grid(Stop)", "'Stop' is not"),
            ("block(1)", "takes 'KERNEL=CONTRACT'"),
        ):
            self.assertIn(message, self.build(OPERATORS, "--contract", contract, status=None))
        for block in (3, 4):
            self.build(OPERATORS, "--contract", f"thin=block(Step * {block})")
            self.assertEqual(self.kernels()["operators::thin_2"]["contract"], f"block(2 * {block})")


if __name__ == "__main__":
    unittest.main()
