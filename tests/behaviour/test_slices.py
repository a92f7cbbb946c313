"""Only what an edit reaches is compiled again, and the result is that of a clean build."""

import random
import shutil
import unittest

from cubins import describe
from harness import NVCC, STRESS, Case, kernel, tree


def heavy(name, value="1"):
    """Long enough for a group of its own, though the optimizer soon sees through it."""
    return f"__global__ void {name}(int* out) {{ {'(void)(0 + 0 + 0);' * 6000} *out = {value}; }}\n"


class Slices(Case):
    def steps(self, *arguments, **options):
        """Builds, and gives how often each compiler ran."""
        self.output = self.build("a.cu", "--trace=trace.json", "--explain", *arguments, **options)
        kinds = ("compile", "compile-whole", "census", "probe", "ptxas")
        return {kind: len(self.spans(kind)) for kind in kinds if self.spans(kind)}

    def test_an_edit_compiles_only_the_groups_that_reach_it(self):
        for value, compiled in (("1", 3), ("2", 1)):
            helper = f"__device__ int helper() {{ return {value}; }}\n"
            self.write("a.cu", helper + heavy("a") + heavy("b", "helper()") + heavy("c"))
            self.assertEqual(self.steps()["compile"], compiled)
        self.assertIn("group 1 of 3 (a): cached", self.output)
        self.assertIn("(b): compiled because helper changed; reaches helper, and", self.output)

    def test_an_edit_that_no_kernel_reaches_runs_no_compiler(self):
        for n in range(2):
            self.write("a.h", f"__device__ int idle() {{ return {n}; }}\nenum {{ used = 1 }};")
            head = '#include "a.h"\n#include <kbuild/kernel.cuh>\n' + "// comment\n" * n
            body = kernel(value="used") + 'KBUILD_KERNEL(k, "(out[1])");\n'
            self.write(
                "a.cu", f"{head}{'  ' * n}{body}int host() {{ k<<<{n}, 1>>>(0); return 0; }}"
            )
            self.assertEqual(self.steps(), {} if n else {"compile": 1, "ptxas": 1})

    def test_cached_messages_show_todays_lines(self):
        text = '#include <kbuild/kernel.cuh>\n__global__ void k() {\n  int idle;\n}\nKBUILD_KERNEL(k, "(n)");'
        for gap in (0, 3):
            self.write("a.cu", "\n" * gap + text)
            self.assertEqual(self.steps(status=1), {} if gap else {"compile": 1})
            self.assertIn(f'a.cu:{3 + gap}:7: warning #177-D: variable "idle"', self.output)
            self.assertIn(f"a.cu:{5 + gap}: error: in the contract of k", self.output)

    def test_a_slice_draws_no_warning_that_its_source_does_not(self):
        self.write(
            "a.cu",
            "static __device__ int f(int) { return 1; }\nstatic __device__ int f(float) { return 2; }\n"
            + heavy("a", "f(1)")
            + heavy("b", "f(1.0f)"),
        )
        self.assertEqual(self.steps("--", "-Werror", "all-warnings")["compile"], 2)
        self.assertNotIn("warning", self.output)

    def test_one_template_is_spread_over_groups(self):
        launches = "".join(f"k<{n}><<<1, 1>>>(0);" for n in range(10))
        self.write("a.cu", f"template <int N> {heavy('k', 'N')} void go() {{ {launches} }}")
        steps = self.steps()
        self.assertEqual((steps["census"], steps["ptxas"]), (1, 1))
        self.assertGreater(steps["compile"], 1)
        self.build("a.cu", "--whole", out="whole")
        self.assert_same_tree("out", "whole")

    def test_an_instance_may_have_any_type_among_its_arguments(self):
        self.write(
            "a.cu",
            "#include <type_traits>\nnamespace { struct S {}; } enum class E { e = -1 };\n"
            "template <class T, bool B, E> __global__ void k(T, std::bool_constant<B>) {}\n"
            "void go() { k<S, true, E::e><<<1, 1>>>(S(), std::true_type()); }",
        )
        self.assertEqual(self.steps("--", "-std=c++17"), {"census": 1, "compile": 1, "ptxas": 1})
        self.assertIn("group 1 of 1", self.output)

    def test_kernels_of_different_groups_still_share_their_variables(self):
        self.write(
            "a.cu",
            "static __device__ int n; __constant__ int idle; __device__ int& local() { static int m; return m; }\n"
            + "".join(
                heavy(*one)
                for one in (("a", "++n"), ("b", "n + local()"), ("c", "++local()"), ("d",))
            ),
        )
        self.assertGreaterEqual(self.steps()["compile"], 4)
        units = {name: item["unit"] for name, item in self.kernels().items()}
        self.assertEqual({units["a::b"], units["a::c"]}, {units["a::a"]})
        self.assertNotEqual(units["a::d"], units["a::a"])

    def test_only_compiles_just_the_groups_of_its_kernels(self):
        self.write("a.cu", heavy("a") + heavy("b") + heavy("c"))
        self.assertEqual(self.steps("--only=b")["compile"], 1)
        self.assertEqual(self.files(), ["a__b.bin"])
        self.build("a.cu", "--no-cache", out="all")
        self.assertEqual(tree(self.dir / "out")["p/a__b.bin"], tree(self.dir / "all")["p/a__b.bin"])

    def test_types_are_asked_for_without_the_kernels_code(self):
        self.write("a.cu", "struct S { double d[3]; }; __global__ void k(S* s) { s->d[0] = 1; }")
        self.assertEqual(self.steps(), {"compile": 1, "ptxas": 1})
        self.assertEqual(len(self.spans("layouts")), 1)
        self.assertEqual(self.kernels()["a::k"]["params"][0]["element_size"], 24)

    def test_groups_that_cannot_be_joined_are_compiled_together(self):
        pointer = "[] { int (*volatile call)() = f; return call(); }()"
        call = '[] { asm volatile("call.uni g;"); return 1; }()'
        for head, first, second, cause in (
            ("__device__ int f() { return 1; }", pointer, pointer, "have pointers to functions"),
            (
                'extern "C" __device__ __noinline__ void g() { __syncthreads(); }',
                "(g(), 1)",
                call,
                "one group names g, which only another defines",
            ),
        ):
            self.write("a.cu", f"{head}\n{heavy('a', first)}{heavy('b', second)}")
            self.steps()
            self.assertRegex(self.output, "one slice, because .*" + cause)

    def test_a_warning_in_a_slice_fails_the_build_where_warnings_are_errors(self):
        self.write("a.cu", "__global__ void k() { int idle; }")
        self.assertIn("error #177", self.build("a.cu", "--", "-Werror", "all-warnings", status=1))

    def test_whole_also_reports_errors_that_no_kernel_reaches(self):
        self.write("a.cu", kernel() + "void host() { missing(); }")
        self.build("a.cu")
        self.assertEqual(self.steps("--whole", status=1), {"compile-whole": 1})
        self.assertIn('a.cu:2:15: error: identifier "missing"', self.output)

    def test_what_cannot_be_sliced_is_compiled_whole(self):
        for text, cause in (
            ("__global__ void k(int* out) <% *out = 1; %>", "there is a digraph near line 1"),
            (
                "struct A {}; __device__ int f(A);"
                "template <int N> struct D { friend __device__ int f(A) { return N; } };"
                "void host() { D<7> d; }" + kernel(value="f(A{})"),
                "no slice defines _Z1f1A",
            ),
        ):
            self.write("a.cu", text)
            self.assertEqual(self.steps()["compile-whole"], 1)
            self.assertIn("compiled whole, because " + cause, self.output)

    def test_an_nvcc_with_unknown_steps_is_run_itself(self):
        self.write("a.cu", "struct S { int v; }; __global__ void k(S* s) { s->v = V; }")
        self.build("a.cu", "-DV=max(1, 2)", out="sliced")
        self.wrap_toolkit(nvcc='case "$*" in *--dryrun*) echo "#$ a-new-step";; esac')
        self.steps("-DV=max(1, 2)")
        self.assertIn("compiled whole by nvcc", self.output)
        self.assert_same_tree("out", "sliced")

    def test_without_a_host_compiler_nvrtc_serves_only_when_asked(self):
        self.write("a.cu", kernel())
        self.env["PATH"] = str(self.dir)
        self.assertRegex(self.build("a.cu", status=1), "(?s)gcc was not found.*--backend nvrtc")
        self.build("a.cu", "--backend=nvrtc")
        self.assertEqual(self.kernels()["a::k"]["backend"], "nvrtc")

    def test_an_edit_to_one_annotated_kernel_or_its_contract_compiles_one_group(self):
        for parameter, size, compiled in (("int", 1, 4), ("int", 2, 1), ("long", 3, 1)):
            text = "".join(heavy(k) + f'KBUILD_KERNEL({k}, "(out[1])");\n' for k in "abcd")
            text = text.replace("b(int", f"b({parameter}").replace(
                'b, "(out[1]', f'b, "(out[{size}]'
            )
            self.write("a.cu", "#include <kbuild/kernel.cuh>\n" + text)
            self.assertEqual(self.steps()["compile"], compiled)

    def test_assembly_may_name_a_variable_of_another_group(self):
        load = '[] { int n; asm volatile("ld.global.u32 %0, [_ZN2ns5countE];" : "=r"(n)); return n; }()'
        self.write(
            "a.cu", "namespace ns { __device__ int count; }\n" + heavy("a") + heavy("b", load)
        )
        self.assertNotIn("compile-whole", self.steps())

    def test_what_ptxas_refuses_of_slices_is_compiled_whole(self):
        self.write("a.cu", kernel())
        self.wrap_toolkit(
            ptxas=f'case "$*" in *-arch*) rm "{self.write("once", "")}" 2>&- && exit 1;; esac'
        )
        self.assertEqual(self.steps()["compile-whole"], 1)
        self.assertIn("compiled whole, because ptxas refuses its slices", self.output)

    def test_a_cut_body_that_device_code_needs_is_noticed(self):
        # Nothing at the definition shows that it is device code.
        self.write(
            "a.cu",
            "void declare() { __device__ int h(); }\nint h() { return 7; }\n" + kernel(value="h()"),
        )
        self.build("a.cu", "--", "-w", arch="compute_90")
        self.assertIn(b", 7;", (self.dir / "out/p/a__k.bin").read_bytes())

    def test_small_kernels_share_ptxas_and_get_the_cubins_that_it_makes_of_each(self):
        bodies = (
            "",
            "x[n / m] /= x[3];",
            "x[0] = sqrt(x[m % n]);",
            "__shared__ double s[64]; s[n] = x[0]; __syncthreads(); x[1] = s[m];",
            "x[0] = __shfl_down_sync(~0u, x[1], n); atomicAdd(x, 1.0);",
            "double v[40]; for (long i = 0; i < n; ++i) v[i] = x[i]; x[0] = v[m];",
            "extern __shared__ double d[]; d[n] = 1; __syncthreads(); x[0] = d[m];",
            "extern __shared__ double d[]; d[m] = 2; __syncthreads(); x[0] = d[n] / x[1];",
            "switch (n) {"
            + "".join(
                f"case {i}: x[m] = x[{i * i}] / {i + 2}; __syncthreads(); break;" for i in range(12)
            )
            + "}",
            'printf("%ld", n);',
        )
        kernels = (
            f"__global__ void k{i}(double* x, long n, long m) {{ {b} }}\n"
            for i, b in enumerate(bodies)
        )
        self.write("a.cu", "#include <cstdio>\n" + "".join(kernels))
        for arch in ("80", "90", "100", "120"):
            self.assertLessEqual(self.steps(arch=f"sm_{arch}")["ptxas"], 5)
            self.build("a.cu", arch=f"compute_{arch}", out="ptx")
            for name in self.files():
                self.write("one.ptx", (self.dir / "ptx/p" / name).read_bytes().partition(b"\0")[0])
                self.run_command(
                    NVCC.parent / "ptxas", f"-arch=sm_{arch}", "-m64", "-v", "one.ptx", "-o", "one"
                )
                with self.subTest(arch=arch, kernel=name):
                    cut = (self.dir / "out/p" / name).read_bytes()
                    ours, theirs = describe(cut), describe((self.dir / "one").read_bytes())
                    if int(arch) >= 100:
                        # It stays that of all the kernels, as it would under nvcc.
                        del ours[".nv.compat"], theirs[".nv.compat"]
                    self.assertEqual(ours, theirs)

    def test_kernels_with_assertions_share_ptxas_too(self):
        kernels = (kernel(f"k{i}", f"(assert(*out > {i}), 1)") for i in range(5))
        self.write("a.cu", "#include <assert.h>\n" + "".join(kernels))
        self.assertEqual(self.steps()["ptxas"], 1)
        parts = describe((self.dir / "out/p/a__k3.bin").read_bytes())
        self.assertEqual([name for name in parts if name.startswith(".text")], [".text._Z2k3Pi"])
        self.assertIn(b"*out > 3", parts[".nv.global.init"][-1])
        self.assertEqual([call[0][0] for call in parts[".nv.callgraph"][-1]], ["_Z2k3Pi"])

    def test_random_edits(self):
        choose = random.Random(11)
        makers = (
            lambda v: f"__device__ int f(int x) {{ return x + {v}; }}",
            lambda v: f"__device__ int f(long x) {{ return x * {v}; }}" * (v > 1),
            lambda v: f"struct S {{ char c[{v}]; }}; __device__ int operator-(S) {{ return {v}; }}",
            lambda v: f"{'static ' * (v > 2)}__device__ int n = {v};",
            lambda v: f"template <int N> __global__ void t(S* s) {{ s->c[0] = f(N + {v}L); }}",
            lambda v: heavy("a", ("f(1L)", "n++", "-S{}")[v - 1]),
            lambda v: heavy(f"b{v}", "n") * (v > 1),
            lambda v: kernel("c", f'printf("{v}")') + "\n" * v,
            lambda v: "void go() {" + "".join(f"t<{i}><<<1, 1>>>(0);" for i in range(v)) + "}",
        )
        values = [1] * len(makers)
        for step in range(100 if STRESS else 8):
            values[choose.randrange(len(makers))] = choose.randint(1, 3)
            lines = [make(value) for make, value in zip(makers, values)]
            self.write("a.h", "#pragma once\n#include <cstdio>\n" + "\n".join(lines[:3]))
            self.write("a.cu", '#include "a.h"\n' + "\n".join(lines[3:]))
            self.build("a.cu", "-j", choose.choice("14"))
            shutil.rmtree(self.dir / "clean", ignore_errors=True)
            self.build("a.cu", "--no-cache", out="clean")
            with self.subTest(step=step):
                self.assert_same_tree("out", "clean")


class Openings(Case):
    """Sources that begin alike share the preprocessing of that beginning."""

    def check(self, common, rest, is_shared=True):
        self.write("src/common.h", common)
        for i in range(3):
            self.write(f"src/s{i}.h", f'#include "common.h"\nenum {{ own = {i} }};\n')
            self.write(f"src/s{i}.cu", f'\ufeff// {i}\r\n#include "s{i}.h"\r\n{rest}')
        self.output = self.build("src", "--trace=trace.json", arch="compute_90")
        self.assertEqual(len(self.spans("preprocess-whole")), 0 if is_shared else 3)
        self.build("src", "--whole", arch="compute_90", out="whole")
        self.assert_same_tree("out", "whole")

    def test_within_a_build_and_across_builds(self):
        self.check("#include <cuda_fp16.h>\n#define V 5\n", kernel(value="V + own"))
        self.assertEqual(len(self.spans("preprocess-opening")), 1)
        self.write("src/new.cu", '#include "common.h"\n' + kernel(value="V"))
        self.build("src", "--trace=trace.json", arch="compute_90")
        self.assertEqual(self.spans("preprocess-opening") + self.spans("preprocess-whole"), [])

    def test_an_opening_goes_on_through_a_conditional(self):
        self.write("src/more.h", "#pragma once\nenum { W = 6 };\n")
        rest = (
            "#define HERE __LINE__\n#ifdef ABSENT\n#include <absent.h>\n/* a\ncomment */\n"
            '#elif HERE == 8\n#include "src/more.h"\n#endif\n#include "src/more.h"\n'
        )
        for value in ("W", "W + __LINE__"):
            self.write("a.cu", "\n\n" + rest + kernel(value=value))
            self.build("a.cu", "--trace=trace.json", out="one")
        self.assertEqual(self.spans("preprocess-opening") + self.spans("preprocess-whole"), [])
        self.build("a.cu", "--whole", out="whole")
        self.assert_same_tree("one", "whole")

    def test_a_header_that_is_read_once_stays_so(self):
        self.write("src/sub/more.h", '#include "../common.h"\nenum { line = __LINE__ };\n')
        self.check(
            "#pragma once\nenum { V = 5 };\n", '#include "sub/more.h"\n' + kernel(value="V + line")
        )

    def test_a_header_with_no_guard_is_read_again(self):
        common = "#ifdef V\n#undef V\n#define V 2\n#else\n#define V 1\n#endif\n"
        self.check(common, 'struct A;\n#include "common.h"\n' + kernel(value="V"))

    def test_the_counter_the_file_and_undefined_macros_carry_over(self):
        common = (
            "#include <assert.h>\nenum { a = __COUNTER__, b = __COUNTER__ };\n#undef __KBUILD__\n"
        )
        rest = (
            "#ifndef __KBUILD__\n__global__ void k(int x) { assert(x == __COUNTER__); }\n#endif\n"
        )
        self.check(common, rest)

    def test_a_pushed_macro_stops_the_sharing(self):
        common = '#define V 1\n#pragma push_macro("V")\n#undef V\n#define V 2\n'
        self.check(common, '#pragma pop_macro("V")\n' + kernel(value="V"), is_shared=False)

    def test_a_raw_string_is_not_taken_for_directives(self):
        common = '#define V 1\nconstexpr char text[] = R"(\n#define V 2\n)";\n'
        self.check(common, kernel(value="V + sizeof text"))

    def test_a_warning_in_a_common_header_is_still_shown(self):
        self.check('#warning "old"\n', kernel(), is_shared=False)
        self.assertIn("src/common.h:1:2: warning", self.output)


class OpeningsWithClang(Openings):
    def setUp(self):
        super().setUp()
        self.env.update(NVCC_CCBIN="clang++", NVCC_APPEND_FLAGS="-allow-unsupported-compiler")


if __name__ == "__main__":
    unittest.main()
