"""Getting kbuild, and shipping what it built. The fake GPU runs nothing, so results are wrong."""

import re
import shutil
import unittest
from pathlib import Path

from harness import CMAKE, FAKE_GPU, KBUILD, NO_GPU, PROJECT, STRESS
from projects import BUILD_DIR, ProjectCase

LAUNCHED = "saxpy on Fake GPU"


class Shipping(ProjectCase):
    def assert_launches(self, program, **env):
        self.assertIn(
            LAUNCHED, self.run_command(program, env={**FAKE_GPU, **env}, cwd="tmp", status=1)
        )

    def assert_exports_no_internals(self, library):
        """Every name of kbuild's that it exports is declared in a public header."""
        headers = "".join(path.read_text() for path in (PROJECT / "loader/include").rglob("*.hpp"))
        exported = self.run_command("nm", "-DC", "--defined-only", library)
        names = re.findall(r"^\w+ \w (?:\S+ )?kbuild::([\w:]+)", exported, re.MULTILINE)
        self.assertIn("default_loader", names)
        words = {word for name in names for word in re.findall(r"\w+", name)}
        self.assertEqual(words - set(re.findall(r"\w+", headers)), set())

    def test_a_moved_install_finds_its_kernels_and_needs_no_cuda_library(self):
        program = self.install_saxpy_and_move_it()
        self.assert_launches(program)
        self.assertFalse(bytes(self.dir) in program.read_bytes())
        self.assertNotRegex(self.run_command("ldd", program), "cuda|nvrtc|LLVM")
        self.assertIn("sees no GPU", self.run_command(program, env=NO_GPU, status=1))

    def test_an_embedded_program_stands_alone(self):
        self.build_alone("edges", "edges")
        self.write("photo.ppm", b"P6\n# a comment\n3 2\n255\n" + bytes(18))
        self.assertIn("3 x 2", self.run_command("./edges", "photo.ppm", env=FAKE_GPU))
        self.write("photo.ppm", b"P6\n3 2\n255\n" + bytes(17))
        self.assertIn("cut short", self.run_command("./edges", "photo.ppm", status=1))

    def test_a_plugin_carries_its_kernels_and_their_diagnostics(self):
        self.build_example("plugin")
        shutil.rmtree(self.dir / "build/artifacts")
        host = ("build/plugin", "build/libsquares.so")
        self.assertEqual(
            self.run_command(*host, "effects::squares::fill", env=FAKE_GPU), "0 0 0 0 0 \n"
        )
        self.assertIn(
            "nearest names: effects::squares::fill",
            self.run_command(*host, "effects::squares::fil", status=1),
        )

    def test_libraries_that_embed_packages_of_one_name_each_get_their_own(self):
        for visibility in ("default", "hidden"):
            for program in self.build_twin_plugins(visibility):
                output = self.run_command(program, env=FAKE_GPU)
                self.assertEqual(re.findall(r"block (\d)", output), ["1", "2", "1"])
        self.assert_exports_no_internals("build/libfirst.so")

    def test_plain_make_with_a_depfile_and_pkg_config(self):
        shutil.copytree(PROJECT / "examples/saxpy", self.dir / "src")
        self.write("src/blas.cu", '#include "a b.h"\n' + (self.dir / "src/blas.cu").read_text())
        header = self.write("src/a b.h", "")
        self.env["PATH"] = f"{self.prefix}/bin:{self.env['PATH']}"
        self.env["PKG_CONFIG_PATH"] = str(next(self.prefix.rglob("pkgconfig")))
        make = ("make", "-f", PROJECT / "examples/make/Makefile", "SOURCES=src")
        self.run_command(*make)
        self.assert_launches(self.dir / "saxpy", KBUILD_PATH=str(self.dir / "out"))
        self.assertIn("Nothing to be done", self.run_command(*make))
        header.write_text("// changed\n")
        self.assertIn("1 kernel built", self.run_command(*make))

    def test_the_archives_that_cpack_makes(self):
        self.run_command(
            Path(CMAKE).with_name("cpack") if "/" in CMAKE else "cpack",
            "--config",
            BUILD_DIR / "CPackConfig.cmake",
        )
        (package,) = self.dir.glob("*.deb")
        listing = self.run_command("dpkg-deb", "-c", package)
        self.assertIn("./usr/bin/kbuild\n", listing)
        # Debian's own `kbuild` is another program, with these files.
        self.assertEqual(self.run_command("dpkg-deb", "-f", package, "Package"), "kbuild-cuda\n")
        self.assertNotRegex(listing, r"/doc/kbuild/|kBuild|/(bin|man1)/(kmk|kDep|kObj|bld_)")
        suggests = self.run_command("dpkg-deb", "-f", package, "Suggests")
        self.assertEqual("libgrpc" in suggests, "./usr/bin/kbuild-remote" in listing)
        (self.dir / "unpacked").mkdir()
        self.run_command(
            "tar", "xf", *self.dir.glob("*.tar.gz"), "-Cunpacked", "--strip-components=1"
        )
        self.build_example("saxpy", prefix=self.dir / "unpacked")
        self.assert_launches(self.dir / "build/saxpy")
        self.assertIn(
            "kbuild_kernels::fp4::",
            self.run_command(
                "unpacked/bin/kbuild", "inspect", "unpacked/share/kbuild/kbuild_kernels.kpack"
            ),
        )

    def test_the_shipped_kernels_and_cublas_link_from_an_install(self):
        if not list(self.prefix.rglob("libkbuild_cublas*")):
            self.skipTest("the toolkit has no cuBLAS")
        self.build_example("decode")
        self.assertIn("sees no GPU", self.run_command("build/decode", env=NO_GPU, status=1))

    def test_fetch_content_from_git_builds_no_extras_and_changes_no_setting(self):
        shutil.copytree(
            PROJECT,
            self.dir / "origin",
            ignore=lambda folder, _: ("build", ".deps", ".git") if Path(folder) == PROJECT else (),
        )
        git = ("git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "all")):
            self.run_command(*git, *step)
        self.write(
            "app/CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.25)
project(app CXX)
include(FetchContent)
FetchContent_Declare(kbuild GIT_REPOSITORY file://{self.dir}/origin GIT_TAG main OVERRIDE_FIND_PACKAGE)
add_subdirectory([[{PROJECT}/examples/saxpy]] saxpy)
""",
        )
        self.configure("app")
        commands = self.run_command("ninja", "-C", "build", "-t", "commands", "all")
        self.assertRegex(commands, r"_deps/kbuild-build/bin/kbuild build")
        self.assertNotRegex(commands, "_tests|_bench|edges")
        if STRESS:  # Compiling the tool once more takes minutes.
            self.make()
            self.assert_launches(self.dir / "build/saxpy/saxpy")
        cache = (self.dir / "build/CMakeCache.txt").read_text()
        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", cache)
        self.assertNotRegex(cache, "BUILD_TESTING|CPACK_GENERATOR|CPACK_BINARY")

    def test_a_shared_loader_alone_needs_neither_llvm_nor_the_toolkit(self):
        self.write(
            "app/CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.25)
project(app CXX)
add_subdirectory([[{PROJECT}]] kbuild)
add_device_kernels(demo SOURCES [[{PROJECT}/examples/saxpy/blas.cu]] ARCHITECTURES 90)
add_executable(saxpy [[{PROJECT}/examples/saxpy/main.cpp]])
target_link_libraries(saxpy PRIVATE demo)
""",
        )
        self.configure(
            "app",
            "-DKBUILD_BUILD_TOOL=OFF",
            "-DKBUILD_BUILD_CUBLAS=OFF",
            "-DBUILD_SHARED_LIBS=ON",
            "-DCMAKE_UNITY_BUILD=ON",
            f"-DKBUILD_EXECUTABLE={KBUILD}",
        )
        self.make()
        self.assertNotRegex((self.dir / "build/build.ninja").read_text(), r"llvm|/cuda|cu13")
        self.assertIn("libkbuild.so", self.run_command("ldd", "build/saxpy"))
        self.assert_exports_no_internals(next(self.dir.rglob("libkbuild.so")))
        self.assert_launches(self.dir / "build/saxpy")


if __name__ == "__main__":
    unittest.main()
