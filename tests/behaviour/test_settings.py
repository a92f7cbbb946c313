"""A CMake project's settings reach its kernels."""

import re
import shutil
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
LIBRARY = """add_custom_target(generator COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/made.in made/made.h)
add_library(imported INTERFACE IMPORTED)
target_include_directories(imported INTERFACE imported /usr/include)
add_library(inner INTERFACE)
add_dependencies(inner generator)
target_include_directories(inner INTERFACE ${CMAKE_BINARY_DIR}/made)
target_include_directories(inner SYSTEM INTERFACE system)
target_compile_definitions(inner INTERFACE DEFINITION)
target_compile_options(inner INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-DOPTION -Werror=all-warnings>)
set_property(TARGET inner PROPERTY INTERFACE_COMPILE_FEATURES cuda_std_20)
add_library(library INTERFACE)
target_link_libraries(library INTERFACE inner imported)
"""
NEEDS_LIBRARY = """#include <cstdlib>
#include <declared.h>
#include <imported.h>
#include <made.h>
#if !defined(DEFINITION) || !defined(OPTION)
#error
#endif
""" + kernel(value="__cplusplus")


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

    def test_architectures_in_flags_add_to_the_projects(self):
        for name in "ab":
            self.write(f"app/{name}.cu", kernel())
        self.project(
            """set(CMAKE_CUDA_FLAGS "-gencode arch=compute_90a,code=sm_90a")
add_device_kernels(flags SOURCES a.cu)
set(CMAKE_CUDA_ARCHITECTURES 80-real)
add_device_kernels(both SOURCES a.cu b.cu)
set_property(SOURCE b.cu PROPERTY COMPILE_OPTIONS -gencode=arch=compute_86,code=sm_86)
add_device_kernels(own SOURCES a.cu ARCHITECTURES 75-virtual)
"""
        )
        self.make()
        for name, expected in (
            ("flags/a", ["sm_90a"]),
            ("both/a", ["sm_90a", "sm_80"]),
            ("both/b", ["sm_90a", "sm_86", "sm_80"]),
            ("own/a", ["compute_75"]),
        ):
            (item,) = self.kernels(f"build/artifacts/{name}__k.bin").values()
            self.assertEqual([image["arch"] for image in item["images"]], expected)

    def test_a_librarys_requirements_arrive_by_every_route(self):
        self.write("app/a.cu", NEEDS_LIBRARY)
        self.write("app/made.in", "#define MADE 1\n")
        self.write("app/system/declared.h", "static void declared() { int unused; }\n")
        self.write("app/imported/imported.h", "static void imported() { int unused; }\n")
        rule = "add_device_kernels(kernels SOURCES a.cu ARCHITECTURES 80-virtual WHOLE {})\n"
        for route in (
            rule.format("LINK_LIBRARIES library"),
            rule.format("LINK_LIBRARIES library NO_INHERIT"),
            rule.format("") + "target_link_libraries(kernels PRIVATE library)\n",
        ):
            shutil.rmtree(self.dir / "build", ignore_errors=True)
            self.project(route + LIBRARY)
            self.make("--target", "kernels_build")
            self.assertIn("202002;", self.ptx("a__k"))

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

    def test_pip_packages_of_different_releases(self):
        self.wrap_toolkit(
            ptxas=f'touch "{self.dir}/pips ran"; [ "$1" = --help -o "$1" = --version ] || exit 1'
        )
        root = self.dir / "site/nvidia/cu13"
        root.parent.mkdir(parents=True)
        (self.dir / "toolkit").rename(root)
        self.write("site/nvidia_cuda_nvcc-13.0.88.dist-info/METADATA", "")
        nvvm = self.write("site/nvidia_nvvm-13.0.88.dist-info/METADATA", "").parent
        self.write("a.cu", kernel())
        self.env.update(CUDA_HOME="", CUDA_PATH="", KBUILD_PIP_TOOLKITS=str(root))
        self.env["PATH"] = f"{NVCC.parent}:{self.env['PATH']}"
        self.assertNotIn("versions differ", self.build("a.cu", status=1))
        (self.dir / "pips ran").unlink()
        nvvm.rename(nvvm.with_name("nvidia_nvvm-13.1.80.dist-info"))
        self.build("a.cu")
        self.assertFalse((self.dir / "pips ran").exists())
        self.assertIn(
            "versions differ (nvidia-cuda-nvcc 13.0.88, nvidia-nvvm 13.1.80)",
            self.build("a.cu", "--cuda-path", root, status=1),
        )

    def test_a_cuda_home_without_a_toolkit_is_reported(self):
        env = {"CUDA_HOME": str(self.dir), "CUDA_PATH": str(NVCC.parents[1])}
        output = self.build(self.write("a.cu", kernel()), env=env)
        self.assertIn(f"CUDA_HOME is {self.dir}, which holds no CUDA toolkit", output)


if __name__ == "__main__":
    unittest.main()
