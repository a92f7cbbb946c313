"""kbuild diff, on artifacts and on what nvcc and the launcher make."""

import json
import re
import unittest

from harness import CXX, KBUILD, NVCC, STRESS, Case

HEAVY = """
#ifndef BOUNDS
#define BOUNDS
#endif
template <class T> __global__ void BOUNDS heavy(T* x, int n) {
  __shared__ T s[100];
  T a[30];
  _Pragma("unroll") for (int i = 0; i < 30; ++i) a[i] = x[i * n + threadIdx.x];
  s[threadIdx.x] = a[0];
  __syncthreads();
  _Pragma("unroll 1") for (int j = 0; j < n; ++j) {
    _Pragma("unroll") for (int i = 0; i < 30; ++i) a[i] = a[i] * a[(i + 7) % 30] + s[j];
  }
  _Pragma("unroll") for (int i = 0; i < 30; ++i) x[i * n + threadIdx.x] = a[i];
}
template __global__ void heavy<double>(double*, int);
"""
SPILLING = "-DBOUNDS=__launch_bounds__(1024)"
SMALL = """
namespace { __global__ void hidden(int* x) { *x = VALUE; } }
static __global__ void local(int* x) { *x = 2; }
extern "C" __global__ void plain(WIDTH n, int* x) { *x = n; }
void use() { hidden<<<1, 1>>>(0); local<<<1, 1>>>(0); }
"""
JOB = "struct Job { int a, b; }; __global__ void k(int n, const float* x, float* y, Job job) {}"
CONTRACT = "(n, x?[n], y[8], job) aligned(y, 16) disjoint(x, y) requires(n > 0) grid(1) block(32)"


class Diff(Case):
    def diff(self, *arguments, **options):
        return json.loads(self.kbuild("diff", *arguments, "--json", **options))

    def nvcc(self, folder, text, *flags, launcher=()):
        self.write(f"{folder}/a.cu", text)
        return self.run_command(
            *launcher, NVCC, "-c", "a.cu", "-DWIDTH=int", "-DVALUE=1", *flags, cwd=folder
        )

    def test_a_spill_fails_the_gate_and_comes_first(self):
        source = self.write(
            "a.cu", HEAVY + "__global__ void a(int* x) { *x = VALUE; }\n__global__ void same() {}"
        )
        self.build(source, "-DVALUE=1", out="old")
        self.build(source, "-DVALUE=x[1]", SPILLING, "--pack=new.kpack", "--compress", out="new")
        report = self.diff("old", "new.kpack")
        self.assertEqual(
            ([one["kernel"] for one in report["changes"]], report["unchanged"]),
            (["a::heavy_f64", "a::a"], 1),
        )
        output = self.kbuild("diff", "old", "new", "--fail-on", "added,spills", status=1)
        self.assertRegex(
            output, r"changed +sm_90 +0 -> \d+ .*a::heavy_f64\n[^$]*FAILED on spills: a::heavy_f64"
        )
        self.kbuild("diff", "new", "old", "--fail-on", "spills,stack,removed")
        self.assertIn(
            "no change in 3 kernels", self.kbuild("diff", "new/p", "new.kpack", "--fail-on=changed")
        )
        self.assertIn(
            r"| a::heavy\_f64 | changed | sm\_90 | 0 -\> ",
            self.kbuild("diff", "old", "new", "--markdown"),
        )
        code = self.diff("old", "new", "--kernel", "a")["code"]
        self.assertRegex(code, r"\n\+  LDG\.E")
        self.assertNotIn("DFMA", code)

    def test_figures_are_those_of_ptxas_and_of_cudas_calculator(self):
        self.nvcc("old", "__global__ void other() {}")
        gpus = {75: (32, 64), 80: (64, 164), 86: (48, 100), 90: (64, 228), 120: (48, 100)}
        for arch in gpus if STRESS else (75, 90):
            warps, shared = gpus[arch]
            for flags, threads in (([SPILLING], 1024), (["-maxrregcount=72"], 256)):
                log = self.nvcc("new", HEAVY, f"-arch=sm_{arch}", "-Xptxas=-v", *flags)
                stack, stores, loads, registers, static = (
                    int(re.search(rf"(\d+) {what}", log)[1])
                    for what in (
                        "bytes stack",
                        "bytes spill stores",
                        "bytes spill loads",
                        "registers",
                        "bytes smem",
                    )
                )
                (figures,) = (
                    one["new"] for one in self.diff("old/a.o", "new/a.o")["changes"] if one["new"]
                )
                self.assertEqual(
                    [figures[name] for name in ("stack", "spills", "registers", "shared")],
                    [stack, stores + loads, registers, static],
                    arch,
                )
                blocks = self.run_command(
                    self.calculator(), arch, 32 * warps, shared << 10, registers, static, threads
                )
                self.assertEqual(
                    figures["occupancy"], 100 * int(blocks) * threads // (32 * warps), arch
                )

    def test_the_stack_counts_as_spills_where_ptxas_marks_none(self):
        for name, flags in (("old", []), ("new", [SPILLING])):
            self.write(f"{name}/a.cu", HEAVY)
            self.run_command(NVCC, "-cubin", "a.cu", "-arch=sm_80", *flags, cwd=name)
            cubin = bytearray((self.dir / name / "a.cubin").read_bytes())
            cubin[8], cubin[20], cubin[48] = 7, 124, 80  # the header of CUDA 12.4's
            self.write(f"{name}.cubin", bytes(cubin))
        (change,) = self.diff(
            "old.cubin",
            "new.cubin",
        )["changes"]
        self.assertEqual(change["new"]["spills"], change["new"]["stack"])
        self.kbuild("diff", "old.cubin", "new.cubin", "--fail-on=spills", status=1)

    def test_long_lists_of_parameters_show_where_they_differ(self):
        for name, third in (("old", "int"), ("new", "uint3, long")):
            self.nvcc(name, f"__global__ void k(int, float, {third}, int, int, int, char) {{}}")
        self.assertIn(
            "were (2 alike, i32, 4 alike), and are (2 alike, uint3, i64, 4 alike)",
            self.kbuild("diff", "old", "new"),
        )

    def calculator(self):
        text = """#include <cuda_occupancy.h>
#include <cstdio>
#include <cstdlib>
int main(int, char** words) {
  cudaOccDeviceProp gpu; cudaOccFuncAttributes kernel; cudaOccDeviceState state; cudaOccResult result;
  gpu.computeMajor = atoi(words[1]) / 10, gpu.computeMinor = atoi(words[1]) % 10, gpu.maxThreadsPerMultiprocessor = atoi(words[2]);
  gpu.sharedMemPerMultiprocessor = atoi(words[3]), gpu.sharedMemPerBlock = gpu.sharedMemPerBlockOptin = 48 << 10;
  gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024, gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536, gpu.warpSize = 32, gpu.numSms = 1;
  gpu.reservedSharedMemPerBlock = gpu.computeMajor >= 8 ? 1024 : 0, kernel.numRegs = atoi(words[4]), kernel.sharedSizeBytes = atoi(words[5]);
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, atoi(words[6]), 0)) return 1;
  std::printf("%d", result.activeBlocksPerMultiprocessor);
}"""
        if not (self.dir / "calculator").exists():
            self.run_command(
                CXX,
                f"-I{NVCC.parents[1]}/include",
                self.write("calculator.cpp", text),
                "-o",
                "calculator",
            )
        return self.dir / "calculator"

    def test_the_same_code_in_any_form_and_folder_shows_no_change(self):
        flags = (
            "-Xcompiler=-fPIC",
            "-gencode=arch=compute_90,code=sm_90",
            "-gencode=arch=compute_80,code=compute_80",
        )
        self.nvcc("plain", SMALL, *flags, "--no-compress")
        self.nvcc("lz4", SMALL, *flags, "--compress-mode=speed", "-Xfatbin=-compress-all")
        self.nvcc("deep/zstd", "\n\n" + SMALL, *flags, "--compress-mode=size")
        self.nvcc("launched", SMALL, *flags, launcher=[KBUILD])
        self.run_command("ar", "rcs", "deep/a.a", "lz4/a.o")
        self.run_command(CXX, "-shared", "deep/zstd/a.o", "-o", "deep/a.so")
        for other in ("lz4/a.o", "deep/zstd/a.o", "launched/a.o", "deep/a.a", "deep/a.so", "deep"):
            self.assertEqual(
                self.diff("plain/a.o", other),
                {"changes": [], "unchanged": 6, "failures": []},
                other,
            )
        self.nvcc("edited", SMALL.replace("VALUE", "5").replace("WIDTH", "long"), *flags)
        changes = {
            (one["kernel"], one["arch"]): one["breaks"]
            for one in self.diff("plain", "edited")["changes"]
        }
        self.assertEqual({kernel for kernel, _ in changes}, {"hidden", "plain"})
        self.assertEqual(
            (len(changes), changes["plain", "sm_90"]),
            (4, ["its parameters' sizes were (4, 8), and are (8, 8)"]),
        )

    def test_only_changes_that_could_break_a_caller_are_breaking(self):
        self.build(self.write("a.cu", JOB), "--contract=k=" + CONTRACT, out="old")
        for old, new, expected in (
            ("int n", "long n", "its parameters were (i32 n,"),
            ("int a, b", "int b, a", "the members or the values of Job"),
            ("x?[n]", "x[n]", "x may no longer be null"),
            ("x?[n]", "x?[n + 1]", "x now needs n + 1 elements"),
            ("y[8]", "y[2, 4]", "the shape of y is now [2, 4]"),
            ("y[8]", "y[== 8]", "y now needs exactly 8"),
            ("16", "32", "an alignment of 32"),
            ("n > 0", "n > 1", "it now requires(n > 1)"),
            ("grid(1)", "", "no longer gives a grid"),
            ("y[8]", "y?[2 + 2]", None),
            (
                "aligned(y, 16) disjoint(x, y) requires(n > 0) grid(1) block(32)",
                "block(64) grid(2) requires((n>0))",
                None,
            ),
        ):
            self.build(
                self.write("a.cu", JOB.replace(old, new)),
                "--contract=k=" + CONTRACT.replace(old, new),
                out="new",
            )
            output = self.kbuild(
                "diff", "old", "new", "--fail-on=breaking", status=1 if expected else 0
            )
            self.assertIn(expected or "its contract has changed", output)

    def test_what_cannot_be_compared_is_an_error(self):
        self.build(self.write("a.cu", JOB), arch="compute_90")
        self.nvcc("whole", SMALL)
        self.write("cut.o", (self.dir / "whole/a.o").read_bytes()[:2000])
        for arguments, status, message in (
            (("out", "out", "--fail-on=spills"), 1, "could never fail"),
            (("out", "out", "--fail-on=spill"), 2, "takes spills, occupancy"),
            (("out", "a.cu"), 1, "there is no kernel in a.cu"),
            (("whole", "cut.o"), 1, "cut.o is cut short"),
            (("whole", "absent"), 1, "absent"),
            (("whole", "whole", "--kernel=l"), 1, "2 kernels have 'l'"),
            (("out",), 2, "name the old build and the new"),
        ):
            self.assertIn(message, self.kbuild("diff", *arguments, status=status))


if __name__ == "__main__":
    unittest.main()
