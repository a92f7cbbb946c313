"""The Python package, on the fake GPU."""

import ctypes as c
import dataclasses
import enum
import inspect
import os
import pickle
import pydoc
import subprocess
import sys
import threading
import unittest
import zipfile
from unittest import mock

import kbuild
import numpy as np
from fake_arrays import IS_COPY, MANAGED, QuickArray, SlowArray
from harness import NO_GPU, SOURCES, Case

CUDA = c.CDLL(os.environ["FAKE_DRIVER_DIR"] + "/libcuda.so.1")
HOOK = c.CFUNCTYPE(
    None, c.POINTER(c.c_void_p), c.POINTER(c.c_uint), c.POINTER(c.c_uint), c.c_void_p
)
EXTRA = """
#include <kbuild/kernel.cuh>
enum class Mode : short { low = -2, high = 7 };
__global__ void kinds(bool flag, unsigned long long big, Mode mode, float2 pair, const float4* quads, int block, double in) {}
KBUILD_KERNEL(kinds, "(flag, big, mode, pair, quads?[2], block, in) grid(1) block(1)");
__global__ void gaps(const float* x, int stride, int n) {}
KBUILD_KERNEL(gaps, "(x[(n - 1) * stride + 1], stride, n) strided(x) grid(1) block(1)");
namespace c10 { struct alignas(2) Half { unsigned short x; }; }
__global__ void halves(c10::Half* x) {}
template <class T> __global__ void clear(T* y) {}
KBUILD_FAMILY(clear, "grid(1) block(1)", "select(T: float, float4, double)", clear<T>);
template <class T> __global__ void count(T n) {}
KBUILD_FAMILY(count, "grid(1) block(1)", "select(T: int, long)", count<T>);
namespace cfg { template <class T> __device__ T bias; }
__global__ void biased(float* y) { *y = cfg::bias<float> + cfg::bias<long> + cfg::bias<long long>; }
struct alignas(64) CUtensorMap_st { unsigned long long words[16]; };
#define COPY(text) asm volatile("cp.async.bulk.tensor.1d." text :: "l"(&map), "r"(0) : "memory")
__global__ void loads(const __grid_constant__ CUtensorMap_st map) {
  COPY("shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%0, {0}], [%1];");
}
__global__ void stores(const __grid_constant__ CUtensorMap_st map) {
  COPY("shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%0, {0}], [%1];");
  COPY("global.shared::cta.bulk_group [%0, {0}], [%1];");
}
"""


def new_stream():
    context, stream = c.c_void_p(), c.c_void_p()
    CUDA.cuDevicePrimaryCtxRetain(c.byref(context), 0)
    CUDA.cuCtxPushCurrent_v2(context)
    CUDA.cuStreamCreateWithPriority(c.byref(stream), 1, 0)
    CUDA.cuCtxPopCurrent_v2(c.byref(context))
    return stream.value


class PythonCase(Case):
    def setUp(self):
        super().setUp()
        self.env["LD_LIBRARY_PATH"] = os.environ["FAKE_DRIVER_DIR"]
        self.enterContext(mock.patch.dict(os.environ, self.env))

    def enterContext(self, manager):
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def refusal(self, code, call, *args, **kwargs):
        with self.assertRaises(kbuild.Error) as caught:
            call(*args, **kwargs)
        self.assertEqual(caught.exception.code, code, caught.exception)
        return str(caught.exception)

    def watch(self, *types):
        """Gives a list that gets each launch's arguments, grid and stream."""
        launches = []

        def see(arguments, grid, block, stream):
            values = [
                kind.from_buffer_copy(c.string_at(arguments[i], c.sizeof(kind)))
                for i, kind in enumerate(types)
            ]
            launches.append(
                ([getattr(value, "value", value) for value in values], grid[:3], stream)
            )

        PythonCase.hook = HOOK(see)
        CUDA.fake_on_launch(PythonCase.hook)
        return launches


class Calls(PythonCase):
    @classmethod
    def setUpClass(cls):
        files = (SOURCES / "annotated.cu", SOURCES / "structs.cu", SOURCES / "shared_state.cu")
        cls.package = kbuild.build(
            *files, source=EXTRA, package="p", arch="90", options=["--no-cache"], flags=["-w"]
        )
        cls.saxpy = cls.package.annotated.saxpy

    def test_arrays_and_scalars_go_by_position_or_name(self):
        launches = self.watch(c.c_int, c.c_float, c.c_void_p, c.c_void_p)
        for kind in (QuickArray, SlowArray):
            x, y = kind(np.ones((2, 300), np.float32)), kind(np.ones(600, np.float32))
            self.saxpy(600, 2, x, y)
            self.saxpy(np.int64(600), y=y, arg3=x, a=np.float16(2), block=(64,))
            values = [600, 2.0, x.values.ctypes.data, y.values.ctypes.data]
            self.assertEqual(launches[-2:], [(values, [3, 1, 1], None), (values, [10, 1, 1], None)])

    def test_it_launches_on_the_frameworks_stream(self):
        launches = self.watch()
        current, other = new_stream(), new_stream()
        self.enterContext(mock.patch.object(QuickArray, "stream", current))
        x, y = SlowArray([1]), QuickArray([1])
        self.saxpy(1, 1.0, x, y)
        self.saxpy(1, 1.0, x, y, stream=mock.Mock(cuda_stream=other))
        self.saxpy(1, 1.0, x, x)
        self.assertEqual([launch[2] for launch in launches], [current, other, None])
        self.assertEqual(x.streams, [current, other, 1, 1])

    def test_a_wrong_array_is_refused_by_name(self):
        launches = self.watch()
        frozen = np.ones(4, np.float32)
        frozen.flags.writeable = False
        copied = SlowArray([1, 2, 3, 4])
        copied.flags = IS_COPY
        x = QuickArray([1, 2, 3, 4])
        for code, y, message in (
            ("host_pointer", np.ones(4, np.float32), "the array is on the CPU"),
            ("wrong_device", QuickArray([1, 2, 3, 4], device=1), "the buffer is on device 1"),
            (
                "array_layout",
                QuickArray(np.ones((2, 2), np.float32).T),
                "the array is not contiguous",
            ),
            ("array_layout", SlowArray(np.ones(8, np.float32)[::2]), "the array is not contiguous"),
            ("array_layout", copied, "the array gives only a copy"),
            ("const_buffer", QuickArray(frozen), "the kernel may write to it"),
            ("const_buffer", SlowArray(frozen), "the kernel may write to it"),
            (
                "element_type",
                QuickArray(np.ones(4)),
                "the kernel takes f32 elements, but the buffer holds f64",
            ),
            ("extent", QuickArray([1]), "needs n = 4 elements"),
            ("null_pointer", None, "it is null"),
            ("argument_type", [1, 2, 3, 4], "the kernel takes f32*, but the argument is a list"),
        ):
            self.assertIn(
                "argument 4 (y): " + message, self.refusal(code, self.saxpy, 4, 1.0, x, y)
            )
        self.assertEqual(launches, [])

    def test_a_wrong_call_has_all_its_faults(self):
        x = QuickArray([1])
        self.assertIn(
            "takes 4 arguments", self.refusal("argument_count", self.saxpy, 1, 1, x, x, 1)
        )
        self.assertIn("never converts", self.refusal("argument_type", self.saxpy, 1.0, 1, x, x))
        self.assertIn("64 bits", self.refusal("scalar_range", self.saxpy, 1 << 64, 1, x, x))
        with self.assertRaises(kbuild.Error) as caught:
            self.saxpy(1, x, n=1, z=x)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual([fault.argument for fault in error.faults], [-1, 0, 1, 2, 3])
        with self.assertRaises(TypeError):
            self.saxpy(1, 1, x, x, block="wide")

    def test_other_kinds_of_parameter(self):
        launches = self.watch(
            c.c_bool, c.c_uint64, c.c_short, c.c_float * 2, c.c_void_p, c.c_int, c.c_double
        )
        kinds = self.package.source.kinds
        quads = QuickArray(np.ones((2, 4), np.float32))
        for mode in ("low", enum.Enum("Mode", "low").low, -2):
            kinds(np.True_, 2**64 - 1, mode, (1, 2.5), quads, block=5, in_=0.5, grid=3, block_=2)
            values, grid, _ = launches.pop()
            values[3] = list(values[3])
            self.assertEqual(
                (values, grid[0]),
                ([True, 2**64 - 1, -2, [1, 2.5], quads.values.ctypes.data, 5, 0.5], 3),
            )
        self.assertIn(
            "it has low, high", self.refusal("unknown_name", kinds, 0, 0, "mid", (0, 0), None, 0, 0)
        )
        self.refusal("extent", kinds, 0, 0, 0, (0, 0), QuickArray(np.ones(7, np.float32)), 0, 0)

    def test_a_contract_can_allow_strides(self):
        self.watch()
        column = QuickArray(np.ones((3, 4), np.float32)[:, 0])
        self.package.source.gaps(column, 4, 3)
        self.assertIn("holds 9", self.refusal("extent", self.package.source.gaps, column, 4, 4))

    def test_a_struct_is_a_dict_or_a_dataclass(self):
        class Job(c.Structure):
            _fields_ = [
                ("version", c.c_short),
                ("pointers", c.c_void_p * 4),
                ("numbers", c.c_int * 6),
                ("gain", c.c_float),
            ]

        launches = self.watch(Job)
        run = self.package.structs.shapes.run
        x, y = QuickArray([1, 2]), SlowArray([1, 2])
        size = dataclasses.make_dataclass("Size", ["rows", "cols"])(1, 2)
        job = {
            "version": 3,
            "in_": x,
            "out": y,
            "size": size,
            "steps": [8, 9],
            "low": 5,
            "shift": -1,
            "mode": "widest",
            "gain": 2,
        }
        run(job)
        made = launches[0][0][0]
        self.assertEqual(made.pointers[:], [x.values.ctypes.data, y.values.ctypes.data, None, None])
        self.assertEqual(
            (made.version, made.numbers[:], made.gain), (3, [1, 2, 8, 9, 0b11111101, -1], 2)
        )
        for code, change, message in (
            ("extent", {"size": (3, 1)}, "(job.in): needs"),
            ("overlap", {"out": x}, "(job.out): it overlaps"),
            ("host_pointer", {"out": y.values}, "(job.out): the array is on the CPU"),
            ("unknown_name", {"gian": 1}, "no member 'gian'"),
            ("argument_count", {"size": {"rows": 1}}, "it lacks job.size.cols"),
            ("argument_type", {"steps": [1]}, "takes a sequence of 2"),
        ):
            self.assertIn(message, self.refusal(code, run, {**job, **change}))

    def test_a_tensor_map_has_the_arrays_shape_and_strides(self):
        launches = self.watch(c.c_uint64 * 7)
        array = SlowArray(np.ones((3, 16), np.float32)[:, :8])
        self.package.structs.mapped(kbuild.TensorMap(array, (1, 8), swizzle=32), None)
        self.assertEqual(launches[0][0][0][:], [array.values.ctypes.data, 8, 3, 0, 0, 0, 64])
        self.assertIn("multiple of 16", self.refusal("tensor_map", kbuild.TensorMap, array, (1, 3)))

    def test_a_tensor_maps_array_must_stay_and_allow_what_the_kernel_does(self):
        self.watch()
        source, one = self.package.source, {"grid": 1, "block": 1}
        frozen = SlowArray(np.ones(64, np.float32))
        frozen.values.flags.writeable = False
        held = kbuild.TensorMap(frozen, [8])
        source.loads(held, **one)
        self.assertIn("read_only=True", self.refusal("const_buffer", source.stores, held, **one))
        source.stores(kbuild.TensorMap(frozen, [8], read_only=True), **one)
        for values in (frozen.values[:32], frozen.values.copy()):
            frozen.values = values
            self.assertIn("moved or shrunk", self.refusal("tensor_map", source.loads, held, **one))

    def test_managed_memory_goes_to_the_other_arrays_device(self):
        launches = self.watch()
        managed = SlowArray([1])
        managed.kind = MANAGED
        self.saxpy(1, 1.0, managed, SlowArray([1], device=1))
        self.assertEqual(len(launches), 1)

    def test_pytorchs_number_types_take_their_arrays(self):
        halves = self.package.source.halves
        self.assertEqual(halves.check(np.ones(2, np.float16), grid=1, block=2).block[0], 2)
        self.refusal("element_type", halves.check, np.ones(2, np.int16), grid=1, block=2)

    def test_arguments_that_fit_several_selections_are_refused(self):
        clear, count = self.package.source.clear, self.package.source.count
        self.refusal("ambiguous_variant", clear.choose, np.ones(4, np.float32))
        self.refusal("ambiguous_variant", count.choose, 5)
        self.assertEqual(clear.choose(np.ones(4, np.float32), T="float4").__name__, "clear_float4")
        self.assertEqual(clear.choose(np.ones(4)).__name__, "clear_f64")
        self.assertEqual(count.choose(5, T="int").__name__, "count_i32")

    def test_a_variable_goes_by_its_name_in_the_source(self):
        biased = self.package.source.biased
        biased.write_variable("cfg::bias<float>", b"abcd")
        self.assertEqual(biased.read_variable("cfg::bias<f32>", 4), b"abcd")
        self.assertIn(
            "several", self.refusal("unknown_variable", biased.read_variable, "cfg::bias<long>", 8)
        )

    def test_a_kernel_shows_its_signature(self):
        self.assertEqual(
            list(inspect.signature(self.saxpy).parameters)[:5], ["n", "a", "x", "y", "grid"]
        )
        text = pydoc.render_doc(self.saxpy, renderer=pydoc.plaintext)
        self.assertIn("saxpy(n: int, a: float, x: ", text)
        self.assertIn("x[n], y[n]", text)
        self.assertIn("saxpy", dir(self.package.annotated))
        with self.assertRaisesRegex(
            AttributeError, "p.structs has no 'cpoy'; it has copy, mapped, shapes"
        ):
            self.package.structs.cpoy  # noqa: B018

    def test_threads_launch_at_once(self):
        x = QuickArray(np.ones(8, np.float32))
        CUDA.fake_on_launch(None)
        refused = []

        def work(n):
            for _ in range(500):
                try:
                    self.saxpy(n, 1.0, x, x)
                except kbuild.Error:
                    refused.append(n)

        threads = [threading.Thread(target=work, args=(n,)) for n in (7, 8, 9, 10)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(sorted(refused), [9] * 500 + [10] * 500)


class Families(PythonCase):
    def test_a_call_chooses_by_types_and_keywords(self):
        attend = kbuild.build(SOURCES / "families.cu", arch="90").families.attend
        launches = self.watch()
        q = QuickArray(np.ones(130 * 128, np.float16))
        attend(q, q, 130, D=128)
        self.assertEqual(launches[0][1], [3, 1, 1])
        self.assertEqual(attend.choose(q, q, n=1, D=64).__name__, "attend_f16_64_64")
        self.assertIn("select(D: 64, 128, 32)", self.refusal("no_variant", attend, q, q, 1, D=32))

    def test_completion_offers_a_family_even_beside_a_damaged_file(self):
        self.build(
            SOURCES / "families.cu", self.write("plain.cu", "__global__ void attend_to() {}")
        )
        self.write("out/p/plain__damaged.bin", "no artifact")
        package = kbuild.load_package(self.dir / "out")
        self.assertLessEqual({"attend", "attend_f16_64_64"}, set(dir(package.families)))
        self.assertEqual(dir(package.plain), ["attend_to", "damaged"])
        self.assertRaisesRegex(
            AttributeError, "it has attend, ", getattr, package.families, "atend"
        )

    def test_a_family_is_made_tuned_and_built_with_its_tuning(self):
        os.environ["LD_PRELOAD"] = os.environ["FAKE_DRIVER_DIR"] + "/libfake_tiles.so"
        axes = "tune(Tile: 16, 256) (n, x[n], y[n]) block(Tile) grid(ceil_div(n, Tile))"
        options = {
            "source": "template <int Tile> __global__ void k(int n, const float* x, float* y) {}",
            "families": {"scale": "k<Tile> " + axes},
            "arch": "90",
        }
        package, path = kbuild.build(**options), self.dir / "a.tuning"
        kbuild.tune(package, "scale", {"n": [256, 65536]}, output=path)
        x = np.ones(50000, np.float32)
        scale = kbuild.build(**options, tuning=path).source.scale
        self.assertEqual(scale.choose(x.size, x, x).__name__, "scale_256")
        self.assertIn(
            "no parameter 'm'",
            self.refusal("no_variant", kbuild.tune, package, "", {"m": 1}, output=path),
        )


class Packages(PythonCase):
    def test_an_edit_takes_effect_in_the_next_build(self):
        for size in (1, 2):
            text = f'#include <kbuild/kernel.cuh>\n__device__ int v; __global__ void k() {{ v = {size}; }}\nKBUILD_KERNEL(k, "grid(N) block({size})");'
            kernel = kbuild.build(source=text, defines={"N": 3}).source.k
            self.assertEqual(kernel.check()[:2], ((3, 1, 1), (size, 1, 1)))
            kernel.write_variable("v", bytes([size] * 4))
            self.assertEqual(kernel.read_variable("v", 4), bytes([size] * 4))
        self.assertIn(
            '"nope" is undefined',
            self.refusal("compile_failed", kbuild.build, source="__global__ void k() { nope; }"),
        )

    def test_settings_mean_what_python_does_in_any_folder(self):
        self.write("new", "not a header")
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.dir)
        text = "#include <new>\n#if ON && !OFF && BARE\n__global__ void k() {}\n#endif"
        defines = {"ON": True, "OFF": np.False_, "BARE": None}
        kbuild.build(source=text, defines=defines, arch=[80, "90"], options=["--pack=a.kpack"])
        images = self.kernels("a.kpack")["source::k"]["images"]
        self.assertLessEqual({"sm_80", "sm_90"}, {image["arch"] for image in images})

    def test_a_kernel_keeps_its_text_and_needs_no_driver_until_it_runs(self):
        script = """import gc, glob, os, sys, kbuild
texts = lambda: len(glob.glob(os.environ["TMPDIR"] + "/*/source.cu"))
kernel = kbuild.build(source="__global__ void k() {}", arch="90").source.k
gc.collect()
if os.fork() == 0:
    sys.exit()
os.wait()
print(texts(), "libcuda" in open("/proc/self/maps").read())
kernel(grid=1, block=1)
del kernel
gc.collect()
print(texts(), "libcuda" in open("/proc/self/maps").read())"""
        output = self.run_command(sys.executable, "-c", script, stderr=subprocess.DEVNULL)
        self.assertEqual(output, "1 False\n0 True\n")

    def test_a_library_ships_a_pack_and_its_types_and_checks_without_a_gpu(self):
        self.build(
            SOURCES / "annotated.cu", "--pack=a.kpack", "--compress", "--header=types/library.pyi"
        )
        loading = 'import importlib.resources, kbuild\np = kbuild.load_package(importlib.resources.files(__name__) / "a.kpack")'
        with zipfile.ZipFile(self.dir / "library.whl", "w") as wheel:
            wheel.writestr("library/__init__.py", loading)
            wheel.write(self.dir / "a.kpack", "library/a.kpack")
        script = "import library, numpy\nx = numpy.ones(512, 'f')\nprint(library.p.annotated.saxpy.check(512, 1, x, x).grid)\n"
        env = {**NO_GPU, "PYTHONPATH": os.environ["PYTHONPATH"] + ":library.whl"}
        self.assertEqual(self.run_command(sys.executable, "-c", script, env=env), "(2, 1, 1)\n")

        self.write(
            "types/use.py",
            "import kbuild, library\ndef f(x: kbuild.Array) -> None:\n  library.p.annotated.saxpy(1, 2.0, x, y=x, block=4)\n  library.p.annotated.saxpy(1.5, 2.0, x, x)\n",
        )
        report = self.run_command(sys.executable, "-m", "mypy", "use.py", cwd="types", status=1)
        self.assertRegex(
            report, r"^use.py:4: error: Argument 1 .*\n(use.py:4: note.*\n)*Found 1 error"
        )

    def test_a_failed_source_and_a_wrong_place_say_why(self):
        self.build(self.write("a.cu", "__global__ void k() { nope; }"), status=1)
        package = kbuild.load_package(self.dir / "out")
        self.assertIn("nope", self.refusal("compile_failed", getattr, package, "a"))
        self.assertIn(
            "it has none", self.refusal("not_built", kbuild.load_package, self.dir / "tmp")
        )

    def test_importing_brings_in_no_framework_and_the_command_works(self):
        script = "import sys, kbuild; print({'numpy', 'torch', 'subprocess', 'inspect'} & set(sys.modules))"
        self.assertEqual(self.run_command(sys.executable, "-S", "-c", script), "set()\n")
        self.assertEqual(
            self.run_command(sys.executable, "-m", "kbuild", "--version"),
            f"kbuild {kbuild.__version__}\n",
        )
        self.assertIn(
            f'version = "{kbuild.__version__}"', (SOURCES.parents[1] / "pyproject.toml").read_text()
        )


if __name__ == "__main__":
    unittest.main()
