"""A source is skipped only where the preprocessor is certain to give the same text."""

import os
import random
import shutil
import unittest

from harness import CXX, KBUILD, NVCC, STRESS, Case, kernel

# A kernel's name tells which value it was built with.
NAMED = "#define NAME(v) NAME_(v)\n#define NAME_(v) k##v\n" + kernel("NAME(V)")


def choice(test):
    return f"#if {test}\n#define V 2\n#else\n#define V 1\n#endif\n"


class Lookups(Case):
    """Alone, a source is preprocessed whole or after an opening of its own."""

    peers = ()
    flags = ("-Igen", "-Iinclude")

    def setUp(self):
        super().setUp()
        (self.dir / "include").mkdir()

    def source(self, head):
        for name in ("a", *self.peers):
            self.write(f"src/{name}.cu", f"{head}\n{NAMED}")

    def assert_builds(self, value, *more, **options):
        self.output = self.build(
            "src", "--explain", *self.flags, *more, arch="compute_90", **options
        )
        self.assertEqual(self.files(), [f"{name}__k{value}.bin" for name in ("a", *self.peers)])

    def test_a_folder_appears(self):
        self.source("#include <config.h>")
        self.write("include/config.h", "#define V 1\n")
        self.assert_builds(1)
        self.assert_builds(1)
        self.assertNotIn("built because", self.output)
        self.write("gen/config.h", "#define V 2\n")
        self.assert_builds(2)

    def test_a_header_appears_beside_one_that_has_an_absolute_path(self):
        self.source(f'#include "{self.write("far/outer.h", "#include NEXT")}"')
        self.write("include/inner.h", "#define V 1\n")
        self.assert_builds(1, '-DNEXT="inner.h"')
        self.write("far/inner.h", "#define V 2\n")
        self.assert_builds(2, '-DNEXT="inner.h"')

    def test_a_header_appears_before_one_that_its_guard_skips(self):
        self.source('#include <h.h>\n#include "sub/user.h"')
        self.write("include/h.h", "#ifndef V\n#define V 1\n#endif\n")
        self.write("src/sub/user.h", '#define H "h.h"\n#include H\n')
        self.assert_builds(1)
        self.write("src/sub/h.h", "#undef V\n#define V 2\n")
        self.assert_builds(2)

    def test_a_header_that_is_only_tested_for_appears(self):
        for text in (
            choice("__has_include(<new.h>)"),
            choice('__has_\\\ninclude /* */ ( "new.h" )'),
            "#define NEW <new.h>\n" + choice("__has_include(NEW)"),
            "#define HAS(name) __has_include(name)\n" + choice("HAS(<new.h>)"),
            "#define MY_HAS_INCLUDE(name) __has_include(name)\n"
            + choice("MY_HAS_INCLUDE(<new.h>)"),
            "#define HAS(name) __has_include(<name>)\n" + choice("HAS(new.h)"),
            "#define NAME_OF new\n#define HAS __has_include(<NAME_OF.h>)\n" + choice("HAS"),
            "#define JOIN(a, b) a##b\n" + choice("JOIN(__has_, include)(<new.h>)"),
            choice("FROM_FLAG"),
        ):
            with self.subTest(text):
                flags = ["-DFROM_FLAG=__has_include(<new.h>)"] * ("FROM_FLAG" in text)
                self.source(text)
                self.assert_builds(1, *flags)
                new = self.write("include/new.h", "")
                self.assert_builds(2, *flags)
                new.unlink()

    def test_equal_headers_count_as_one_only_while_their_times_agree(self):
        self.source("#include <x/h.h>\n#undef V\n#define V 1\n#include <y/h.h>")
        first = self.write("include/x/h.h", "#pragma once\n#undef V\n#define V 2\n")
        second = self.write("include/y/other.h", "").with_name("h.h")
        second.symlink_to(first)
        self.assert_builds(1)
        second.unlink()
        shutil.copy(first, second)
        os.utime(second, (1, 1))
        self.assert_builds(2)
        second.write_text("#pragma once\n#undef V\n#define V 3\n")
        self.assert_builds(3)

    def test_a_header_may_be_read_once_in_any_way(self):
        self.source('#include "h.h"\nstruct A;\n#undef V\n#define V 1\n#include "h.h"')
        for once in ("#ifndef OTHER\n#pragma once\n#endif", '_Pragma("once")'):
            self.write("src/h.h", once + "\n#undef V\n#define V 2\n")
            self.assert_builds(1)

    def test_the_users_own_dependency_flags_hide_nothing(self):
        self.source("#include <h.h>")
        for value in (1, 2):
            self.write("system/h.h", f"#define V {value}\n")
            self.assert_builds(value, "--", "-isystem", "system", "-Xcompiler", "-MMD")

    def test_the_source_is_the_main_file(self):
        self.write("src/level.h", "#if __INCLUDE_LEVEL__ != 1\n#error\n#endif\n")
        names = 'static_assert(sizeof __FILE__ == sizeof "a.cu" && sizeof __BASE_FILE__ == sizeof "a.cu");'
        self.source('#include "level.h"\n' + choice("__INCLUDE_LEVEL__ == 0") + names)
        self.assert_builds(2)
        self.build("src/a.cu", "--export=named=k2", out="exported")
        self.assertEqual(self.files("exported/p"), ["a__named.bin"])
        self.wrap_toolkit(nvcc='case "$*" in *--dryrun*) echo "#$ a-new-step";; esac')
        self.assert_builds(2)
        self.assertIn("compiled whole by nvcc", self.output)

    def test_folders_are_searched_in_nvccs_order(self):
        self.source("#include <cuda_fp8.h>\n#ifndef V\n#define V 1\n#endif")
        self.write("other/cuda_fp8.h", "#define V 2\n")
        self.assert_builds(1, env={"CPATH": "other"})
        self.assert_builds(1, f"-I{NVCC.parents[1]}/include", "-Iother")
        self.assert_builds(1, "-Iother", "--", "-isystem", "other")
        self.assert_builds(2, "-Iother")
        self.source("#include <other/cuda_fp8.h>")
        self.assert_builds(2, env={"CPATH": "nowhere:"})


class LookupsInSharedOpenings(Lookups):
    peers = ("b", "c")


class Changes(Case):
    def assert_as_clean(self, *arguments, **options):
        shutil.rmtree(self.dir / "clean", ignore_errors=True)
        command = (KBUILD, "build", "-p=p", "--arch=compute_90", "--rebuild-command=make")
        self.start(*command, "-o=out", *arguments, **options).communicate()
        self.start(*command, "-o=clean", "--no-cache", *arguments, **options).communicate()
        self.assert_same_tree("out", "clean")

    def test_a_change_right_after_the_preprocessor_is_not_missed(self):
        self.write(
            "a.cu",
            f"{choice('__has_include(<flag.h>)')}#include <sub/h.h>\n{kernel(value='V + W')}",
        )
        self.write("late/sub/h.h", "#define W 10\n")
        for change in ("rm early/flag.h", "rm early/sub/h.h", "mv early/sub was; mv old early/sub"):
            for name, text in (("early/flag.h", ""), ("early/sub/h.h", "#define W 20\n")):
                self.write(name, text)
            self.write("old/h.h", "#define W 30\n")
            once = f'cd "{self.dir}"; rm armed 2>&- && {{ {change}; }}'
            body = f'"{CXX}" "$@" || exit\ncase "$*" in *-dI*) {once};; esac; true'
            flags = ("a.cu", "-Iearly", "-Ilate", "--whole", "--", "-allow-unsupported-compiler")
            self.env["NVCC_CCBIN"] = str(self.script("host/g++", body))
            self.write("armed", "")
            self.build(*flags, arch="compute_90")
            self.assertFalse((self.dir / "armed").exists())
            with self.subTest(change):
                self.assert_as_clean(*flags)

    def test_a_compiler_is_known_by_what_runs_behind_a_wrapper(self):
        self.write("a.cu", NAMED)
        self.script("host/g++", f'exec "{CXX}" $HOST_FLAGS "$@"')
        self.script("bin/nvcc", f'exec "{NVCC}" $MORE_FLAGS "$@"')
        del self.env["CUDA_HOME"]
        self.env.update(
            NVCC_CCBIN="host/g++", PATH=f"{self.dir}/bin:{self.env['PATH']}", CUDA_PATH=""
        )
        for value, variable in enumerate(("HOST_FLAGS", "HOST_FLAGS", "MORE_FLAGS", "MORE_FLAGS")):
            self.build("a.cu", "--", "-allow-unsupported-compiler", env={variable: f"-DV={value}"})
            self.assertEqual(self.files(), [f"a__k{value}.bin"])

    def test_line_information_has_todays_size_and_time(self):
        source = self.write("a.cu", kernel())
        self.build(source, "--arch=compute_90", "--", "-lineinfo")
        source.write_text(kernel() + "// more\n")
        self.assert_as_clean(source, "--arch=sm_90", "--", "-lineinfo")
        os.utime(source, (9, 9))
        self.assert_as_clean(source, "--arch=sm_90", "--", "-lineinfo")
        self.build(self.write('a "b"/quoted.cu', kernel()), "--", "-lineinfo")

    def test_random_changes_of_the_file_tree(self):
        choose = random.Random(3)
        folders = ["src", "src/sub", "gen", "gen/sub", "system", "system/sub", "far", "far/sub"]
        names = ["one.h", "two.h"]
        for name in names:
            self.write(f"last/{name}", "")
            self.write(f"last/sub/{name}", "")

        def directive(name):
            name = choose.choice(["", "sub/"]) + name
            spelt = choose.choice([f"<{name}>", f'"{name}"'])
            return choose.choice(
                [
                    f"#include {spelt}\n",
                    f"#undef H\n#define H {spelt}\n#include H\n",
                    f"#if __has_include({spelt.replace('.h', '.x')})\n,9\n#endif\n",
                ]
            )

        def header(name):
            start = choose.choice(["", "#pragma once\n"]) + f",{choose.randrange(2)}\n"
            return start + (directive("two.h") if name == "one.h" else "")

        self.write("far/start.h", '#include "one.h"\n')
        for source in "abc":
            lines = "".join(directive(choose.choice(names)) for _ in range(4))
            values = (
                f'__constant__ int values[] = {{0\n{lines}#include "{self.dir}/far/start.h"\n}};\n'
            )
            self.write(f"src/{source}.cu", values + kernel(value="values[*out]"))
        for step in range(300 if STRESS else 15):
            for _ in range(2):
                folder, other = (self.dir / choose.choice(folders) for _ in range(2))
                name = choose.choice(names)
                path, action = folder / name, choose.randrange(7)
                folder.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                if action <= 1:
                    path.write_text(header(name))
                elif action == 2 and (other / name).exists():
                    shutil.copy2(other / name, path)
                elif action == 3 and other != folder:
                    path.symlink_to(other / name)
                elif action == 4:
                    path.with_suffix(".x").touch()
                elif action == 5 and folder.name not in ("src", "far"):
                    shutil.rmtree(folder)
            with self.subTest(step=step):
                self.assert_as_clean("src", "-Igen", "--", "-isystem", "system,last")


if __name__ == "__main__":
    unittest.main()
