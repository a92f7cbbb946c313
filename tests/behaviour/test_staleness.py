"""An incremental build always equals a clean one."""

import os
import random
import shutil
import unittest

from harness import CXX, KBUILD, STRESS, Case, kernel, tree


class Incremental(Case):
    backend = "nvrtc"

    def setUp(self):
        super().setUp()
        self.write("src/a.cu", '#include "outer.h"\n' + kernel(value="VALUE"))
        self.write("late/outer.h", "#include <deep/inner.h>\n")
        self.write("late/deep/inner.h", "#define VALUE 11\n")
        (self.dir / "early").mkdir()
        self.options = ["src", "-Iearly", "-Ilate", "--backend", self.backend, "--prune"]
        self.build(*self.options)

    def rebuild(self, *more, **options):
        """Requires that the artifacts change, to those of a clean build. Gives the explanation."""
        before = tree(self.dir / "out")
        output = self.build("--explain", *self.options, *more, **options)
        shutil.rmtree(self.dir / "clean", ignore_errors=True)
        self.build("--no-cache", *self.options, *more, out="clean", **options)
        self.assert_same_tree("out", "clean")
        self.assertFalse(before == tree(self.dir / "out"))
        return output

    def test_a_deep_header_changes_with_the_same_size_and_time(self):
        header = self.dir / "late/deep/inner.h"
        times = header.stat()
        header.write_text("#define VALUE 22\n")
        os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))
        self.assertIn("because late/deep/inner.h changed", self.rebuild())

    def test_new_headers_shadow_old_ones(self):
        for value, name in enumerate(("early/deep/inner.h", "early/outer.h", "src/outer.h")):
            self.write(name, f"#define VALUE {value}\n")
            self.assertIn("has appeared", self.rebuild())
        (self.dir / "src/outer.h").unlink()
        self.rebuild()

    def test_a_new_header_takes_the_place_of_the_toolkits(self):
        self.write(
            "src/a.cu",
            "#include <cuda_fp8.h>\n#ifndef VALUE\n#define VALUE 1\n#endif\n"
            + kernel(value="VALUE"),
        )
        self.rebuild()
        self.write("late/cuda_fp8.h", "#define VALUE 2\n")
        self.rebuild()

    def test_the_answer_of_has_include_flips(self):
        self.write(
            "late/outer.h",
            "#if __has_include(<maybe.h>)\n#define VALUE 1\n#else\n#define VALUE 2\n#endif\n",
        )
        self.rebuild()
        maybe = self.write("early/maybe.h", "")
        self.rebuild()
        maybe.unlink()
        self.rebuild()

    def test_a_header_named_by_a_macro_changes(self):
        self.write("late/outer.h", '#define NAME "named.h"\n#include NAME\n')
        for value, folder in enumerate(("early", "early", "late")):
            self.write(f"{folder}/named.h", f"#define VALUE {value}\n")
            self.rebuild()

    def test_a_link_is_retargeted(self):
        for value in "12":
            self.write(f"version{value}/inner.h", f"#define VALUE {value}\n")
            (self.dir / "early/deep").unlink(missing_ok=True)
            (self.dir / "early/deep").symlink_to(f"../version{value}")
            self.rebuild()

    def test_flags_architectures_and_the_environment_change(self):
        self.write("late/outer.h", "#ifndef VALUE\n#include <found.h>\n#endif\n")
        self.write("one/found.h", "#define VALUE 5\n")
        self.write("two/found.h", "#define VALUE 6\n")
        self.assertIn("the definitions", self.rebuild("-DVALUE=1"))
        self.assertIn("the architectures", self.rebuild("-DVALUE=1", arch="sm_80"))
        self.rebuild("-DVALUE=1", "--", "-Xptxas=-O0")
        self.rebuild(env={"NVCC_APPEND_FLAGS": "-DVALUE=2"})
        self.rebuild(env={"NVCC_PREPEND_FLAGS": "-DVALUE=3"})
        self.rebuild(env={"CPATH": "one"})
        self.rebuild(env={"CPLUS_INCLUDE_PATH": "two"})

    def test_the_toolkit_the_host_compiler_or_kbuild_changes(self):
        self.wrap_toolkit(ptxas='set -- -O0 "$@"')
        self.assertIn("ptxas changed", self.rebuild())
        self.wrap_toolkit()
        self.rebuild()
        self.env["NVCC_CCBIN"] = str(self.script("host/g++", f'exec "{CXX}" "$@"'))
        self.env["NVCC_APPEND_FLAGS"] = "-allow-unsupported-compiler"
        output = self.build("--explain", *self.options)
        self.assertIn("the host compiler" if self.backend == "nvcc" else "cached", output)
        with open(shutil.copy(KBUILD, self.dir / "newer"), "ab") as newer:
            newer.write(b"more")
        output = self.run_command(
            "./newer", "build", "-o=out", "-p=p", "--arch=sm_90", "--explain", *self.options
        )
        self.assertIn("kbuild itself changed", output)

    def test_a_kernel_is_renamed_and_a_source_breaks_is_mended_and_goes(self):
        self.write("src/b.cu", kernel("first") + kernel("second"))
        self.rebuild()
        self.write("src/b.cu", kernel("renamed"))
        self.rebuild()
        self.assertEqual(self.files(), ["a__k.bin", "b__renamed.bin"])
        (self.dir / "late/deep/inner.h").unlink()
        for _ in range(2):
            self.assertIn("inner.h", self.build(*self.options, status=1))
        self.assertEqual(self.files(), ["a.failed", "b__renamed.bin"])
        self.write("late/deep/inner.h", "#define VALUE 3\n")
        self.rebuild()
        (self.dir / "src/b.cu").unlink()
        self.rebuild()

    def test_a_file_saved_during_the_compilation_is_not_cached(self):
        header = self.dir / "late/deep/inner.h"
        once = f'[ "$1" = --version -o "$1" = --help ] || mv "{self.dir}/saved" "{header}" 2>&-'
        self.wrap_toolkit(ptxas=once)
        self.write("saved", "#define VALUE 22\n")
        output = self.build("--stamp=stamp", *self.options)
        self.assertIn("changed while it was being compiled", output)
        self.assertLess((self.dir / "stamp").stat().st_mtime, header.stat().st_mtime)
        header.write_text("#define VALUE 11\n")
        self.assertIn("1 kernel built", self.build(*self.options))
        self.build("--no-cache", *self.options, out="clean")
        self.assert_same_tree("out", "clean")

    def test_the_date_is_never_cached(self):
        self.write("late/outer.h", "#define VALUE __TIME__[7]\n")
        self.build(*self.options)
        self.assertIn("never cached", self.build("--explain", *self.options))

    def test_random_edits(self):
        choose = random.Random(5)
        headers = ["early/deep/inner.h", "early/outer.h", "src/outer.h"]
        for step in range(100 if STRESS else 10):
            name = choose.choice([*headers, "late/deep/inner.h", "src/b.cu", "src/c/d.cu"])
            value = choose.choice(["1", "2", "3", "broken"])
            if name.endswith(".cu"):
                self.write(
                    name, '#include "outer.h"\n' + kernel(choose.choice("kl"), f"VALUE + {value}")
                )
            else:
                self.write(name, f"#define VALUE {value}\n")
            if choose.random() < 0.4:
                (self.dir / choose.choice([*headers, "src/b.cu"])).unlink(missing_ok=True)
            command = [
                KBUILD,
                "build",
                "-p=p",
                "--rebuild-command=make",
                *self.options,
                choose.choice(["--arch=sm_90", "--arch=80"]),
            ]
            shutil.rmtree(self.dir / "clean", ignore_errors=True)
            self.start(*command, "-o=out").communicate()
            self.start(*command, "-o=clean", "--no-cache").communicate()
            with self.subTest(step=step):
                self.assert_same_tree("out", "clean")


class IncrementalWithNvcc(Incremental):
    backend = "nvcc"


class IncrementalWithPrecompiledHeaders(Incremental):
    def setUp(self):
        super().setUp()
        for i in range(4):
            self.write(
                f"src/peer{i}.cu", "#include <deep/inner.h>\n" + kernel(value=f"VALUE + {i}")
            )
        self.build(*self.options)

    # These count the files of a package of one source.
    test_a_kernel_is_renamed_and_a_source_breaks_is_mended_and_goes = None
    test_a_file_saved_during_the_compilation_is_not_cached = None


class IncrementalWithSharedOpenings(IncrementalWithPrecompiledHeaders):
    backend = "nvcc"


if __name__ == "__main__":
    unittest.main()
