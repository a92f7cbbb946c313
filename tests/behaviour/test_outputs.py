"""What a build leaves holds exactly what it made."""

import fcntl
import os
import shutil
import time
import unittest

from harness import KBUILD, Case, kernel


class Outputs(Case):
    derived = ("--pack=p.kpack", "--embed=p.cpp", "--header=p.hpp")

    def test_a_pack_and_a_header_have_only_this_builds_kernels(self):
        self.build(self.write("earlier.cu", kernel()))
        self.build(self.write("broken.cu", kernel(value="broken")), status=1)
        self.build(self.write("a.cu", kernel()), *self.derived)
        self.assertEqual(list(self.kernels("p.kpack")), ["a::k"])
        self.assertNotIn("earlier", (self.dir / "p.hpp").read_text())
        self.assertEqual(self.files(), ["a__k.bin", "broken.failed", "earlier__k.bin"])

    def test_no_other_build_can_change_the_folder_before_the_pack_is_written(self):
        # The header comes first, and writing it to a pipe waits for a reader.
        os.mkfifo(self.dir / "p.hpp")
        self.write("a.cu", kernel())
        build = self.start(KBUILD, "build", "a.cu", "-o=out", "-p=p", "--arch=90", *self.derived)
        self.addCleanup(build.communicate)
        self.addCleanup(build.kill)
        while not list(self.dir.glob("out/p/.kbuild-ledger*")):
            self.assertIsNone(build.poll())
            time.sleep(0.01)
        time.sleep(0.2)
        folder = os.open(self.dir / "out/p", os.O_RDONLY)
        self.addCleanup(os.close, folder)
        self.assertRaises(BlockingIOError, fcntl.flock, folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self.assertIn("p::a::k", (self.dir / "p.hpp").read_text())
        self.assertEqual(build.wait(), 0)

    def test_a_failed_build_leaves_no_pack(self):
        for fault in (
            self.write("broken.cu", kernel(value="broken")),
            "absent.cu",
            "--tuning=absent",
        ):
            self.build(self.write("a.cu", kernel()), *self.derived)
            self.build("a.cu", fault, *self.derived, status=1)
            self.assertEqual(sorted(path.name for path in self.dir.glob("p.*")), ["p.hpp"])
        theirs = self.write("p.kpack", "their own")
        self.build("broken.cu", *self.derived, status=1)
        self.assertEqual(theirs.read_text(), "their own")

    def test_a_source_that_is_gone_from_a_listed_folder_loses_its_kernels(self):
        for name in ("src/a.cu", "src/deep/old.cu", "other/b.cu"):
            self.write(name, kernel())
        self.build("src", "other/b.cu")
        shutil.rmtree(self.dir / "src/deep")
        shutil.rmtree(self.dir / "other")
        self.assertIn("src/deep/old.cu, which is gone", self.build("src"))
        self.assertEqual(self.files(), ["a__k.bin", "b__k.bin"])

    def test_a_source_does_not_replace_anothers_module(self):
        for name in ("one", "two", "three"):
            self.write(f"project/{name}/util.cu", kernel(name))

        def build(name, *more, cwd="project", **options):
            output = self.build(f"{name}/util.cu", *more, cwd=cwd, **options)
            return output, self.files(f"{cwd}/out/p")

        build("one")
        output, files = build("two", "--no-cache", status=1)
        self.assertIn("module util from one/util.cu, which two/util.cu would replace", output)
        self.assertEqual(files, ["util__one.bin"])
        self.assertEqual(build("two", "--prune")[1], ["util__two.bin"])
        shutil.copytree(self.dir / "project", self.dir / "copy")
        self.assertEqual(build("two", cwd="copy")[1], ["util__two.bin"])
        shutil.rmtree(self.dir / "project/two")
        self.assertEqual(build("three")[1], ["util__three.bin"])

    def test_an_artifact_has_none_of_its_neighbours_strings(self):
        kernels = (
            f'__global__ void k{i}(int n) {{ printf("text{i}"); assert(n != 100{i}); }}\n'
            for i in range(3)
        )
        self.write("a.cu", "#include <cassert>\n#include <cstdio>\n" + "".join(kernels))
        self.build("a.cu", "--trace=trace.json", arch="80,90")
        self.assertEqual(len(self.spans("ptxas")), 2)
        artifact = (self.dir / "out/p/a__k1.bin").read_bytes()
        for text in ("text{}", "n != 100{}", "void k{}(int)"):
            self.assertEqual([artifact.count(text.format(i).encode()) for i in range(3)], [0, 2, 0])

    def test_line_information_names_none_of_its_neighbours_functions(self):
        functions = (
            f"__device__ int {name}(int n) {{ return n * n; }}\n" for name in ("shown", "secret")
        )
        kernels = kernel("a", "secret(*out)") + kernel("b", "shown(*out)") + kernel("c")
        self.build(self.write("a.cu", "".join(functions) + kernels), "--", "-lineinfo")
        for name, count in (("b", 1), ("c", 0)):
            artifact = (self.dir / f"out/p/a__{name}.bin").read_bytes()
            self.assertEqual((artifact.count(b"shown"), artifact.count(b"secret")), (count, 0))

    def test_two_flags_on_a_line_of_a_file_are_refused(self):
        self.write("a.cu", kernel(value="sizeof(TEXT)"))
        for line in ("-DW=3 -DV=2", "--pack=p.kpack --compress", "--\n-O3 --use_fast_math"):
            self.write("arguments", line)
            self.assertIn("on a line of its own", self.build("a.cu", "@arguments", status=2))
        self.write("arguments", '-DTEXT="a -DV"\n-D\nOTHER=a -DV\n--\n-Xcompiler=-O2 -g\n')
        self.build("a.cu", "@arguments")

    def test_a_full_temporary_folder_is_named_as_the_cause(self):
        self.write("a.cu", kernel())
        for size in (8_192, 200_000, 700_000):
            small = ("bwrap", "--dev-bind", "/", "/", "--size", size, "--tmpfs", self.dir / "tmp")
            command = (KBUILD, "build", "a.cu", "-o=out", "-p=p", "--arch=90")
            output = self.run_command(*small, *command, status=1)
            self.assertIn(f"the temporary folder {self.dir}/tmp is full", output)


if __name__ == "__main__":
    unittest.main()
