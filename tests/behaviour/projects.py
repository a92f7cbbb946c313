"""For tests that configure and build projects against an installed kbuild."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import CMAKE, KBUILD, PROJECT, Case

BUILD_DIR = Path(os.environ["BUILD_DIR"])

TWIN_KERNEL = """#include <kbuild/kernel.cuh>
#include "terms.h"
__global__ void put(Terms terms, int* out) { *out = SIZE; }
KBUILD_KERNEL(put, "(terms, out[1]) grid(1) block(SIZE)");
"""
TWIN_PLUGIN = """#include <cstdio>
#include <twin/kernels.hpp>
#include "terms.h"
extern "C" [[gnu::visibility("default")]] void NAME() {
  const kbuild::Stream stream{kbuild::Device{0}};
  auto out = kbuild::Buffer<int>::zeroed(1, stream);
  twin::ops::put(stream, Terms{}, out);
  const kbuild::Signature put = kbuild::load_kernel("twin::ops::put").signature();
  const auto block = put.check({}, Terms{}, out).block.x.value();
  std::printf("block %ld gives %d\\n", block, out.to_host()[0]);
}
"""
TWIN_HOST = """#include <dlfcn.h>
#include <string>
int main() {
  for (const std::string name : {"first", "second", "first"}) {
    void* library = dlopen(("build/lib" + name + ".so").c_str(), RTLD_NOW | RTLD_GLOBAL);
    reinterpret_cast<void (*)()>(dlsym(library, name.c_str()))();
  }
}
"""
TWIN_PROJECT = """cmake_minimum_required(VERSION 3.25)
project(app CXX)
find_package(kbuild REQUIRED)
foreach(name first second)
  add_device_kernels(${name}_kernels PACKAGE twin SOURCES ${name}/ops.cu ARCHITECTURES 80 EMBED
                     OUTPUT_DIRECTORY ${name}_out)
  add_library(${name} SHARED ${name}/plugin.cpp)
  target_link_libraries(${name} PRIVATE ${name}_kernels)
endforeach()
add_executable(linking host.cpp)
target_link_libraries(linking PRIVATE -Wl,--no-as-needed first second ${CMAKE_DL_LIBS})
add_executable(opening host.cpp)
target_link_libraries(opening PRIVATE ${CMAKE_DL_LIBS})
"""


class ProjectCase(Case):
    generator = "Ninja"

    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp(prefix="kbuild-test-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        install = [CMAKE, "--install", BUILD_DIR, "--prefix", folder / "first"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        cls.prefix = (folder / "first").rename(folder / "moved")

    def configure(self, source, *options, prefix=None, **more):
        if not (self.prefix / "bin/kbuild").exists():
            options = (*options, f"-DKBUILD_EXECUTABLE={KBUILD}")
        return self.run_command(
            CMAKE,
            "-S",
            source,
            "-Bbuild",
            "-G",
            self.generator,
            f"-DCMAKE_PREFIX_PATH={prefix or self.prefix}",
            *options,
            **more,
        )

    def make(self, *options, **more):
        return self.run_command(CMAKE, "--build", "build", "-j2", *options, **more)

    def build_example(self, name, *options, **more):
        self.configure(PROJECT / "examples" / name, *options, **more)
        self.make()

    def install_saxpy_and_move_it(self):
        """Leaves only the installed program, whose path it gives."""
        self.build_example("saxpy")
        self.run_command(CMAKE, "--install", "build", "--prefix", "first")
        shutil.rmtree(self.dir / "build")
        return (self.dir / "first").rename(self.dir / "else where") / "bin/saxpy"

    def build_alone(self, example, program, *options):
        """Leaves only one file of an example's build."""
        self.build_example(example, *options)
        shutil.copy(self.dir / "build" / program, self.dir)
        shutil.rmtree(self.dir / "build")

    def build_twin_plugins(self, visibility):
        """Builds two libraries that each embed a package `twin`, with another kernel under the same
        name, and programs that link and that open both. Gives the programs."""
        for size, name in enumerate(("first", "second"), 1):
            # C++ allows two structs of one name only where they are hidden.
            terms = size if visibility == "hidden" else 1
            self.write(f"app/{name}/terms.h", f"struct Terms {{ int values[{terms}]; }};\n")
            self.write(f"app/{name}/ops.cu", TWIN_KERNEL.replace("SIZE", str(size)))
            self.write(f"app/{name}/plugin.cpp", TWIN_PLUGIN.replace("NAME", name))
        self.write("app/host.cpp", TWIN_HOST)
        self.write("app/CMakeLists.txt", TWIN_PROJECT)
        self.configure("app", f"-DCMAKE_CXX_VISIBILITY_PRESET={visibility}")
        self.make()
        return "build/linking", "build/opening"
