"""Compiler flags mean the same under both back ends."""

import unittest

from harness import BACKENDS, CXX, NVCC, SOURCES, Case, kernel, tree

HEAVY = """__global__ void k(float* x) {
  float v[96];
  for (int i = 0; i < 96; ++i) v[i] = __ldcv(x + i);
  __syncthreads();
  for (int i = 0; i < 96; ++i) x[i] = v[95 - i] * v[i];
}"""


class Flags(Case):
    def ptx(self, source, *arguments):
        """For each back end, the artifact as text."""
        self.write("a.cu", source)
        for backend in BACKENDS:
            self.build("a.cu", "--backend", backend, *arguments, arch="compute_90")
            yield (self.dir / "out/p/a__k.bin").read_bytes().decode("latin-1")

    def test_definitions_reach_the_compiler_as_text_and_in_order(self):
        self.write("inc dir/value.h", "#define VALUE (sizeof(TEXT) + 1000 * (PAIR))\n")
        source = "#include <value.h>\n#ifdef GONE\n#error\n#endif\n" + kernel(value="VALUE")
        flags = (
            "-I",
            "inc dir",
            '-DTEXT="$(id) `a`; \\"\'#"',
            "-D",
            "PAIR=max(3, 7)",
            "-DGONE",
            "-UGONE",
        )
        for text in self.ptx(source, *flags):
            self.assertIn("7015", text)

    def test_the_standard_is_the_users(self):
        for standard, value in (("c++14", "201402"), ("c++20", "202002")):
            source = (
                f'#include <kbuild/kernel.cuh>\n{kernel(value="__cplusplus")}KBUILD_KERNEL(k, "");'
            )
            for text in self.ptx(source, "--", f"-std={standard}"):
                self.assertIn(value, text)

    def test_fast_math_is_off_unless_asked_for(self):
        source = "__global__ void k(float* x) { x[0] /= x[1]; }"
        for flags, instruction in (
            ((), "div.rn.f32"),
            (("--", "--use_fast_math"), "div.approx.ftz"),
        ):
            for text in self.ptx(source, *flags):
                self.assertIn(instruction, text)

    def test_a_register_limit_holds_and_its_spills_get_a_note(self):
        self.write("a.cu", HEAVY)
        for backend in BACKENDS:
            for flags in (["-maxrregcount=32"], ["-Xptxas", "--maxrregcount=32"]):
                self.assertIn(
                    "note: k spills", self.build("a.cu", "--backend", backend, "--", *flags)
                )
                self.assertEqual(self.kernels()["a::k"]["images"][0]["registers"], 32)

    def test_ptxas_is_heard_when_it_gives_up_speed(self):
        self.write("a.cu", '__global__ void k() { asm("setmaxnreg.dec.sync.aligned.u32 24;"); }')
        for backend in (*BACKENDS, *BACKENDS):
            output = self.build("a.cu", "--backend", backend, arch="90a")
            self.assertIn("'setmaxnreg' ignored", output)

    def test_line_and_debug_information_name_the_real_file(self):
        for backend in BACKENDS:
            for flag in ("-lineinfo", "-G"):
                self.build(
                    SOURCES / "annotated.cu", SOURCES / "names.cu", "--backend", backend, "--", flag
                )
                self.assertTrue(bytes(SOURCES) in b"".join(tree(self.dir / "out").values()))
                units = {item["unit"] for item in self.kernels().values()}
                self.assertEqual(len(units), 2 if flag == "-G" else 19)

    def test_debug_information_is_the_same_in_every_build(self):
        self.write("a.cu", kernel())
        for backend in BACKENDS:
            for out in ("first", "second"):
                self.build("a.cu", "--no-cache", "--backend", backend, "--", "-G", out=out)
            self.assert_same_tree("first", "second")

    def test_warnings_are_shown_again_from_the_cache_and_can_be_errors(self):
        self.write("a.cu", "__global__ void k() { int unused; }")
        for backend in BACKENDS:
            for summary in ("1 kernel built", "1 cached"):
                output = self.build("a.cu", "--backend", backend)
                self.assertIn("a.cu:1:27: warning", output)
                self.assertIn(summary, output)
            output = self.build(
                "a.cu", "--backend", backend, "--", "-Werror", "all-warnings", status=1
            )
            self.assertIn("a.cu:1:27: error", output)

    def test_relaxed_constexpr_and_extended_lambdas(self):
        self.write(
            "a.cu", "constexpr int twice(int x) { return 2 * x; }\n" + kernel(value="twice(*out)")
        )
        self.build("a.cu", status=1)
        for backend in BACKENDS:
            self.build(
                "a.cu", "--backend", backend, "--", "--expt-relaxed-constexpr", "--extended-lambda"
            )
        self.write(
            "b.cu",
            "template <class F> __global__ void each(F f, int* x) { *x = f(*x); }\n"
            "void go(int* x, int n) { each<<<1, 1>>>([=] __device__(int v) { return v + n; }, x); }",
        )
        self.build("b.cu", "--", "--extended-lambda", out="lambda")
        (item,) = self.kernels("lambda").values()
        self.assertEqual([param["size"] for param in item["params"]], [4, 8])

    def test_the_host_compiler_can_be_named(self):
        host = self.script("host/g++", f'touch "{self.dir}/used"; exec "{CXX}" "$@"')
        self.build(
            self.write("a.cu", kernel()),
            "--backend",
            "nvcc",
            "--",
            "-ccbin",
            host,
            "-allow-unsupported-compiler",
        )
        self.assertTrue((self.dir / "used").exists())

    def test_a_flag_that_only_nvcc_knows_is_refused_for_nvrtc(self):
        self.write("a.cu", kernel())
        self.build("a.cu", "--", "-Xcompiler", "-fPIC")
        self.assertIn(
            "only nvcc", self.build("a.cu", "--backend", "nvrtc", "--", "-Xcompiler=-O2", status=2)
        )

    def test_another_programs_flag_is_not_taken_for_one_of_nvccs(self):
        self.write("a.cu", kernel(value="VALUE"))
        for flags in (
            ("-Xcompiler", "-DVALUE=1234"),
            ("--compiler-options=-DVALUE=1234", "-Xcompiler", "-Werror", "-Xlinker", "-o"),
        ):
            self.build("a.cu", "--", *flags, arch="compute_90")
            self.assertIn(b"1234", (self.dir / "out/p/a__k.bin").read_bytes())
        self.assertIn("-Xcompiler needs a value", self.build("a.cu", "--", "-Xcompiler", status=2))

    def test_what_nvcc_hands_on_to_ptxas_reaches_it(self):
        self.write("a.cu", HEAVY)
        known = self.run_command(NVCC, "--help")
        self.wrap_toolkit(ptxas=f'echo "$@" > "{self.dir}/given"')
        for flags, expected in (
            (["--dopt", "on", "-G"], "--generate-line-info"),
            (["--Ofast-compile", "max"], "--Ofast-compile=max"),
            (["--sanitize", "memcheck"], "--sanitize=memcheck"),
            (["--device-stack-protector", "true"], "--device-stack-protector=true"),
            (["--extensible-whole-program"], "--extensible-whole-program"),
        ):
            if f"\n{flags[0]} " not in known:
                continue
            self.build("a.cu", "--", *flags)
            self.assertIn(expected, (self.dir / "given").read_text().split())
            log = self.run_command(NVCC, "-cubin", "-arch=sm_90", "-Xptxas=-v", *flags, "a.cu")
            self.assertIn(f"Used {self.kernels()['a::k']['images'][0]['registers']} reg", log)

    def test_relocatable_code_links_across_sources(self):
        self.build(SOURCES / "relocatable", "--", "-rdc=true")
        found = self.kernels()
        self.assertEqual(
            list(found), ["callee::own", "caller::child", "caller::own", "caller::parent"]
        )
        self.assertEqual(len({item["unit"] for item in found.values()}), 1)
        output = self.build(SOURCES / "relocatable/caller.cu", "--", "-rdc=true", status=1)
        self.assertIn("Undefined reference to 'scaled(int)'", output)


if __name__ == "__main__":
    unittest.main()
