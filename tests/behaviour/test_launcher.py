"""`kbuild nvcc` gives what nvcc gives."""

import re
import shutil
import unittest

from cubins import line_table
from harness import CMAKE, CXX, KBUILD, NVCC, kernel
from launchers import LAUNCHED, LauncherCase, code_in, cubins_in, heavy

TWO_ARCHS = (
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
)
LAUNCH = "void launch(float* p) { a<<<1, 1>>>(p); b<<<1, 1>>>(p); }\n"


class Objects(LauncherCase):
    def both(self, sources, *flags, level="in slices", **options):
        """The programs from kbuild's objects and from nvcc's."""
        for number, source in enumerate(sources):
            self.compile("-c", source, *flags, "-o", f"ours{number}.o", level=level)
            self.run_command(NVCC, "-c", source, *flags, "-o", f"theirs{number}.o")
        names = [[f"{who}{i}.o" for i in range(len(sources))] for who in ("ours", "theirs")]
        return [self.program(*objects, **options) for objects in names]

    def test_all_that_nvcc_registers_is_registered_with_the_module_that_has_it(self):
        sources = LAUNCHED / "everything.cu", LAUNCHED / "other/everything.cu"
        ours, theirs = self.both(sources, "--extended-lambda", "-O2", *TWO_ARCHS)
        self.assertEqual(ours.registered, theirs.registered)
        self.assertEqual(ours.launches, theirs.launches)
        self.assertEqual(len(ours.launches), 19)

    def test_kernels_have_nvccs_code_in_modules_of_their_own(self):
        state = "__device__ float v;\n" + heavy("c").replace("*p = x", "v = x")
        state += heavy("d").replace("x = *p", "x = v")
        source = self.write("a.cu", heavy("a") + heavy("b", 2) + LAUNCH + state)
        ours, theirs = self.both([source], *TWO_ARCHS, runs_main=False)
        self.assertEqual((ours.registered, len(ours.code)), (theirs.registered, 8))
        self.assertTrue(ours.code == theirs.code)
        self.assertGreater(ours.modules, 2)

    def test_modules_are_compressed_where_nvccs_one_cubin_would_be(self):
        def with_table(name):
            body = heavy(name).replace("x = *p", f"x = {name}_table[int(*p)]")
            return f"__device__ char {name}_table[6000000] = {{1}};\n{body}"

        self.write("a.cu", with_table("a") + with_table("b"))
        for flags in ((), ("-no-compress",)):
            self.assertIn("module 2 of", self.compile("-c", "a.cu", "-arch=sm_90", *flags))
            self.run_command(NVCC, "-c", "a.cu", "-arch=sm_90", *flags, "-o", "theirs.o")
            for name in ("a.o", "theirs.o"):
                self.assertEqual((self.dir / name).stat().st_size > 1_000_000, bool(flags), name)

    def test_the_kernels_of_thrust_and_cub_are_kept(self):
        flags = "--extended-lambda", "-arch=sm_90"
        ours, theirs = self.both([LAUNCHED / "libraries.cu"], *flags, runs_main=False)
        self.assertEqual(sorted(ours.code), sorted(theirs.code))
        self.assertGreater(len(ours.code), 5)

    def test_a_kernel_that_the_census_misses_is_noticed(self):
        text = "#include <cub/device/device_reduce.cuh>\nusing Reduce = cub::DeviceReduce;\n"
        text += "void sum(void* t, size_t n, int* x) { Reduce::Sum(t, n, x, x, 9); }\n"
        self.assertIn("has missed one", self.compile("-c", self.write("a.cu", text), "-arch=sm_90"))
        self.assertIn("DeviceReduce", str(self.program("a.o", runs_main=False).registered))

    def test_unnamed_namespaces_of_equal_files_stay_apart(self):
        text = "namespace { " + kernel() + "int once = (k<<<1, 1>>>(nullptr), 0); }"
        for folder in ("one", "two"):
            self.write(f"{folder}/a.cu", text)
            self.compile("-c", "a.cu", cwd=folder)
        self.assertEqual(len(self.program("one/a.o", "two/a.o", runs_main=False).launches), 2)

    def test_a_shared_library_and_clang_as_the_host_compiler(self):
        self.write("a.cu", heavy("a") + heavy("b") + LAUNCH)
        main = self.write("m.cpp", "void launch(float*); int main() { launch(nullptr); }")
        for host in (CXX, "clang++"):
            self.compile("-c", "a.cu", "-ccbin", host, "-Xcompiler=-fPIC,-ffunction-sections")
            self.run_command(CXX, "-shared", "a.o", "-Wl,--gc-sections", "-o", "liba.so")
            program = self.program(main, self.dir / "liba.so", "-rdynamic")
            self.assertEqual(program.launches, ["_Z1aPf", "_Z1bPf"])

    def test_an_object_with_more_sections_than_its_header_can_count(self):
        many = (
            r'asm(".macro one\n.pushsection .s\\@\n.popsection\n.endm\n.rept 66000\none\n.endr");'
        )
        self.compile("-c", self.write("a.cu", many + heavy("a") + heavy("b")))
        self.assertEqual(len(self.program("a.o", runs_main=False).code), 2)

    def test_a_source_without_kernels(self):
        ours, theirs = self.both([self.write("a.cu", "int main() {}")])
        self.assertEqual(ours, theirs)

    def test_images_have_nvccs_code(self):
        self.write("a.cu", heavy("a") + heavy("b", 2) + LAUNCH)
        for phase, read in (
            ("cubin", code_in),
            ("fatbin", lambda file: [code_in(cubin) for _, cubin in cubins_in(file)]),
            ("ptx", lambda file: re.sub(rb"//.*|\s|BB\d+", b"", file)),
        ):
            self.compile(f"-{phase}", "a.cu", "-arch=sm_90")
            self.run_command(NVCC, f"-{phase}", "a.cu", "-arch=sm_90", "-o", "theirs")
            ours = read((self.dir / f"a.{phase}").read_bytes())
            self.assertTrue(ours and ours == read((self.dir / "theirs").read_bytes()), phase)

    def test_lines_are_todays_though_no_kernel_is_compiled_again(self):
        for above in ("", "\n\n\n"):
            self.write("a.cu", above + "__global__ void k(int* x) {\n  x[0] = x[1];\n}\n")
            explanation = self.compile("-c", "a.cu", "-arch=sm_90", "-lineinfo")
            self.run_command(NVCC, "-cubin", "a.cu", "-arch=sm_90", "-lineinfo")
            self.program("a.o", runs_main=False)
            ((_, cubin),) = cubins_in((self.dir / "1.fatbin").read_bytes())
            theirs = line_table((self.dir / "a.cubin").read_bytes())
            known = 5 if theirs[0][4] else 3  # the newest ptxas records no time and no size
            self.assertEqual([r[:known] for r in line_table(cubin)], [r[:known] for r in theirs])
        self.assertNotRegex(explanation, "ptxas.*: run|: compiled")

    def test_a_file_that_asks_for_its_name_gets_nvccs_answer(self):
        self.write("in/a.cu", "__global__ void k(const char** p) { *p = __builtin_FILE(); }")
        self.compile("-ptx", "in/a.cu")
        self.assertIn(", ".join(map(str, b"in/a.cu")), (self.dir / "a.ptx").read_text())


class Levels(LauncherCase):
    def setUp(self):
        super().setUp()
        self.write("a.cu", "__device__ int f();\n" + kernel("k", "f()") + "int main() {}")
        self.write("b.cu", "__device__ int f() { return 1; }\n" + kernel("j"))

    def test_relocatable_and_debug_code_is_cached_by_whole_steps(self):
        for flags in (["-dc", "-dlto"], ["-c", "-rdc=true"], ["-dc", "-G"]):
            flags.append("-arch=sm_90")
            for level in ("in whole steps", "a hit"):
                for source in ("a.cu", "b.cu"):
                    self.compile(source, *flags, level=level)
            if "-dlto" in flags:  # linking that takes a library which not every toolkit has
                continue
            link = ("-dlink", "a.o", "b.o", *flags[1:], "-o", "linked.o")
            self.compile(*link, level="by nvcc itself")
            self.assertIn(b"_Z1kPi", (self.dir / "linked.o").read_bytes())
        flags = "-dc", "-dlto", "-arch=sm_90"
        self.write("b.cu", (self.dir / "b.cu").read_text() + "// a comment")
        self.assertNotIn(": run", self.compile("b.cu", *flags, level="in whole steps"))

    def test_other_commands_go_to_nvcc_untouched(self):
        self.write("c.cpp", "int c;")
        for arguments in (
            ["--version"],
            [],
            ["-E", "c.cpp"],
            ["-c", "c.cpp"],
            ["-c", "c.cpp", "b.cu"],
            ["-c", "missing.cu", "--no-such-flag"],
            ["-c", "b.cu", "-arch=sm_1"],
            ["-ptx", "b.cu", "-o", "/dev/stdout"],
            ["-c", "b.cu", "-Xcompiler=-fstack-usage"],
        ):
            run = self.launch(*arguments)
            self.assertIn("by nvcc itself", run.explanation, arguments)
            self.assertEqual(run[:2], self.attempt(NVCC, *arguments)[:2])
        self.assertTrue((self.dir / "b.su").exists())

    def test_a_plan_that_is_not_known_goes_to_nvcc(self):
        extra = 'case $1 in --dryrun) echo "#$ true a new program" >&2;; esac'
        self.wrap_toolkit(nvcc=extra)
        command = KBUILD, self.dir / "toolkit/bin/nvcc", "-c", "b.cu"
        self.assertIn(
            "nvcc would run true", self.run_command(*command, env={"KBUILD_EXPLAIN": "1"})
        )
        self.assertTrue((self.dir / "b.o").exists())

    def test_every_way_to_name_the_compiler(self):
        (self.dir / "links").mkdir()
        (self.dir / "links/nvcc").symlink_to(KBUILD)
        self.env["PATH"] = f"{self.dir}/links:{NVCC.parent}:{self.env['PATH']}"
        for command in ([KBUILD, "nvcc"], [KBUILD + "-nvcc"], ["nvcc"], [KBUILD, "links/nvcc"]):
            self.run_command(*command, "-c", "b.cu")
        self.run_command(KBUILD + "-nvcc", "--version")
        self.assertRegex(
            self.kbuild("cache", "stats"),
            r"hits +3\n +in slices +1\n +in whole steps +0\n +by nvcc itself +1\n"
            r" +1 because it has --version\n +time saved +(?!0\.0 )",
        )
        self.kbuild("cache", "clear")
        self.assertNotIn("hits", self.kbuild("cache", "stats"))
        self.assertIn("KBUILD_NVCC", self.kbuild("nvcc", env={"KBUILD_NVCC": "/no"}, status=1))


class Messages(LauncherCase):
    def assert_as_nvcc(self, text, *flags, level=None):
        self.write("a.cu", text)
        theirs = self.attempt(NVCC, "a.cu", *flags)
        for expected in (level, "a hit" if theirs.status == 0 else level):
            ours = self.launch("a.cu", *flags)
            # A slice does not have the code that asks for a kernel's instance.
            varying = r"\S*tmpxft\S*_a\.|Compile time.*|(?<=\]\" )at line.*"
            self.assertEqual(
                (ours.status, re.sub(varying, "", ours.messages)),
                (theirs.status, re.sub(varying, "", theirs.messages)),
            )
            self.assertIn(expected or "", ours.explanation)
        return theirs

    def test_warnings_are_nvccs_with_todays_lines(self):
        text = """static int nobody;
static __device__ int helper() { return 1; }
static __device__ int uncalled() { int q; return 1; }
__global__ void k(int* p) { int unused; unsigned x = -1; *p = x;
  int only_on_device = 2;
#ifdef __CUDA_ARCH__
  *p += helper() + only_on_device;
#endif
}
int host() { int z; }
"""
        for above in ("", "\n\n"):
            run = self.assert_as_nvcc(above + text, "-c", *TWO_ARCHS, level="in slices")
            self.assertIn(f"a.cu({4 + len(above)}): warning #177-D", run.messages)
        self.assertNotIn("177", self.assert_as_nvcc(text, "-c", "-diag-suppress=177").messages)
        self.assertEqual(self.assert_as_nvcc(text, "-c", "-w").messages, "")
        self.assert_as_nvcc(text, "-c", "--threads=4", level="in slices")

    def test_what_nvcc_does_not_mind_being_unused_draws_no_warning(self):
        self.write(
            "h.h", "static int in_header() { return 1; }\nstruct Guard { Guard(int = 0); };\n"
        )
        text = '#include "h.h"\nint f();\nstatic int registered = f();\n'
        text += "void host() {\n  Guard one(1);\n  Guard two;\n  int result = f();\n}\n"
        for flags in ([], ["-Werror=all-warnings"]):
            self.assertEqual(
                self.assert_as_nvcc(text, "-c", *flags, level="in slices")[:2], (0, "")
            )

    def test_a_warning_that_only_the_device_sees(self):
        text = "template <int N> __global__ void k() {\n#ifdef __CUDA_ARCH__\n  unsigned u = N;\n"
        text += "#endif\n}\ntemplate __global__ void k<-1>();\n"
        self.assertIn("#68-D", self.assert_as_nvcc(text, "-c", level="in slices").messages)

    def test_warnings_without_a_column_and_in_code_that_no_kernel_reaches(self):
        for text in (
            "extern __device__ int e;\n" + kernel("k", "e"),
            "int on_host();\n__host__ __device__ int unreached() { return on_host(); }",
        ):
            self.assertIn("warning", self.assert_as_nvcc(text, "-c", level="in slices").messages)

    def test_errors_are_nvccs(self):
        for text in (
            "#error no\n",
            kernel() + "int host() { return missing; }",
            "__device__ void unreached() { missing(); }",
            "int on_host(); __device__ int unreached() { return on_host(); }",
            "\0 int i;\n@",
            "__global__ void k() {\n#ifdef __CUDA_ARCH__\nmissing();\n#endif\n}",
            '__global__ void k() { asm("no.such.instruction;"); }',
            '__global__ void k() {}\nvoid host() { asm("" :: "i"(k) , "?!"(1)); }',
        ):
            self.assertNotEqual(self.assert_as_nvcc(text, "-c").status, 0, text)
            self.assertFalse((self.dir / "a.o").exists())
        self.assertNotEqual(self.assert_as_nvcc("int f() { return missing; }", "-cubin").status, 0)

    def test_warnings_as_errors(self):
        for text in ("void host() { int z; }", "__global__ void k() { int z; }", "static int z;"):
            for phase in ("-c", "-cubin"):
                run = self.assert_as_nvcc(text, phase, "-Werror=all-warnings")
                self.assertNotEqual(run.status, 0)
        run = self.assert_as_nvcc(kernel(), "-c", "-Werror=all-warnings", level="in slices")
        self.assertEqual(run.status, 0)

    def test_ptxas_reports_every_kernel(self):
        self.assertIn("registers", self.assert_as_nvcc(kernel(), "-c", "-Xptxas=-v").messages)
        self.write("a.cu", heavy("a") + "__device__ int v, w;\n" + heavy("b") + kernel("c", "v"))
        ours, theirs = (
            sorted(line for line in run.messages.splitlines() if "Compile time" not in line)
            for run in (
                self.launch("-c", "a.cu", "-arch=sm_90", "-res-usage"),
                self.attempt(NVCC, "-c", "a.cu", "-arch=sm_90", "-res-usage"),
            )
        )
        self.assertEqual(ours, theirs)

    def test_depfiles_are_nvccs(self):
        def rules():
            """nvcc's order of headers changes from run to run."""
            first, *rest = (self.dir / "a.d").read_text().replace(" \\\n", "\n").split("\n")
            return first, sorted(rest)

        self.write("a b/h.h", '#include <s.h>\n#line 5 "made_up.y"\n')
        self.write("system/s.h", "")
        self.write("host.h", "")
        self.write("a.cu", '#include "h.h"\n#ifndef __CUDA_ARCH__\n#include "./host.h"\n#endif\n')
        self.write("flags.rsp", '-I"a b" -isystem system')
        (self.dir / "out").mkdir()
        for flags in (
            ["-MD", "-MT", "x y"],
            ["-MMD", "-MP", "-odir=out", "-t2"],
            ["-MD", "-o=b.o"],
        ):
            command = "-c", "a.cu", "--options-file=flags.rsp", "-MF", "a.d", *flags
            self.run_command(NVCC, *command)
            theirs = rules()
            for _ in range(2):
                (self.dir / "a.d").unlink()
                self.assertNotIn("nvcc itself", self.launch(*command).explanation)
                self.assertEqual(rules(), theirs)

    def test_definitions_reach_the_compiler_as_under_nvcc(self):
        self.write("a.cu", "__device__ char text[] = TEXT;\n" + kernel("k", "sizeof text + N"))
        flags = "-cubin", "a.cu", '-DTEXT="a<b; (c)"', "--compress-mode=size"
        env = {"NVCC_APPEND_FLAGS": "-DN=2"}
        flags = flags if "compress-mode" in self.run_command(NVCC, "--help") else flags[:-1]
        self.compile(*flags, env=env)
        self.run_command(NVCC, *flags, "-o", "theirs", env=env)
        ours = (self.dir / "a.cubin").read_bytes()
        self.assertEqual(code_in(ours), code_in((self.dir / "theirs").read_bytes()))
        self.assertIn(b"a<b; (c)", ours)


class BuildSystems(LauncherCase):
    def test_a_makefile_that_compiles_and_links_in_one_command(self):
        self.write("a.cu", kernel() + "int other(); int main() { return other() + N; }")
        self.write("other.cpp", "int other() { return 2; }")
        rule = f"a: a.cu other.o\n\t+$(NVCC) -O2 -DN=$(N) $^ -L{NVCC.parents[1]}/lib -lm -o $@\n"
        self.write("Makefile", rule)
        for number, level in ((1, "in slices"), (1, "a hit"), (3, "host compiler: run")):
            command = "make", "-Bj2", f"NVCC={KBUILD} {NVCC}", f"N={number}"
            self.assertIn(level, self.run_command(*command, env={"KBUILD_EXPLAIN": "1"}))
            self.run_command("./a", status=2 + number)
        self.assertEqual([path.name for path in self.dir.glob("*.o")], ["other.o"])
        self.assertIn(
            "undefined reference", self.launch("a.cu", "-DN=1", f"-L{NVCC.parents[1]}/lib").messages
        )

    def test_sccache_learns_which_compiler_it_is(self):
        probe = "-E", self.write("probe.c", "#ifdef __NVCC__\nthe_answer\n#endif\n")
        self.assertIn("the_answer", self.kbuild(*probe, env={"KBUILD_NVCC": str(NVCC)}))

    def test_beside_ccache(self):
        self.write("a.cu", kernel())
        self.env["CCACHE_DIR"] = str(self.dir / "ccache")
        (self.dir / "links").mkdir()
        (self.dir / "links/g++").symlink_to(shutil.which("ccache"))
        flags = "-forward-unknown-to-host-compiler", "-x", "cu", "-c", "a.cu", "-o", "a.o"
        for command in (["ccache", KBUILD, NVCC], [KBUILD, NVCC, "-ccbin", self.dir / "links/g++"]):
            run = self.attempt(*command, *flags, env={"KBUILD_EXPLAIN": "1"})
            self.assertIn("in slices", run.explanation, run)
            self.assertEqual(
                self.program("a.o", runs_main=False).registered, [("kernel", "_Z1kPi")]
            )

    def test_cmake_with_both_generators(self):
        def build():
            return self.run_command(CMAKE, "--build", "b", env={"KBUILD_EXPLAIN": "1"})

        self.write("p/a.cu", '#include "value.h"\n' + kernel("k", "VALUE") + "int main() {}")
        lists = "cmake_minimum_required(VERSION 3.25)\nproject(p CUDA)\nadd_library(a OBJECT a.cu)"
        self.write("p/CMakeLists.txt", lists)
        libraries = f"-DCMAKE_CUDA_FLAGS=-L{NVCC.parents[1]}/lib"
        for generator in ("Ninja", "Unix Makefiles"):
            shutil.rmtree(self.dir / "b", ignore_errors=True)
            self.write("p/value.h", f"#define VALUE {len(generator)}\n")
            self.run_command(
                *(CMAKE, "-S", "p", "-B", "b", "-G", generator, f"-DCMAKE_CUDA_COMPILER={NVCC}"),
                *(f"-DCMAKE_CUDA_COMPILER_LAUNCHER={KBUILD}", libraries),
            )
            self.assertIn("in slices", build())
            self.assertNotIn("kbuild: ", build())
            self.write("p/value.h", f"#define VALUE -{len(generator)}\n")
            self.assertIn("host compiler: cached", build())


if __name__ == "__main__":
    unittest.main()
