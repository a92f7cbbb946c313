"""Moving a project over one launch at a time, and never being left with a stale kernel."""

import os
import select
import shutil
import signal
import time
import unittest

from harness import CXX, FAKE_GPU, KBUILD, NVCC, PROJECT, Case, kernel
from projects import ProjectCase

HALF_PORTED = """#include <cstdio>
#include <demo/kernels.hpp>
template <class T> __global__ void fill(T* out, T value) { *out = value; }
__global__ void __launch_bounds__(64) scale(int n, const float* in, float* out) { *out = n * *in; }
namespace ours = demo::main;

void step(float* memory, cudaStream_t stream, bool old_way) {
  if (old_way) fill<<<1, 1, 0, stream>>>(memory, 1.0F);
  demo::main::scale({.grid = dim3(1, 2), .block = 32}, stream, 1, memory, memory);
  ours::fill_f32({3, 1}, stream, memory, 2.0F);
}
int main() {
  const kbuild::Stream stream{kbuild::Device{0}};
  kbuild::Buffer<float> memory(1, stream);
  step(memory.native_handle(), stream.native_handle(), false);
}
"""
EMBEDDING = """cmake_minimum_required(VERSION 3.25)
project(app CXX)
find_package(kbuild REQUIRED)
add_device_kernels(demo SOURCES a.cu ARCHITECTURES 80-virtual EMBED OPTIONS -optf ${CMAKE_SOURCE_DIR}/flags)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE demo)
"""


class Launches(ProjectCase):
    def test_a_source_includes_the_header_that_is_made_from_it(self):
        self.write("app/main.cu", HALF_PORTED)
        self.write(
            "app/CMakeLists.txt",
            """cmake_minimum_required(VERSION 3.25)
project(app CXX CUDA)
find_package(kbuild REQUIRED)
add_device_kernels(demo SOURCES main.cu)
add_device_kernels(whole SOURCES main.cu PACKAGE demo OUTPUT_DIRECTORY whole WHOLE)
add_executable(app main.cu)
target_link_libraries(app PRIVATE demo)
target_compile_options(app PRIVATE -std=c++20)
""",
        )
        self.env["LIBRARY_PATH"] = str(NVCC.parents[1] / "lib")
        self.configure("app", f"-DCMAKE_CUDA_COMPILER={NVCC}", "-DCMAKE_CUDA_ARCHITECTURES=80")
        self.make()
        self.assertIn("no work to do", self.make())
        log = self.run_command("build/app", env={**FAKE_GPU, "KBUILD_LOG": "1"})
        self.assertIn("launch demo::main::scale grid(1 x 2) block(32)", log)
        self.assertIn("launch demo::main::fill_f32 grid(3) block(1)", log)

    def test_an_older_standard_gets_one_error(self):
        source = self.write("a.cpp", "#include <kbuild/kbuild.hpp>\nkbuild::Kernel kernel;\n")
        include = f"-I{PROJECT}/loader/include"
        output = self.run_command(CXX, "-std=c++17", "-fsyntax-only", include, source, status=1)
        self.assertEqual(output.count("error:"), 1)
        self.assertIn("need C++20", output)


class UnderMake(ProjectCase):
    generator = "Unix Makefiles"

    def test_no_way_of_running_make_leaves_an_old_kernel_embedded(self):
        self.write("app/CMakeLists.txt", EMBEDDING)
        self.write("app/main.cpp", "#include <demo/kernels.hpp>\nint main() {}\n")
        self.write("app/a.cu", kernel(value="1000 + MORE"))
        self.write("app/flags", "-DMORE=234")
        self.configure("app")

        def assert_embeds(value):
            self.make()
            self.assertIn(b"%d;" % value, (self.dir / "build/app").read_bytes())

        assert_embeds(1234)
        self.write("app/a.cu", kernel(value="2000 + MORE"))
        self.assertNotIn("kernel built", self.run_command("make", "-n", cwd="build"))
        assert_embeds(2234)
        self.write("app/flags", "-DMORE=345")
        assert_embeds(2345)
        for name in ("kernels.hpp", "register.cpp", "demo.kpack"):
            path = next(self.dir.rglob(name))
            stamp = next(self.dir.rglob("stamp"))
            self.assertGreaterEqual(stamp.stat().st_mtime_ns, path.stat().st_mtime_ns)
            path.unlink()
            assert_embeds(2345)
            self.assertTrue(path.exists())
        self.assertNotIn("kbuild:", self.make())


class Tool(Case):
    def ptx(self, *arguments, **options):
        self.build(*arguments, arch="compute_90", **options)
        return (self.dir / "out/p/a__k.bin").read_bytes().decode("latin-1")

    def test_plain_make_follows_headers_whatever_the_folders_are_called(self):
        for name in ("a=b", "a:b", "a;b", "a%b"):
            self.write(f"{name}/app/a.cu", '#include "in=side/a.h"\n#include "../b.h"\n' + kernel())
            headers = [self.write(f"{name}/{path}", "") for path in ("app/in=side/a.h", "b.h")]
            self.write(
                f"{name}/app/Makefile",
                f"stamp:\n\t{KBUILD} build a.cu -o out -p p --arch 90 --stamp $@ --depfile d\n-include d\n",
            )
            make = {"cwd": f"{name}/app"}
            self.run_command("make", **make)
            for header in headers:
                self.assertIn("up to date", self.run_command("make", **make))
                header.write_text("// changed\n")
                self.assertIn("0 sources failed", self.run_command("make", **make))

    def test_a_depfile_overwrites_only_a_depfile(self):
        notes = self.write("notes.txt", "to do: all\n")
        arguments = (self.write("a.cu", kernel()), "--stamp=stamp", "--depfile")
        self.assertIn("is in the way", self.build(*arguments, notes, status=1))
        self.assertEqual(notes.read_text(), "to do: all\n")
        for _ in range(2):
            self.build(*arguments, "a.d")

    def test_kernels_that_vanish_are_named(self):
        self.build(self.write("util.cu", kernel("first")))
        output = self.build(self.write("util.cu", kernel("second")))
        self.assertIn("note: removed p::util::first, which util.cu does not have", output)

    def test_a_templates_last_launch_leaves_the_export_that_keeps_it(self):
        text = "namespace ns { template <class T, int N> __global__ void sum(T*) {} }\n"
        self.build(
            self.write("a.cu", text + "void f(float* x) { ns::sum<float, 4><<<1, 1>>>(x); }")
        )
        before = self.files()
        output = self.build(self.write("a.cu", text), status=1)
        self.assertIn("instantiates it any more", output)
        self.build("a.cu", "--export", output.split("add --export '")[1].split("'")[0])
        self.assertEqual(self.files(), before)

    def test_a_build_that_was_killed_while_publishing_loses_no_unit(self):
        def build_shared(value):
            text = f"__device__ int table[200000] = {{{value}}};\n"
            self.build(
                self.write("a.cu", text + kernel("k", "table[0]") + kernel("j", "++table[0]"))
            )

        build_shared(1)
        shutil.copytree(self.dir / "out/p", self.dir / "earlier")
        build_shared(2)
        # As if killed after the artifacts were replaced: the ledger and the old unit are still there.
        for path in (self.dir / "earlier").iterdir():
            if path.suffix != ".bin":
                shutil.copy(path, self.dir / "out/p")
        self.build(self.write("b.cu", kernel()))
        self.assertEqual(sorted(self.kernels()), ["a::j", "a::k", "b::k"])
        self.assertEqual(sum(name.endswith(".unit") for name in self.files()), 1)

    def test_a_signal_gives_makes_tokens_back(self):
        for i in range(4):
            self.write(f"src/s{i}.cu", kernel(value=i))
        self.wrap_toolkit(ptxas='case "$*" in *-arch*) sleep 60;; esac')
        os.mkfifo(self.dir / "tokens")
        pipe = os.open(self.dir / "tokens", os.O_RDWR | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        os.write(pipe, b"ab")
        env = {"MAKEFLAGS": f" -j3 --jobserver-auth=fifo:{self.dir}/tokens"}
        process = self.start(KBUILD, "build", "src", "-o=out", "-p=p", "--arch=90", "-j4", env=env)
        while select.select([pipe], [], [], 0)[0] and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
        process.communicate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assertEqual(sorted(os.read(pipe, 10)), sorted(b"ab"))

    def test_paths_in_flags_for_other_programs_are_relative_to_the_user(self):
        self.write("a.cu", "#include <value.h>\n" + kernel(value="VALUE + MORE + LAST"))
        self.write("inc/value.h", "#define VALUE 1000\n")
        self.write("host.txt", "-DMORE=200")
        self.write("one.txt", b"\xef\xbb\xbf-Xcompiler -Iinc\r\n")
        self.write("two.txt", "-DLAST=34 -Xptxas -optf,ptxas.txt")
        self.write("ptxas.txt", "-O1")
        flags = (
            "--stamp=s",
            "--depfile=d",
            "--",
            "-optf",
            "one.txt,two.txt",
            "-Xcompiler=@host.txt",
        )
        self.assertIn("1234;", self.ptx("a.cu", *flags))
        self.write("host.txt", "-DMORE=300")
        self.write("inc/value.h", "#define VALUE 2000\n")
        text = self.ptx("a.cu", *flags, env={"OCG_FLAGS": "-maxrregcount=40"})
        self.assertIn("2334;", text)
        self.assertIn("-O1 -maxrregcount=40", text)
        for name in ("host.txt", "one.txt", "two.txt", "ptxas.txt", "inc/value.h"):
            self.assertIn(str(self.dir / name), (self.dir / "d").read_text())

    def test_keep_leaves_the_ptx_also_when_all_is_cached(self):
        self.build(self.write("a.cu", kernel(value=1234)), arch="Hopper;Ada")
        self.build("a.cu", "--", "--keep", "--keep-dir", "kept", arch="Hopper;Ada")
        self.assertEqual(self.files("kept"), ["a.compute_89.ptx", "a.compute_90.ptx"])
        self.assertIn("1234;", (self.dir / "kept/a.compute_90.ptx").read_text())

    def test_stray_space_in_an_arguments_file_is_harmless_or_named(self):
        self.write("a.cu", kernel())
        self.write("args", " a.cu\n \n\n-o\nout \n-p\ndemo \t\r\n--arch=90\n")
        self.kbuild("build", "@args")
        self.assertEqual(self.files("out/demo"), ["a__k.bin"])
        self.write("args", "a.cu\n-p demo\n")
        self.assertIn("on two lines", self.kbuild("build", "@args", status=2))

    def test_a_flag_of_nvccs_before_the_dashes_is_told_where_to_go(self):
        for flag in ("--use_fast_math", "-O3", "-std=c++20", "-ptx", "-Xptxas", "-lineinfo"):
            self.assertIn(f"-- {flag}", self.build("a.cu", flag, status=2))

    def test_a_wrong_annotation_gets_one_error(self):
        kernels = "template <class T> __global__ void sum(T*) {}\n__global__ void scale(int n) {}\n"
        include = "#include <kbuild/kernel.cuh>\n"
        for start, annotation, expected in (
            (include, 'KBUILD_KERNEL(scael, "");', "did you mean scale?"),
            (include, 'KBUILD_KERNEL_AS(s, "", summ<float>);', "did you mean sum?"),
            (include, 'KBUILD_KERNEL(sum, "");', "give a template its arguments"),
            ("", 'KBUILD_KERNEL(scale, "");', "add #include <kbuild/kernel.cuh>"),
            (
                include,
                'KBUILD_KERNEL(scale, "(n) block(1) grid(m)");',
                "grid(m)\n" + 20 * " " + "^",
            ),
        ):
            output = self.build(self.write("a.cu", start + kernels + annotation), status=1)
            self.assertIn(expected, output)
            self.assertEqual(output.count("error"), 1, output)
            self.assertNotRegex(output, "record|note")


if __name__ == "__main__":
    unittest.main()
