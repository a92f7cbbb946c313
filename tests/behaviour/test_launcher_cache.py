"""What `kbuild nvcc` compiles again, and what it survives."""

import random
import re
import shutil
import signal
import time
import unittest

from harness import KBUILD, NVCC, STRESS, kernel
from launchers import LauncherCase, heavy

COMMAND = ("-c", "a.cu", "-arch=sm_90")


def steps_run(explanation):
    explanation = explanation.replace("cudafe++, on the edited bodies", "check")
    found = re.findall(
        r"^  (?:compute_\d+: )?([a-z+]+)[^:\n]*: (?:run|compiled)", explanation, re.M
    )
    return sorted(found)


class Edits(LauncherCase):
    def source(self, a=1, host=1, above=""):
        launch = f"void launch(float* p) {{ a<<<{host}, 1>>>(p); }}\n"
        self.write("a.cu", above + heavy("a", a) + heavy("b") + heavy("c") + launch)

    def test_an_edit_runs_only_what_it_reaches(self):
        self.source()
        self.compile(*COMMAND)
        self.compile(*COMMAND, level="a hit")
        for edit, expected in (
            ({"a": 2}, ["check", "group", "ptxas"]),
            ({"a": 2, "host": 2}, ["cudafe++", "host"]),
            ({"a": 2, "host": 2, "above": "\n\n"}, ["cudafe++"]),
        ):
            self.source(**edit)
            self.assertEqual(steps_run(self.compile(*COMMAND)), expected)
            self.assert_as_clean(*COMMAND)

    def test_an_edit_to_any_kind_of_body_gives_the_object_of_a_clean_build(self):
        text = """__host__ int both(); __device__ int both() { return A; }
struct Friend { friend __host__ __device__ int pal(); }; __device__ int pal() { return B; }
__device__ constexpr int constant() { return C; } int array[constant()];
template <class T> __device__ T helper(T x) { struct { int y; } z{D}; return x + z.y; }
template <class T> __global__ void k(T* p) { *p = helper([] { return E; }()); } int after;
__global__ void j(int* p) { *p = F; } int host() { k<<<1, 1>>>(array); return both() + pal(); }
"""
        flags = (*COMMAND, "-g", "-w", "--expt-relaxed-constexpr")
        values = dict.fromkeys("ABCDEF", 1)
        for edited in ("", *values):
            values[edited] = 2345
            self.write("a.cu", re.sub(r"\b[A-F]\b", lambda found: str(values[found[0]]), text))
            explanation = self.compile(*flags)
            self.assertEqual("cudafe++: cached" in explanation, edited in ("D", "E", "F"), edited)
            self.assert_as_clean(*flags)

    def test_an_edit_that_only_the_hosts_pass_refuses_is_refused(self):
        start = "#ifdef __CUDA_ARCH__\nconstexpr int on_device = 1;\n#define N 1\n#else\n#define N 0\n#endif\n"
        start += "template <int V> __device__ void f() { static_assert(V + FIRST > 0); }\n"
        start += "template <int V> __global__ void k() { f<V>(); SECOND; }\n"
        start += "void launch() { k<0><<<1, 1>>>(); }\n"
        for first, second in (("1", ""), ("N", ""), ("1", "(void)on_device"), ("1", "1 / N")):
            self.write("a.cu", start.replace("FIRST", first).replace("SECOND", second))
            flags = (*COMMAND, "-diag-suppress=177")
            self.assertEqual(self.launch(*flags)[:2], self.attempt(NVCC, *flags)[:2])

    def test_lines_count_where_the_hosts_code_records_them(self):
        for text, flags in (("int line() { return __builtin_LINE(); }", []), ("int x;", ["-g"])):
            for above in ("", "\n"):
                self.write("a.cu", above + text)
                self.assertIn("host", steps_run(self.compile(*COMMAND, *flags)))
            self.assert_as_clean(*COMMAND, *flags)

    def test_random_edits_give_the_object_of_a_clean_build(self):
        choose = random.Random(26)
        pieces = (
            lambda n, v: f"__global__ void k{n}(float* p) {{ *p = shared(*p) + {v}; }}\n",
            lambda n, v: heavy(f"k{n}", v),
            lambda n, v: f"__device__ int v{n} = {v}; __global__ void k{n}() {{ ++v{n}; }}\n",
            lambda n, v: (
                f"namespace {{ {kernel(f'k{n}', v)} }} void h{n}() {{ k{n}<<<1, 1>>>(0); }}\n"
            ),
            lambda n, v: f"void h{n}() {{ any<{v}><<<1, 1>>>(); }}\n",
            lambda n, v: f"__global__ void k{n}(int x) {{ assert(x != {v}); }}\n",
            lambda n, v: "\n" * v,
        )
        parts = [choose.choice(pieces)(n, 1) for n in range(7)]
        for _ in range(100 if STRESS else 4):
            n = choose.randrange(len(parts))
            parts[n] = choose.choice(pieces)(n, choose.randrange(1, 9))
            shared = f"__device__ float shared(float x) {{ return x * {choose.choice('2223')}; }}\n"
            self.write(
                "h.h", shared + "template <int N> __global__ void any() { __nanosleep(N); }\n"
            )
            self.write("a.cu", '#include <cassert>\n#include "h.h"\n' + "".join(parts))
            self.assertNotIn("whole steps", self.compile(*COMMAND, level=""))
            self.assert_as_clean(*COMMAND)

    def test_a_header_that_appears_earlier_in_the_search_is_seen(self):
        self.write("in/a.cu", '#include "kbuild_v.h"\n' + kernel("k", "V"))
        command = "-ptx", "in/a.cu", "-Ifirst", f"-I{self.dir}/second"
        for value, folder in enumerate(("second", "first", "in"), 101):
            self.write(f"{folder}/kbuild_v.h", f"#define V {value}")
            self.compile(*command)
            self.assertIn(str(value), (self.dir / "a.ptx").read_text())

    def test_flags_from_files_and_the_environment_count(self):
        self.write("a.cu", kernel("k", "V"))
        for value in ("101", "102"):
            self.write("flags", f"-DV={value}")
            self.compile("-ptx", "a.cu", "-optf", "flags")
            self.assertIn(value, (self.dir / "a.ptx").read_text())
            self.compile("-ptx", "a.cu", env={"NVCC_PREPEND_FLAGS": f"-DV=-{value}"})
            self.assertIn("-" + value, (self.dir / "a.ptx").read_text())

    def test_the_time_is_never_taken_from_the_cache(self):
        self.write("a.cu", "const char* when = __TIME__;")
        for _ in range(2):
            self.compile(*COMMAND)


class Checkouts(LauncherCase):
    def build_in(self, checkout, text, *flags, level):
        root = self.dir / checkout
        self.write(f"{checkout}/include/v.h", "#define V 1\n")
        self.write(f"{checkout}/src/a.cu", "#include <v.h>\n" + text)
        (root / "build").mkdir(exist_ok=True)
        command = "-c", root / "src/a.cu", f"-I{root}/include", "-MMD", *flags
        run = self.launch(*command, cwd=f"{checkout}/build")
        self.assertIn(": " + level, run.explanation)
        self.assertIn(f"{root}/include/v.h", (root / "build/a.d").read_text())
        return run, (root / "build/a.o").read_bytes()

    def test_they_share_results_that_record_no_path(self):
        text = "namespace { " + kernel("k", "V") + "}\nvoid f() { int z; k<<<1, 1>>>(0); }"
        _, first = self.build_in("one", text, level="in slices")
        run, second = self.build_in("deeper/two", text, level="a hit")
        self.assertTrue(first == second)
        self.assertIn(f"{self.dir}/deeper/two/src/a.cu(4): warning", run.messages)

    def test_an_object_that_records_its_path_shares_only_its_kernels(self):
        for value, text, flags in (
            (1, "const char* f() { return __FILE__; }", []),
            (2, "", ["-g"]),
        ):
            text += kernel("k", value)
            self.build_in("one", text, *flags, level="in slices")
            run, bytes = self.build_in("two", text, *flags, level="in slices")
            self.assertEqual(steps_run(run.explanation), ["cudafe++", "host"])
            self.assertIn(b"/two/src", bytes)
            self.assertNotIn(b"/one/src", bytes)
            self.build_in("one", text, *flags, level="a hit")


class Faults(LauncherCase):
    def setUp(self):
        super().setUp()
        self.write("a.cu", heavy("a") + heavy("b"))

    def test_a_damaged_cache_changes_nothing(self):
        self.compile(*COMMAND)
        right = (self.dir / "a.o").read_bytes()
        for damage in (lambda old: old[: len(old) // 2], lambda old: old[:-20] + b"x" + old[-19:]):
            for path in (self.dir / "cache").rglob("*"):
                if path.is_file():
                    path.write_bytes(damage(path.read_bytes()))
            self.compile(*COMMAND)
            self.assertTrue((self.dir / "a.o").read_bytes() == right)
        self.kbuild("cache", "stats")

    def test_a_cache_or_a_setting_that_cannot_be_used_means_a_plain_compile(self):
        for env in ({"KBUILD_CACHE_DIR": str(self.dir / "a.cu/cache")}, {"KBUILD_JOBS": "many"}):
            run = self.launch(*COMMAND, env=env)
            self.assertEqual(run.status, 0, run)
            self.assertIn("kbuild: warning: ", run.messages)
            self.assertEqual(self.program("a.o", runs_main=False).modules, 1)
            (self.dir / "a.o").unlink()

    def test_a_killed_command_leaves_the_old_object_or_the_new_one(self):
        began = time.monotonic()
        self.compile(*COMMAND)
        seconds, right = time.monotonic() - began, (self.dir / "a.o").read_bytes()
        shutil.rmtree(self.dir / "cache")
        for share in (0.1, 0.3, 0.4, 0.4):
            self.write("a.o", "old")
            process = self.start(KBUILD, NVCC, *COMMAND)
            time.sleep(seconds * share)
            process.send_signal(signal.SIGKILL)
            process.communicate()
            self.assertTrue((self.dir / "a.o").read_bytes() in (b"old", right))
        self.compile(*COMMAND, level="")
        self.assertTrue((self.dir / "a.o").read_bytes() == right)

    def test_an_object_that_cannot_be_written_whole_is_not_written(self):
        self.compile(*COMMAND)
        (self.dir / "a.o").unlink()
        run = self.attempt("sh", "-c", 'ulimit -f 20; exec "$@"', "sh", KBUILD, NVCC, *COMMAND)
        self.assertNotEqual(run.status, 0)
        self.assertEqual([path.name for path in self.dir.glob("*") if path.is_file()], ["a.cu"])

    def test_many_launchers_at_once(self):
        self.write("a.cu", kernel("k", "V"))
        count = 64 if STRESS else 16
        running = [
            self.start(KBUILD, NVCC, *COMMAND, f"-DV={i % 2}", "-o", f"{i}.o") for i in range(count)
        ]
        self.assertEqual({(one.communicate()[0], one.returncode) for one in running}, {("", 0)})
        objects = [(self.dir / f"{i}.o").read_bytes() for i in range(count)]
        self.assertEqual([len({*objects[0::2]}), len({*objects[1::2]}), len({*objects})], [1, 1, 2])
        counts = re.findall(r"(?:hits|in slices) +(\d+)", self.kbuild("cache", "stats"))
        self.assertEqual(sum(map(int, counts)), count)
        self.assertEqual(list((self.dir / "tmp").iterdir()), [])


if __name__ == "__main__":
    unittest.main()
