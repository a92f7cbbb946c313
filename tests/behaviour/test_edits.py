"""An edit costs what it reaches: with templates, libraries, line information and --only."""

import unittest

from cubins import line_table, sections_of
from harness import NVCC, Case, kernel, tree

LOOPS = "".join(f"for (int i = 0; i < n; ++i) x[i] = x[i + {j}] * x[n] + {j};\n" for j in range(30))
HELPER = """#pragma once
__device__ __forceinline__ float square(float x) {
  return x * x + sinf(x);
}
namespace {
template <int N> __device__ __noinline__ float apart(float x) {
  return square(x) + N;
}
}
"""


def template(name, last="N"):
    return f"template <int N> __global__ void {name}(float* x, int n) {{\n{LOOPS} *x = {last}; }}\n"


def launches(name, count):
    calls = "".join(f"{name}<{n}><<<1, 1>>>(0, 0);" for n in range(count))
    return f"void launch_{name}() {{ {calls} }}\n"


class Edits(Case):
    def runs(self, *arguments, **options):
        """Builds, and gives how often the census, the compiler and ptxas ran."""
        self.output = self.build("a.cu", "--trace=trace.json", "--explain", *arguments, **options)
        self.assertNotRegex(self.output, "one slice|compiled whole")
        return tuple(len(self.spans(kind)) for kind in ("census", "compile", "ptxas"))

    def test_templates_do_not_share_a_group(self):
        for last, runs in (("N", (1, 3)), ("-N", (0, 1))):
            text = template("a") + template("b", last) + template("c")
            self.write("a.cu", text + "".join(launches(name, 2) for name in "abc"))
            self.assertEqual(self.runs()[:2], runs)
        self.assertIn("(b<0>, b<1>): compiled", self.output)

    def test_the_kernels_of_one_macro_do(self):
        body = "for (int i = 0; i < n; ++i) x[i] *= x[n] + x[i + 1] * x[i + 2];" * 6
        macros = "".join(
            f"#define {name}(k) __global__ void k(float* x, int n, int {name}_only) {{ {body} }}\n"
            for name in "AB"
        )
        self.write("a.cu", macros + "".join(f"A(a{i})\nB(b{i})\n" for i in range(4)))
        self.runs()
        self.assertIn("(a0, a1, a2, a3)", self.output)

    def test_a_variable_that_every_slice_holds_takes_no_group(self):
        head = "__device__ int n; struct S {}; __device__ int operator-(S) { return n; }\n"
        self.write("a.cu", head + template("a") + launches("a", 1))
        self.assertEqual(self.runs(), (1, 1, 1))

    def test_a_template_before_a_late_specialization_is_not_compiled_by_the_census(self):
        head = "template <class> struct Traits { enum { v = 1 }; };\n"
        late = "template <class T> struct Traits<T*> { enum { v = 2 }; };\nTraits<int> host;\n"
        calls = "void go() { Traits<long> t; a<0><<<t.v, 1>>>(0, 0); a<1><<<1, 1>>>(0, 0); }"
        self.write("a.cu", head + template("a", "Traits<char[N + 1]>::v") + late + calls)
        for standard in ("14", "20"):
            self.runs("--", f"-std=c++{standard}")
            self.assertIn("(a<0>, a<1>): compiled", self.output)
            self.assertNotIn("warning", self.output)
            self.build("a.cu", "--whole", "--", f"-std=c++{standard}", out="whole")
            self.assert_same_tree("out", "whole")

    def test_an_edit_to_a_device_function_repeats_no_census_and_no_question(self):
        for value, census in ((1, 1), (2, 0)):
            head = f"struct S {{ int v; __device__ int get() {{ return v + {value}; }} }};\n"
            body = "template <class T> __global__ void k(T* s) { s->v = s->get(); }\n"
            self.write("a.cu", head + body + "void go(S* s) { k<<<1, 1>>>(s); }")
            self.assertEqual((*self.runs(), len(self.spans("layouts"))), (census, 1, 1, census))

    def test_cub_in_host_code_is_read_once(self):
        sort = "void sort(int* p, size_t n) { cub::DeviceRadixSort::SortKeys(p, n, p, p, 9); }\n"
        for last, census in (("1", 1), ("2", 0)):
            head = "#include <iostream>\n#include <cub/device/device_radix_sort.cuh>\n"
            self.write("a.cu", head + template("a", last) + sort + launches("a", 1))
            self.assertEqual(self.runs(), (census, 1, 1))
        self.assertRegex(self.output, r"\(a<0>\): compiled .* \d\d? library declarations")

    def test_only_compiles_one_instance_without_its_siblings(self):
        self.write("a.cu", "__device__ int idle;\n" + template("a") + launches("a", 4))
        self.assertEqual(self.runs("--only=a_2"), (1, 1, 1))
        self.assertIn("(a<2>): compiled", self.output)
        self.build("a.cu", out="all")
        self.assertEqual(
            tree(self.dir / "out")["p/a__a_2.bin"], tree(self.dir / "all")["p/a__a_2.bin"]
        )

    def test_only_keeps_a_kernel_with_those_that_share_its_variable(self):
        text = "__device__ float v;\n" + template("a", "++v") + template("b", "v") + template("c")
        self.write("a.cu", text + "".join(launches(name, 2) for name in "abc"))
        self.build("a.cu", out="all")
        for name in ("a_1", "b_0"):
            self.runs(f"--only={name}")
            self.assertEqual(
                self.kernels()[f"a::{name}"]["unit"], self.kernels("all")["a::a_0"]["unit"]
            )
        self.assertNotIn("c<0>", self.output)

    def test_line_information_follows_moved_code_with_no_compiler(self):
        def source(gap):
            first = f'extern "C" __global__ void a(float* x, int n) {{\n{LOOPS}{gap} *x = square(*x);\n}}\n'
            second = f'extern "C" __global__ void b(float* x, int n) {{\n{LOOPS} *x = apart<1>(*x);\n}}\n'
            return f'#include "a.h"\n{gap}{first}{gap * 300}{second}'

        for arch, tables in (
            ("90", [".debug_line"]),
            ("100", [".debug_line", ".nv.merc.debug_line"]),
        ):
            for gap in ("", "// a comment\n"):
                self.write("a.h", gap + HELPER)
                self.write("a.cu", source(gap))
                runs = self.runs("--", "-lineinfo", arch=f"sm_{arch}")
                self.assertEqual(runs, (0, 0, 0) if gap else (0, 2, 2))
                for name in "ab":
                    self.run_command(
                        NVCC, "-cubin", f"-arch=sm_{arch}", "-lineinfo", "-e", name, "a.cu"
                    )
                    theirs = (self.dir / "a.cubin").read_bytes()
                    ours = (self.dir / f"out/p/a__{name}.bin").read_bytes()
                    for table in tables:
                        self.assertEqual(line_table(ours, table), line_table(theirs, table))
                    self.assertIn(4 if gap else 3, [row[1] for row in line_table(ours)])
                    ours, theirs = (dict(zip(*sections_of(one)[::2])) for one in (ours, theirs))
                    self.assertEqual(ours[f".text.{name}"], theirs[f".text.{name}"])
            self.build("a.cu", "--no-cache", "--", "-lineinfo", arch=f"sm_{arch}", out="clean")
            self.assert_same_tree("out", "clean")

    def test_only_a_kernel_that_asks_for_its_line_is_compiled_when_it_moves(self):
        head = """struct Place {
          int line;
          static constexpr __device__ Place here(int line = __builtin_LINE()) { return {line}; }
        };
        struct Mark { int line; __device__ Mark(int, int line = __builtin_LINE()) : line(line) {} };
        __device__ int log(Place place = Place::here()) { return place.line; }
        __device__ int marked(Mark mark) { return mark.line; }
        """
        for value, compiled in (("sizeof(Place)", 0), ("log()", 1), ("marked(0)", 1)):
            for gap in ("", "\n"):
                self.write("a.cu", head + gap + kernel(value=value))
                runs = self.runs()
                self.build("a.cu", "--whole", out="whole")
                self.assert_same_tree("out", "whole")
            self.assertEqual(runs[1], compiled, value)

    def test_a_line_number_too_large_to_write_in_is_still_right(self):
        self.write("a.cu", "#line 5000000\n" + kernel())
        self.assertEqual(self.runs("--", "-lineinfo")[2], 2)
        self.assertIn(
            5000000, [row[1] for row in line_table((self.dir / "out/p/a__k.bin").read_bytes())]
        )

    def test_a_step_that_is_killed_runs_again_and_at_last_alone(self):
        self.write("a.cu", kernel())
        for deaths, status in ((2, 0), (3, 1)):
            lives = self.write("lives", "")
            die = f'echo >> "{lives}"; [ $(wc -l < "{lives}") -gt {deaths} ] || kill -9 $$'
            self.wrap_toolkit(ptxas=f'case "$*" in *-arch*) {die};; esac')
            output = self.build("a.cu", status=status)
            self.assertEqual(lives.read_text(), "\n" * 3)
        self.assertIn("ptxas was killed, most likely for lack of memory", output)

    def test_the_source_that_took_longest_starts_first(self):
        self.wrap_toolkit(
            ptxas='case "$*" in *-arch*) if grep -q slow unit0.ptx; then sleep 2; fi;; esac'
        )
        for value, first in (("1", "a.cu"), ("2", "b.cu")):
            self.write("a.cu", "// longer\n" * 50 + kernel("quick", value))
            self.write("b.cu", kernel("slow", value))
            self.assertIn(f"[1/2] {first}", self.build("a.cu", "b.cu", "-j1"))


if __name__ == "__main__":
    unittest.main()
