"""What an artifact knows of names, structs and constants, and what follows from it."""

import json
import os
import unittest
from pathlib import Path

import numpy as np
from harness import BACKENDS, CXX, FAKE_GPU, PROJECT, SOURCES, Case

ANNOTATED = "#include <kbuild/kernel.cuh>\n"
NESTED = """
#include <cuda_fp16.h>
namespace ns {
enum class Mode : unsigned { first, last = 0xffffffffu };
enum Sign { minus = -3 };
struct Deep { char tag; };
struct Far { double x; Far* next; Deep* deep; };
struct Base { int b; };
template <class T, int N> struct Vec { T v[N]; };
struct Declared;
class Closed { struct Inner { int i; } inner; public: int open; };
#pragma pack(push, 1)
struct Packed { char c; int wide : 30; long tail; };
#pragma pack(pop)
struct Job : Base {
  const half* q; Vec<float, 3> vec; int grid[2][3]; Far* far; Declared* declared;
  Mode mode; Sign sign; unsigned low : 3; int mid : 7; unsigned : 2; bool flag : 1;
  union { int i; float* p; };
  float4 lanes; Closed closed; Packed packed;
};
}
__global__ void k(ns::Job job) {}
"""


def layouts(kernel):
    def member(item):
        return (item["name"], item["type"], item["offset"], *item.get("bits", ()))

    return {
        item["name"]: [member(one) for one in item["members"]]
        if "members" in item
        else {one["name"]: one["value"] for one in item["values"]}
        for item in kernel["definitions"]
    }


class Knowledge(Case):
    def test_structs_are_known_at_any_depth_however_they_are_built(self):
        source = self.write("a.cu", NESTED)
        ways = (
            ["--backend=nvrtc"],
            ["--arch=120"],
            ["--whole"],
            ["--", "-G"],
            ["--", "-lineinfo"],
            [],
        )
        for way in ways:
            self.build(source, *way)
            self.assertEqual(
                layouts(self.kernels()["a::k"]),
                {
                    "ns::Job": [
                        ("", "ns::Base", 0), ("q", "const f16*", 8), ("vec", "ns::Vec<f32, 3>", 16),
                        ("grid", "i32[2][3]", 28), ("far", "ns::Far*", 56),
                        ("declared", "ns::Declared*", 64), ("mode", "ns::Mode", 72),
                        ("sign", "ns::Sign", 76), ("low", "u32", 80, 0, 3), ("mid", "i32", 80, 3, 7),
                        ("flag", "bool", 81, 4, 1), ("", "?", 88), ("lanes", "float4", 96),
                        ("closed", "ns::Closed", 112), ("packed", "ns::Packed", 120),
                    ],
                    "ns::Base": [("b", "i32", 0)],
                    "ns::Vec<f32, 3>": [("v", "f32[3]", 0)],
                    "ns::Far": [("x", "f64", 0), ("next", "ns::Far*", 8), ("deep", "ns::Deep*", 16)],
                    "ns::Deep": [("tag", "i8", 0)],
                    "ns::Mode": {"first": 0, "last": 0xFFFFFFFF},
                    "ns::Sign": {"minus": -3},
                    "?": [("i", "i32", 0), ("p", "f32*", 0)],
                    "ns::Closed": [("inner", "?::Inner", 0), ("open", "i32", 4)],
                    "?::Inner": [("i", "i32", 0)],
                    "ns::Packed": [("c", "i8", 0), ("wide", "i32", 1, 0, 30), ("tail", "i64", 5)],
                },
                way,
            )  # fmt: skip
        self.assertIn("at 80: i32 mid, 7 bits from bit 3", self.kbuild("inspect", "out"))

    def test_what_cannot_be_learnt_is_marked(self):
        text = """
        struct Declared;
        #if __CUDA_ARCH__ >= 900
        struct Varies { int a; float b; };
        #else
        struct Varies { float b; int a; };
        #endif
        __global__ void declared(Declared*, float4) {}
        __global__ void varies(Varies) {}
        """
        self.build(self.write("a.cu", text), arch="80,90")
        unknown = {
            name: [param.get("members_unknown", False) for param in kernel["params"]]
            for name, kernel in self.kernels().items()
        }
        self.assertEqual(unknown, {"a::declared": [True, False], "a::varies": [True]})

    def test_a_struct_that_is_nested_too_deep_is_marked(self):
        nested = "".join(f"struct S{i + 1} {{ S{i} s; }};" for i in range(1, 65))
        kernels = "__global__ void fits(S64) {} __global__ void deep(S65) {}"
        self.build(self.write("a.cu", f"struct S1 {{ float* p; }}; {nested} {kernels}"))
        found = self.kernels()
        self.assertEqual(len(found["a::fits"]["definitions"]), 64)
        self.assertTrue(found["a::deep"]["params"][0]["members_unknown"])

    def test_a_renamed_parameter_or_member_is_never_stale(self):
        for name in ("first", "second"):
            self.build(
                self.write("a.cu", f"struct S {{ int {name}; }}; __global__ void k(S {name}) {{}}")
            )
            kernel = self.kernels()["a::k"]
            self.assertEqual(kernel["params"][0]["name"], name)
            self.assertEqual(layouts(kernel), {"S": [(name, "i32", 0)]})

    def test_parameters_have_the_names_of_the_source(self):
        text = """
        template <class A, class B> struct Two { A a; B b; };
        __global__ void plain(int declared, float*);
        __global__ void __launch_bounds__(64) plain(int n, float* __restrict__ const x) {}
        __global__ void odd(void (*call)(int inner), float (*rows)[4], Two<int, Two<int, char>> two,
                            unsigned long, const __grid_constant__ Two<int, int> kept, int last = 1 < 2) {}
        __global__ void same(float* floats) {}
        __global__ void same(int* ints) {}
        template <class T, class... Ts> __global__ void many(T head, Ts... rest) {}
        template __global__ void many(int, int, int);
        """
        for backend in BACKENDS:
            self.build(self.write("a.cu", text), "--backend", backend)
            kernels = self.kernels()
            names = {key: [p["name"] for p in item["params"]] for key, item in kernels.items()}
            self.assertEqual(
                names,
                {
                    "a::plain": ["n", "x"],
                    "a::odd": ["call", "rows", "two", "", "kept", "last"],
                    "a::same_f32_ptr": ["floats"],
                    "a::same_i32_ptr": ["ints"],
                    "a::many_i32_i32_i32": ["head", "", ""],
                },
            )
            self.assertTrue(kernels["a::plain"]["params"][1]["restrict"])


class Contracts(Case):
    def test_constants_are_the_compilers(self):
        text = """
        #define WIDE (3 + 4)
        constexpr int tile = 1, n = 99;
        template <class T> struct Traits { static constexpr long rows = -(long)sizeof(T); };
        namespace outer { namespace {
        constexpr int tile = 4;
        template <class T, int Block> __global__ void k(T* x, int n) {}
        KBUILD_KERNEL_AS(k, "(x[n * tile], n) block(Block) grid(WIDE, ::tile) "
                            "requires(n < tile || Traits<T>::rows < alignof(T)) shared(sizeof(T))", k<double, 64>);
        }}
        """
        expected = {
            "tile": 4,
            "Block": 64,
            "WIDE": 7,
            "::tile": 1,
            "Traits<T>::rows": -8,
            "alignof(T)": 8,
            "sizeof(T)": 8,
        }
        for backend in BACKENDS:
            self.build(self.write("a.cu", ANNOTATED + text), "--backend", backend)
            constants = self.kernels()["a::k"]["constants"]
            self.assertEqual({item["name"]: item["value"] for item in constants}, expected)

    def test_a_wrong_contract_is_a_build_error_with_its_cause(self):
        start = (
            ANNOTATED
            + """
        struct S { float* p; int n; };
        constexpr float half_of = 0.5F;
        constexpr int arch = __CUDA_ARCH__;
        #define LATER 1
        __global__ void k(S s, int cols, int rows) {}
        """
        )
        end = "\n#undef LATER\n#define LATER 2\n"
        for contract, message in {
            "(s, rows, cols)": "'rows' as parameter 2, but the source has it as parameter 3",
            "s.q[1]": "'s' has type S, with no member 'q'; it has p, n",
            "s.n[1]": "'s.n' has type i32, but only a pointer",
            "s.p[1] s.p[2]": "'s.p' is given twice",
            "grid(s.p)": "expressions use only integer",
            "grid(half_of)": "not a parameter or an integer constant",
            "grid(LATER)": "not a parameter or an integer constant",
            "grid(sizeof(Absent))": "cannot work out sizeof(Absent)",
            "grid(arch)": "differs between architectures",
            "block(block.y)": "the block cannot depend on",
        }.items():
            source = self.write("a.cu", f'{start}KBUILD_KERNEL(k, "{contract}");{end}')
            self.assertIn(message, self.build(source, arch="80,90", status=1), contract)

    def test_a_grid_that_is_made_for_one_block_refuses_another(self):
        cases = (
            ("block(256) grid(ceil_div(n, 256))", "64", True),
            ("block(256) grid(ceil_div(n, 256))", "256", False),
            ("block(256) grid((n + 1023) >> 10)", "64", True),
            ("block(16, 16) grid(n / 64, n / 64)", "16,8", True),
            ("block(n / 8) grid(ceil_div(n, n / 8))", "64", True),
            ("block(256) grid(ceil_div(n, block.x))", "64", False),
            ("block(256) grid(ceil_div(n, block.x), n / 4)", "64", False),
            ("block(32, 8) grid(ceil_div(n, block.x), n / 8)", "32,4", True),
            ("block(256) grid(n)", "64", False),
            ("grid(ceil_div(n, 256))", "64", True),
            ("grid(ceil_div(n, 256))", "256", False),
            ("grid(ceil_div(n, 4))", "128", False),
        )
        kernels = (
            f'__global__ void k{i}(int n) {{}}\nKBUILD_KERNEL(k{i}, "{case[0]}");\n'
            for i, case in enumerate(cases)
        )
        self.build(self.write("a.cu", ANNOTATED + "".join(kernels)))
        for i, (contract, block, is_refused) in enumerate(cases):
            with self.subTest(contract, block=block):
                run = ("run", f"out/p/a__k{i}.bin", "1024", "--dry-run", f"--block={block}")
                output = self.kbuild(*run, status=None if is_refused else 0)
                self.assertEqual("is made for another" in output, is_refused)
                self.kbuild(*run, "--grid=16")

    def test_dynamic_shared_memory_needs_a_size(self):
        source = """extern __shared__ float pool[];
__device__ __noinline__ float first() { return pool[0]; }
__global__ void direct(float* y) { *y = pool[1]; }
__global__ void indirect(float* y) { *y = first(); }
__global__ void neighbour(float* y) { *y = 1; }
"""
        for backend in ("nvcc", "nvrtc"):
            self.build(self.write("a.cu", source), "--backend", backend)
            words = ("zeros:1", "--dry-run", "--grid=1", "--block=1")
            self.kbuild("run", "out/p/a__neighbour.bin", *words)
            for name in ("direct", "indirect"):
                run = ("run", f"out/p/a__{name}.bin", *words)
                self.assertIn("extern __shared__", self.kbuild(*run, status=None))
                self.kbuild(*run, "--shared=0")


class Running(Case):
    def setUp(self):
        super().setUp()
        self.env.update(FAKE_GPU)
        self.build(SOURCES / "structs.cu")

    def run_kernel(self, name, *arguments, **options):
        return self.kbuild("run", f"out/p/structs__{name}.bin", *arguments, **options)

    def test_members_go_by_name(self):
        np.save(self.dir / "in.npy", np.ones((2, 3), np.float32))
        job = ["job=zeros", "job.size.rows=2", "arg1.size.cols=3", "job.in=in.npy", "job.out=iota"]
        more = ["job.low=6", "job.mode=widest", "job.steps=1,2", "job.mask=ones"]
        checks = ["--save=job.out=out.npy", "--expect=arg1.out=0,1,2,3,4,5", "--json"]
        report = json.loads(self.run_kernel("shapes__run", *job, *more, *checks))
        self.assertEqual(report["shared_bytes"], 134)
        self.assertEqual(np.load(self.dir / "out.npy").tolist(), [0, 1, 2, 3, 4, 5])
        for words, message in (
            (job[1:], "it lacks job.steps[0]"),
            ([*job, "job.mode=wide"], "shapes::Mode has no value 'wide'; it has sum, widest"),
            (
                [*job, "job.steps=0,3", "job.mask=1,1"],
                "(job.mask): needs job.steps[1] = 3 elements",
            ),
            ([*job, "job.steps=1"], "job.steps has type i32[2], but '1' is 1 value"),
            ([*job, "job.size.depth=1"], "no member 'depth'; it has rows, cols"),
        ):
            self.assertIn(message, self.run_kernel("shapes__run", *words, status=1))

    def test_overlap_of_restricted_buffers_is_reported(self):
        call = ("copy", "n=2", "from=1,2", "arg3=same:from")
        message = "to overlaps from, but the kernel declares from __restrict__ and may write to"
        self.assertIn("FAILED " + message, self.run_kernel(*call, status=1))
        synchronous = self.run_kernel(*call, "--repeat=3", env={"KBUILD_SYNC": "1"}, status=1)
        self.assertEqual(synchronous.count("kbuild: warning: in p::structs::copy, " + message), 1)

    def test_a_tensor_map_is_a_buffer_and_options(self):
        call = ("mapped", "map=iota:2x8", "out=null", "map.type=i16")
        self.assertIn("map = i16[2, 8] {0, 1,", self.run_kernel(*call, "map.box=1x8"))
        self.assertIn(
            "multiple of 16", self.run_kernel(*call, "map.box=1x4", "--dry-run", status=1)
        )
        self.assertIn("needs a box", self.run_kernel(*call[:3], status=1))


class HostStructs(Case):
    """The host's struct has the kernel's name and size, and one mistake."""

    INNER = "struct Inner { int a, b; };"
    RIGHT = "const float* in; int rows, cols; Inner inner; int low : 4, high : 4;"
    MISTAKES = (
        (
            "rows, cols",
            "cols, rows",
            "Job.rows is 4 bytes at offset 8 in the kernel",
            "Job.rows is at byte 8 in the kernel, but at byte 12",
        ),
        (
            "int rows,",
            "float rows; int",
            "Job.rows is i32 in the kernel",
            "Job.rows is i32 in the kernel, but f32",
        ),
        (
            "const float*",
            "const int*",
            "Job.in is const f32* in the kernel",
            "but const i32* in this",
        ),
        (
            "cols",
            "width",
            "the kernel has Job.cols, but this struct has no",
            "Job.width is this program's alone",
        ),
        (
            "int a, b",
            "int b, a",
            "Inner.a is 4 bytes at offset 0",
            "Inner.a is at byte 0 in the kernel",
        ),
        (
            "low : 4, high : 4",
            "high : 4, low : 4",
            None,
            "Job.low is at bit 192 in the kernel, but at bit 196",
        ),
    )

    def setUp(self):
        super().setUp()
        self.text = f"{self.INNER} struct Job {{ {self.RIGHT} }};\n"
        self.build_kernel(self.text)

    def build_kernel(self, text, header="kernels.hpp"):
        self.build(self.write("a.cu", text + "__global__ void k(Job job) {}"), "--header", header)

    def compile(self, text, *flags, **options):
        command = [CXX, "-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{PROJECT}/loader/include"]
        return self.run_command(*command, self.write("main.cpp", text), *flags, **options)

    def typed(self, structs, **options):
        call = "void f(kbuild::StreamView stream, const Job& job) { p::a::k(stream, job); }"
        return self.compile(f'#include "kernels.hpp"\n{structs}{call}', "-fsyntax-only", **options)

    def test_a_typed_header_names_the_member_at_compile_time(self):
        self.typed(self.text)
        self.typed(self.text.replace("struct Job", "class Job"))
        for right, wrong, message, _ in self.MISTAKES:
            if message:
                self.assertIn(message, self.typed(self.text.replace(right, wrong), status=None))

    def test_a_typed_header_follows_pointers_and_cycles(self):
        text = "struct Leaf { int T; }; struct Job { Job* next; const Leaf* leaf; };"
        self.build_kernel(text)
        self.typed(text)
        self.typed(text.replace("{ int T; }", ""))
        self.assertIn("Leaf.T is i32", self.typed(text.replace("int", "float"), status=None))

    def link(self, body):
        library = Path(os.environ["BUILD_DIR"]) / "loader/libkbuild_loader_static.a"
        sanitizers = os.environ.get("SANITIZERS")
        flags = [f"-fsanitize={sanitizers}"] if sanitizers else []
        self.compile(f"#include <cstdio>\n#include <kbuild/kbuild.hpp>\n{body}", library, *flags)
        return self.run_command("./a.out", env={**FAKE_GPU, "KBUILD_PATH": "out"})

    def test_one_line_has_a_launch_compare_them(self):
        # Each variant is a type of its own, yet has the name Job: ABI namespaces do not count.
        variants = [("", "", None, "launched"), *self.MISTAKES]
        sources = []
        for i, (right, wrong, _, _) in enumerate(variants):
            names = "in, rows, cols, inner, low, high".replace(
                "cols", "width" if wrong == "width" else "cols"
            )
            sources.append(
                f"namespace __{i} {{ {self.text.replace(right, wrong)}"
                f"KBUILD_STRUCT(Inner, a, b); KBUILD_STRUCT(Job, {names}); }}\n"
            )
        body = """
        template <class T> void attempt() try {
          kbuild::load_signature("p::a::k").check({.grid = 1, .block = 1}, T{});
          std::puts("launched|");
        } catch (const kbuild::Error& error) { std::printf("%s|", error.what()); }
        """
        calls = "".join(f"attempt<__{i}::Job>();" for i in range(len(variants)))
        text = "".join(sources)
        outputs = self.link(f"{text}{body} int main() {{ {calls} }}").split("|")
        for (_, _, _, message), output in zip(variants, outputs):
            self.assertIn(message, output)

    def test_a_header_refuses_a_kernel_whose_struct_has_changed(self):
        self.build_kernel(self.text.replace("rows, cols", "cols, rows"), header="newer.hpp")
        body = """int main() try { p::a::k(kbuild::Stream{kbuild::Device{0}}, Job{}); }
        catch (const kbuild::Error& error) { std::puts(error.what()); }"""
        output = self.link(f'#include "kernels.hpp"\n{self.text}{body}')
        self.assertIn("a struct or an enum that it takes has changed", output)


if __name__ == "__main__":
    unittest.main()
