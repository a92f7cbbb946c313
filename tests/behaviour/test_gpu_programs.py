"""The tool and the examples on a real GPU."""

import ctypes
import importlib.util
import json
import subprocess
import sys
import unittest

import numpy as np
from harness import BACKENDS, KBUILD, PROJECT, SOURCES, Case
from manual import ManualCase
from projects import ProjectCase

WORK = """#include <kbuild/kernel.cuh>
__device__ int next_in_module;
template <int Block> __global__ void work(const float* x, float* y, int* next, int n, int from) {
  __shared__ int tile;
  for (int turn = blockIdx.x;; turn += gridDim.x) {
    __syncthreads();
    if (threadIdx.x == 0) tile = from == 0 ? turn : atomicAdd(from == 1 ? next : &next_in_module, 1);
    __syncthreads();
    if (tile >= n / 4096 + gridDim.x) __trap();  // an earlier run has used the counter
    if (tile >= n / 4096) break;
    for (int i = tile * 4096 + threadIdx.x; i < (tile + 1) * 4096; i += Block) y[i] = 2 * x[i];
  }
}
KBUILD_FAMILY(work, "(x[n], y[n], next[1], n, from) block(Block) grid(128) requires(n % 4096 == 0)",
              "tune(Block: 32, 64)", work<Block>);
"""


class Tuning(Case):
    def test_each_timed_run_starts_from_the_same_counter(self):
        self.build(self.write("a.cu", WORK), arch="native")
        tune = ("tune", "out", "n=1048576", "from=0,1,2", "-o", "a.tuning")
        self.assertIn("reads integers from next", self.kbuild(*tune, status=1))
        self.assertNotIn("rejected", self.kbuild(*tune, "next=zeros"))


class Running(Case):
    def setUp(self):
        super().setUp()
        self.build(SOURCES / "annotated.cu", SOURCES / "behaviours.cu", arch="native")

    def run_kernel(self, name, *arguments, **options):
        return self.kbuild("run", f"out/p/{name}.bin", *arguments, **options)

    def test_saxpy_matches_numpy_under_both_back_ends(self):
        x = np.random.default_rng(8).standard_normal(1 << 20, np.float32)
        np.save(self.dir / "x.npy", x)
        np.save(self.dir / "want.npy", 2 * x)
        self.build(SOURCES / "annotated.cu", "--backend=nvcc", arch="native", out="slow")
        report = json.loads(
            self.run_kernel(
                "annotated__saxpy",
                f"n={x.size}",
                "a=2",
                "x=x.npy",
                "y=zeros",
                "--save",
                "y=y.npy",
                "--expect",
                "y=want.npy",
                "--repeat=3",
                "--against=slow/p/annotated__saxpy.bin",
                "--bench",
                "--json",
            )
        )
        self.assertTrue(report["stable"] and report["same_as_other"])
        self.assertEqual(report["bench"]["occupancy"], 1)
        self.assertTrue((np.load(self.dir / "y.npy") == 2 * x).all())

    def test_faulty_kernels_are_caught(self):
        self.assertIn(
            "wrote past the end, at element 100",
            self.run_kernel("annotated__off_by_one", "100", "out", status=1),
        )
        self.assertIn(
            "never wrote 1 of 100", self.run_kernel("annotated__skips_last", "100", "out", status=1)
        )
        self.assertIn(
            "not bit-stable",
            self.run_kernel(
                "annotated__atomic_sum", "1000000", "random", "zeros", "--repeat=20", status=1
            ),
        )

    def test_printf_and_assert_work_and_the_guilty_kernel_is_named(self):
        one = ("--grid=1", "--block=1")
        self.assertIn("hello -5", self.run_kernel("behaviours__greet", "-5", *one))
        output = self.run_kernel(
            "behaviours__insist", "0", *one, env={"KBUILD_SYNC": "1"}, status=1
        )
        self.assertIn("Assertion `n > 0` failed", output)
        self.assertIn("p::behaviours::insist(i32 n) faulted on the GPU", output)

    def test_attention_takes_its_struct_by_members(self):
        self.build(PROJECT / "examples/attention/attention.cu", arch="native")
        q, k, v = np.random.default_rng(3).standard_normal((3, 70, 16), np.float32)
        weights = np.exp(q @ k.T / 4)
        for name, array in {
            "q": q,
            "k": k,
            "v": v,
            "want": weights @ v / weights.sum(1)[:, None],
        }.items():
            np.save(self.dir / f"{name}.npy", array)
        call = [
            "job.q=q.npy",
            "job.k=k.npy",
            "job.v=v.npy",
            "job.out=out",
            "job.d=16",
            "scale=0.25",
        ]
        checks = ["--expect=job.out=want.npy", "--atol=1e-4", "--block=8", "--bench"]
        self.run_kernel("attention__attend", *call, "job.n=70", *checks)
        self.assertIn(
            "(job.q): needs", self.run_kernel("attention__attend", *call, "job.n=71", status=1)
        )

    def test_a_tensor_map_loads_tiles(self):
        self.build(PROJECT / "examples/tiles/tiles.cu", arch="native")
        np.save(self.dir / "want.npy", np.arange(20 * 36, dtype=np.float32).reshape(20, 36).T)
        call = ["in=iota:20x36", "in.box=8x32", "rows=20", "cols=36", "out=out"]
        self.run_kernel("tiles__transpose", *call, "--expect=out=want.npy", "--bench")

    def test_the_driver_picks_its_image_from_an_extracted_fatbin(self):
        self.build(SOURCES / "annotated.cu", arch="75-real,native,120", out="wide")
        self.kbuild("extract", "wide/p/annotated__saxpy.bin", "-o", "saxpy.fatbin")
        cuda = ctypes.CDLL("libcuda.so.1")
        context, module = ctypes.c_void_p(), ctypes.c_void_p()
        cuda.cuInit(0)
        cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        cuda.cuCtxSetCurrent(context)
        self.assertEqual(
            cuda.cuModuleLoad(ctypes.byref(module), bytes(self.dir / "saxpy.fatbin")), 0
        )
        self.assertEqual(
            cuda.cuModuleGetFunction(ctypes.byref(context), module, b"_Z5saxpyifPKfPf"), 0
        )

    def test_tuning_rejects_a_wrong_variant_and_thins_the_pack(self):
        self.build(PROJECT / "examples/gemm/gemm.cu", "-DWITH_A_MISTAKE", arch="native", out="all")
        sizes = ("m=3,300", "n=200", "k=500")
        self.kbuild("tune", "all", *sizes, "-o", "t", "--pack", "few.kpack", "--only-winners")
        rejected = [row for row in (self.dir / "t").read_text().splitlines() if "rejected" in row]
        self.assertEqual([row.split()[0] for row in rejected], ["gemm_32_64_16_256_8"])
        self.assertEqual(len(self.kernels("all")), 49)
        self.assertIn(len(self.kernels("few.kpack")), (1, 2, 3))

    def test_the_doctor_launches(self):
        self.assertEqual(self.kbuild("doctor").count("gives the right answer"), 2)


class Examples(ProjectCase):
    def show(self, *command, **options):
        """These programs compare with the CPU themselves, and fail if they differ."""
        print(self.run_command(*command, **options), end="")

    def test_a_moved_install(self):
        self.show(self.install_saxpy_and_move_it(), cwd="tmp")

    def test_a_lone_embedded_program_from_each_back_end(self):
        pixels = np.random.default_rng(9).integers(0, 256, (45, 67, 3), np.uint8)
        self.write("photo.ppm", b"P6 67 45 255\n" + pixels.tobytes())
        for backend in BACKENDS:
            self.build_alone("edges", "edges", f"-DEDGES_BACKEND={backend}")
            self.show("./edges")
            self.show("./edges", "photo.ppm", "out.pgm")
            self.assertTrue((self.dir / "out.pgm").read_bytes().startswith(b"P5\n67 45\n255\n"))

    def test_a_struct_a_tensor_map_and_a_family_through_typed_headers(self):
        for example in ("attention", "tiles", "gemm"):
            self.build_example(example, "--fresh")
            self.show(f"build/{example}")

    def test_a_plugin(self):
        self.build_example("plugin")
        output = self.run_command("build/plugin", "build/libsquares.so", "effects::squares::fill")
        self.assertEqual(output, "0 1 4 9 16 \n")

    def test_two_plugins_with_packages_of_one_name(self):
        for program in self.build_twin_plugins("hidden"):
            self.assertEqual(
                self.run_command(program), "block 1 gives 1\nblock 2 gives 2\nblock 1 gives 1\n"
            )

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_inside_a_graph_that_pytorch_captures(self):
        self.build_example("pytorch")
        self.show(sys.executable, PROJECT / "examples/pytorch/main.py", "build/libextension.so")

    def test_a_decode_step_in_a_graph(self):
        self.build_example("decode")
        self.show("build/decode")


class Manual(ManualCase):
    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_the_readme(self):
        self.assertGreaterEqual(self.follow("README.md", has_gpu=True), 7)

    def test_the_tutorial(self):
        self.assertGreaterEqual(self.follow("docs/tutorial.md", has_gpu=True), 13)


if __name__ == "__main__":
    if (
        b"can be built here, but not launched"
        in subprocess.run([KBUILD, "doctor"], capture_output=True).stdout
    ):
        print("skipped: there is no GPU")
        sys.exit(77)
    unittest.main()
