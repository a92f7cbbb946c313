"""A CMake project's settings reach its kernels."""

import re
import unittest

from harness import CXX, NVCC, kernel
from projects import ProjectCase

# Each macro leaves its value in the PTX, and each option its mark.
SOURCE = """#include <cassert>
#include <directory.h>
#include <target.h>
#if defined(ONLY_CXX) || defined(FOR_DEBUG)
#error
#endif
extern "C" __global__ void k(int* out, float* x) {
  const int values[] = {__cplusplus, FLAGS, FOR_RELEASE, DIRECTORY, DIRECTORY_H, DIRECTORY_OPTION,
                        TARGET, TARGET_H, SHELL, LIBRARY, ONLY_CUDA, OWN, char(200)};
  for (int i = 0; i < 13; ++i) out[i] = values[i];
  assert(*x > 0);
  x[1] = sinf(x[2]) / x[3] + x[4] * x[5];
}
"""
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES ${LANGUAGES})
find_package(kbuild REQUIRED)
set(CMAKE_CUDA_STANDARD 14)
set(CMAKE_CUDA_ARCHITECTURES 80-virtual)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-DDIRECTORY_OPTION=104>" -Wall)
include_directories(directory)
if(REFERENCE)
  add_library(kernels OBJECT a.cu b.cu)
  set_property(TARGET kernels PROPERTY CUDA_PTX_COMPILATION ON)
else()
  add_device_kernels(kernels SOURCES a.cu b.cu ${MORE})
endif()
add_compile_definitions($<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:DIRECTORY=103>)
string(APPEND CMAKE_CUDA_FLAGS " --use_fast_math -DFLAGS=101 -Xcompiler -funsigned-char")
target_compile_definitions(kernels PRIVATE TARGET=105 $<$<CONFIG:Debug>:FOR_DEBUG>
                           $<$<CONFIG:Release>:FOR_RELEASE=102>)
target_compile_options(kernels PRIVATE "SHELL:-D SHELL=106")
target_include_directories(kernels PRIVATE target)
add_library(library INTERFACE)
target_compile_definitions(library INTERFACE LIBRARY=107 $<$<COMPILE_LANGUAGE:CXX>:ONLY_CXX>
                           $<$<COMPILE_LANGUAGE:C,CUDA>:ONLY_CUDA=108>)
target_link_libraries(kernels PRIVATE library)
set_source_files_properties(a.cu PROPERTIES COMPILE_DEFINITIONS OWN=109 COMPILE_OPTIONS --fmad=false)
set_source_files_properties(b.cu PROPERTIES COMPILE_FLAGS "-D OWN=110 --ftz=false")
add_library(host host.cpp)
target_link_libraries(host PRIVATE library)
"""
TWO_STANDARDS = """cmake_minimum_required(VERSION 3.25)
cmake_policy(SET CMP0128 ${POLICY})
project(app CXX CUDA)
find_package(kbuild REQUIRED)
set(CMAKE_CUDA_ARCHITECTURES 80-virtual)
set(CMAKE_CUDA_FLAGS -std=c++20)
add_library(reference OBJECT a.cu)
set_property(TARGET reference PROPERTY CUDA_PTX_COMPILATION ON)
add_device_kernels(kernels SOURCES a.cu)
"""


def body(ptx):
    return re.sub(r"\s+", " ", ptx[ptx.index(".entry") : ptx.index("ret;")])


class Settings(ProjectCase):
    def project(self, rules, *options, **more):
        self.write(
            "app/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nfind_package(kbuild REQUIRED)\n"
            + rules,
        )
        self.configure("app", *options, **more)

    def ptx(self, name):
        return (self.dir / f"build/artifacts/kernels/{name}.bin").read_bytes().decode("latin-1")

    def test_the_rule_gives_the_ptx_that_cmakes_cuda_language_gives(self):
        self.write("app/CMakeLists.txt", PROJECT)
        self.write("app/a.cu", SOURCE)
        self.write("app/b.cu", SOURCE)
        self.write("app/directory/directory.h", "#define DIRECTORY_H 111\n")
        self.write("app/target/target.h", "#define TARGET_H 112\n")
        self.write("app/host.cpp", "#if !defined(ONLY_CXX) || defined(ONLY_CUDA)\n#error\n#endif\n")
        common = ("--fresh", "-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_CUDA_COMPILER={NVCC}")
        # A toolkit from PyPI keeps its libraries where CMake's test of the compiler does not look.
        self.env["LIBRARY_PATH"] = str(NVCC.parents[1] / "lib")
        self.configure("app", *common, "-DLANGUAGES=CXX;CUDA", "-DREFERENCE=ON")
        self.make()
        expected = [body(next(self.dir.rglob(f"{name}.ptx")).read_text()) for name in "ab"]
        self.assertNotEqual(*expected)
        for languages in ("CXX;CUDA", "CXX"):
            self.configure("app", *common, f"-DLANGUAGES={languages}")
            self.make()
            self.assertEqual([body(self.ptx(f"{name}__k")) for name in "ab"], expected)

        self.configure("app", "-DMORE=NO_INHERIT")
        self.assertIn("directory.h: No such file", self.make(status=None))

    def test_a_standard_that_is_set_twice_ends_as_cmakes_does(self):
        self.write("app/a.cu", kernel(value="__cplusplus"))
        self.write("app/CMakeLists.txt", TWO_STANDARDS)
        self.env["LIBRARY_PATH"] = str(NVCC.parents[1] / "lib")
        for policy, standard, required, expected in (
            ("NEW", 17, "OFF", "202002;"),
            ("OLD", 17, "OFF", "201703;"),
            ("NEW", 17, "ON", "201703;"),
            ("NEW", 14, "OFF", "201402;"),
        ):
            self.configure(
                "app",
                f"-DCMAKE_CUDA_COMPILER={NVCC}",
                f"-DPOLICY={policy}",
                f"-DCMAKE_CUDA_STANDARD={standard}",
                f"-DCMAKE_CUDA_STANDARD_REQUIRED={required}",
            )
            self.make()
            self.assertIn(expected, next(self.dir.rglob("a.ptx")).read_text())
            self.assertIn(expected, self.ptx("a__k"))

    def test_flags_for_the_host_the_output_or_the_architectures_break_nothing(self):
        self.write("app/a.cu", "__global__ void k() { int unused; }\n")
        self.project(
            """add_compile_options(-Wall -Werror -pedantic-errors -fPIC -Os -march=native)
set(CMAKE_CUDA_FLAGS "-gencode arch=compute_80,code=sm_80 -arch=native -dlto -t0 -Xcompiler=-Wall,-O2")
add_device_kernels(kernels SOURCES a.cu ARCHITECTURES 90)
add_device_kernels(quick SOURCES a.cu ARCHITECTURES 90 BACKEND nvrtc)
"""
        )
        self.make()
        self.assertEqual(self.files("build/artifacts/quick"), ["a__k.bin"])

    def test_one_source_has_its_own_architectures(self):
        self.write("app/a.cu", kernel())
        self.write("app/hopper.cu", '__global__ void k() { asm("wgmma.fence.sync.aligned;"); }\n')
        rule = "add_device_kernels(kernels SOURCES a.cu $<1:hopper.cu>)\n"
        self.project(rule, env={"CUDAARCHS": "80-real;90-real"})
        self.assertIn("give it CUDA_ARCHITECTURES 90a", self.make(status=None))
        self.project(rule + "set_property(SOURCE hopper.cu PROPERTY CUDA_ARCHITECTURES 90a-real)\n")
        self.make()
        archs = {
            name: [image["arch"] for image in item["images"]]
            for name, item in self.kernels("build/artifacts").items()
        }
        self.assertEqual(archs, {"a::k": ["sm_90", "sm_80"], "hopper::k": ["sm_90a"]})

    def test_the_toolkit_and_the_host_compiler_are_cmakes(self):
        self.write("app/a.cu", kernel())
        self.wrap_toolkit(ptxas=f'touch "{self.dir}/toolkit ran"')
        self.env["CUDA_HOME"] = str(NVCC.parents[1])
        host = self.script("host/g++", f'touch "{self.dir}/host ran"\nexec {CXX} "$@"')
        for option in ("CUDAToolkit_ROOT={}", "CMAKE_CUDA_COMPILER={}/bin/nvcc"):
            self.env["KBUILD_CACHE_DIR"] += "_"
            self.project(
                "add_device_kernels(kernels SOURCES a.cu ARCHITECTURES 90)\n",
                "--fresh",
                "-D" + option.format(self.dir / "toolkit"),
                env={"CUDAHOSTCXX": str(host)},
            )
            self.make("--clean-first")
            for mark in ("toolkit ran", "host ran"):
                (self.dir / mark).unlink()

    def test_a_cuda_home_without_a_toolkit_is_reported(self):
        env = {"CUDA_HOME": str(self.dir), "CUDA_PATH": str(NVCC.parents[1])}
        output = self.build(self.write("a.cu", kernel()), env=env)
        self.assertIn(f"CUDA_HOME is {self.dir}, which holds no CUDA toolkit", output)


if __name__ == "__main__":
    unittest.main()
