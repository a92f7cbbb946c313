"""Families in a CMake project."""

import unittest

from harness import FAKE_GPU
from projects import ProjectCase
from test_families import AXES, CONTRACT, HEAD


class InCMake(ProjectCase):
    def test_a_rule_takes_a_family_and_follows_its_tuning(self):
        self.write("app/a.cu", HEAD)
        self.write("app/a.tuning", "")
        self.write(
            "app/main.cpp",
            """#include <cstdio>
#include <p/kernels.hpp>
int main() {
  const kbuild::Stream stream{kbuild::Device{0}};
  kbuild::Buffer<float> q(640, stream);
  p::a::attend({{"D", 64}}, stream, q, q, 10);
  const kbuild::Family family = kbuild::load_family("p::a::attend");
  std::printf("%s of %zu", family.choose({{"D", 64}}, stream.device(), q, q, 10).signature().name().c_str(),
              family.variants().size());
}""",
        )
        self.write(
            "app/CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.25)
project(app CXX)
find_package(kbuild REQUIRED)
add_device_kernels(p SOURCES a.cu ARCHITECTURES 90-real TUNING a.tuning EMBED ONLY_WINNERS COMPRESS
  FAMILIES "attend=attend<T, D, Block> {AXES} {CONTRACT}")
add_executable(main main.cpp)
target_link_libraries(main PRIVATE p)
""",
        )
        self.configure("app")
        self.make()
        self.assertEqual(
            self.run_command("build/main", env=FAKE_GPU), "p::a::attend_f32_64_64 of 10"
        )
        times = (("64", 3), ("128", 2), ("256", 1))
        self.write(
            "app/a.tuning",
            "kbuild tuning 1\nfamily a::attend T=f32 D=64\ngpu 90 warm Some GPU\nshape n=10\n"
            + "".join(f"attend_f32_64_{block} old {time}~0%\n" for block, time in times),
        )
        self.assertIn("is outdated for attend_f32_64_", self.make())
        self.assertEqual(
            self.run_command("build/main", env=FAKE_GPU), "p::a::attend_f32_64_256 of 9"
        )


if __name__ == "__main__":
    unittest.main()
