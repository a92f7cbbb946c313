"""add_device_kernels() in other people's projects."""

import time
import unittest

from harness import FAKE_GPU, kernel
from projects import ProjectCase

HEAD = "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nfind_package(kbuild 1.0 REQUIRED)\n"
MAIN = """#include <cstdio>
#include <one/kernels.hpp>
int main(int, char** argv) {
  const auto kernel = kbuild::try_load_kernel(argv[1]);
  std::puts(kernel ? "loaded" : kernel.error().what());
}
"""
RULES = r"""
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE shared)
target_compile_definitions(settings INTERFACE FROM_LIBRARY=100)
add_custom_command(OUTPUT made.cu made.h
  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/seed/made.cu ${CMAKE_SOURCE_DIR}/seed/made.h .)
add_device_kernels(one SOURCES a.cu "$<1:b.cu>" "$<0:absent.cu>" made.cu made.h ${MORE}
  ARCHITECTURES 90-virtual LINK_LIBRARIES settings INCLUDE_DIRECTORIES ${CMAKE_BINARY_DIR}
  DEFINITIONS "TEXT=\"a $(b) #c, 'd'\"" "$<$<BOOL:ON>:CHOSEN=20>" OPTIONS --use_fast_math
  EXPORTS "pair=both<int, float>")
add_subdirectory(sub)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE one middle)
"""
SUBFOLDER = """set(CMAKE_CUDA_ARCHITECTURES 80-real)
add_device_kernels(two PACKAGE second SOURCES nn/c.cu ROOT . BACKEND nvcc OUTPUT_DIRECTORY kept)
add_device_kernels(three SOURCES nn/c.cu EMBED)
add_library(middle STATIC middle.cpp)
target_link_libraries(middle PRIVATE two three)
target_link_options(middle INTERFACE LINKER:--gc-sections)
"""


class WithNinja(ProjectCase):
    config = ""

    def edit(self, name, text):
        time.sleep(0.05)  # past the tick of the clock that files get their times from
        self.write(f"my src/{name}", text)

    def loaded(self, name):
        return self.run_command(
            self.dir / "build" / self.config / "app", name, env=FAKE_GPU, cwd="tmp"
        )

    def test_a_project_through_its_life(self):
        for name, text in {
            "CMakeLists.txt": HEAD + RULES,
            "main.cpp": MAIN,
            "a.cu": "#include <value.h>\n"
            + kernel(value="7000 + VALUE + FROM_LIBRARY + CHOSEN + sizeof TEXT"),
            "b.cu": "template <class A, class B> __global__ void both(A*, B*) {}\n",
            "extra.cu": kernel(),
            "shared/value.h": "#define VALUE 0\n",
            "seed/made.cu": "#include <made.h>\n",
            "seed/made.h": kernel(),
            "sub/CMakeLists.txt": SUBFOLDER,
            "sub/middle.cpp": "",
            "sub/nn/c.cu": kernel(),
        }.items():
            self.edit(name, text)
        out = f"build/artifacts/{self.config}/one"
        artifact = self.dir / out / "a__k.bin"
        self.configure("my src", "-DMORE=extra.cu")
        self.make()
        self.assertIn(b"7135", artifact.read_bytes())
        for name in (
            "one::b::pair",
            "one::made::k",
            "one::extra::k",
            "second::nn::c::k",
            "three::c::k",
        ):
            self.assertEqual(self.loaded(name), "loaded\n")
        second = self.kernels(f"build/sub/kept/{self.config}")["nn::c::k"]
        self.assertEqual((second["backend"], second["images"][0]["arch"]), ("nvcc", "sm_80"))

        output = self.make()
        self.assertNotRegex(output, "kbuild:|Building|Linking")
        self.assertEqual("no work to do" in output, "Ninja" in self.generator)

        self.edit("shared/value.h", "#define VALUE 1\n")
        output = self.make()
        self.assertIn("1 kernel built, 3 cached", output)
        self.assertNotIn("Building CXX", output)
        self.assertIn(b"7136", artifact.read_bytes())

        time.sleep(0.05)
        artifact.unlink()
        self.make()
        self.assertTrue(artifact.exists())

        self.edit("a.cu", kernel(value="wrong"))
        self.make(status=None)
        self.assertRegex(
            self.loaded("one::a::k"),
            r'(?s)"wrong" is undefined.*rebuild with: cmake --build .* --target one',
        )

        self.edit("a.cu", kernel("renamed"))
        (self.dir / "my src/shared/value.h").unlink()
        self.configure("my src", "-DMORE=")
        self.make()
        self.assertEqual(self.files(out), ["a__renamed.bin", "b__pair.bin", "made__k.bin"])
        self.assertNotRegex(self.make(), "kbuild:|Building|Linking")

        self.make("--target", "clean")
        self.assertFalse((self.dir / out).exists())
        self.assertEqual(self.files(f"build/sub/kept/{self.config}/second"), ["nn__c__k.bin"])
        self.make()
        self.assertEqual(self.loaded("one::a::renamed"), "loaded\n")


class WithNinjaMultiConfig(WithNinja):
    generator = "Ninja Multi-Config"
    config = "Debug"


class WithMake(WithNinja):
    generator = "Unix Makefiles"


class Configuring(ProjectCase):
    def test_mistakes_stop_the_configure_step(self):
        self.write("src/a.cu", kernel())
        for rule, message in {
            "add_device_kernels(k SOURCES a.cu ARCHITECTURE 90)": "'ARCHITECTURE' is not an option",
            "add_device_kernels(k SOURCE a.cu)": "'SOURCE' is not an option",
            "add_device_kernels(k SOURCES b.cu)": "b.cu does not exist",
            "add_device_kernels(k SOURCES a.cu BACKEND clang)": "auto, nvrtc or nvcc",
            "add_device_kernels(k SOURCES a.cu)\nadd_device_kernels(l PACKAGE k SOURCES a.cu)": "already builds",
            "install_device_kernels(absent)": "made no such target",
            "find_package(kbuild 99 REQUIRED)": 'requested version "99"',
        }.items():
            self.write("src/CMakeLists.txt", f"{HEAD}{rule}\n")
            self.assertIn(message, " ".join(self.configure("src", status=1).split()))

    def test_whole_reports_errors_in_host_code(self):
        self.write("src/a.cu", kernel() + "void host() { missing(); }")
        for option, status in (("", 0), ("WHOLE", None)):
            rule = f"add_device_kernels(k SOURCES a.cu ARCHITECTURES 90 {option})"
            self.write("src/CMakeLists.txt", HEAD + rule)
            self.configure("src")
            output = self.make(status=status)
        self.assertIn('"missing" is undefined', output)

    def test_clangd_understands_kernel_sources(self):
        self.write(
            "src/CMakeLists.txt", HEAD + "add_device_kernels(k SOURCES a.cu DEFINITIONS SIZE=32)"
        )
        text = """#include <cuda_fp16.h>
#include <kbuild/kernel.cuh>
#include <kbuild/struct.hpp>
struct Job { int n; };
KBUILD_STRUCT(Job, n);
__global__ void k(const __half* x, float4* y, int* n) {
  __shared__ float tile[SIZE];
  tile[threadIdx.x] = expf(__half2float(x[blockIdx.x])) + min(1, 2);
  __syncthreads();
  atomicAdd(n, __popc(__ballot_sync(~0U, 1)));
  y->x = __shfl_down_sync(~0U, tile[0], 1) + __ldg(n) + rsqrtf(2);
  printf("%d", warpSize);
}
KBUILD_KERNEL(k, "");
"""
        source = self.write("src/a.cu", text)
        self.configure("src", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        check = ("clangd", f"--check={source}", "--check-lines=1", "--compile-commands-dir=build")
        self.assertIn("0 errors", self.run_command(*check))
        source.write_text(text.replace("SIZE", "SIZ"))
        self.assertIn("undeclared identifier 'SIZ'", self.run_command(*check, status=None))


if __name__ == "__main__":
    unittest.main()
