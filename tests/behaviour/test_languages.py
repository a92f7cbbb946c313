"""The C library, from C and from Rust, on the fake GPU."""

import os
import re
import unittest

from harness import NVCC, PROJECT
from projects import ProjectCase


class Languages(ProjectCase):
    def run_c_and_rust(self):
        """Gives what the two examples print."""
        self.build(PROJECT / "examples/saxpy/blas.cu")
        driver_dir = os.environ["FAKE_DRIVER_DIR"]
        libraries = next(self.prefix.glob("lib*/libkbuild_c.so")).parent
        (self.dir / "libcuda.so").symlink_to(f"{driver_dir}/libcuda.so.1")
        folders = [f"-L{libraries}", "-L."]
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        includes = [f"-I{self.prefix}/include", "-isystem", NVCC.parents[1] / "include"]
        self.run_command(
            "cc",
            *strict,
            *includes,
            PROJECT / "examples/c/saxpy.c",
            *folders,
            "-lkbuild_c",
            "-lcuda",
            "-oc",
        )
        self.run_command(
            "rustc",
            "--edition=2021",
            "-Dwarnings",
            PROJECT / "examples/rust/saxpy.rs",
            *folders,
            "-orust",
        )
        env = {"LD_LIBRARY_PATH": f"{libraries}:{driver_dir}", "KBUILD_LOG": "1"}
        return [
            self.run_command(program, "out/p/blas__saxpy.bin", env=env)
            for program in ("./c", "./rust")
        ]

    def test_the_examples_launch_and_are_refused(self):
        for output in self.run_c_and_rust():
            self.assertIn("launch p::blas::saxpy grid(4) block(256)", output)
            self.assertRegex(
                output, r"argument 4 \(y\): (the pointer is to ordinary host|needs n = 1025)"
            )

    def test_it_exports_what_its_header_declares_and_nothing_else(self):
        library = next(self.prefix.glob("lib*/libkbuild_c.so"))
        listed = self.run_command("nm", "-D", "--defined-only", library).split()[2::3]
        header = (PROJECT / "loader/include/kbuild/kbuild.h").read_text()
        declared = re.findall(r"^(?!static)\w[\w *]*?(kbuild_\w+)\(", header, re.M)
        self.assertEqual(set(listed) - {"KBUILD_1.1"}, {f"{name}@@KBUILD_1.1" for name in declared})


if __name__ == "__main__":
    unittest.main()
