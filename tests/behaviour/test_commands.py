"""The command line, apart from what it compiles."""

import os
import pty
import shutil
import unittest

from harness import CXX, FAKE_GPU, KBUILD, NO_GPU, PROJECT, SANITIZED, SOURCES, Case, kernel

COMMANDS = ("build", "inspect", "run", "pack", "extract", "header", "cache", "doctor")


class Usage(Case):
    def test_help_is_ours_alone(self):
        self.assertRegex(self.kbuild("--version"), r"^kbuild \d+\.\d+\.\d+\n$")
        for command in COMMANDS:
            self.assertIn(f"  {command} ", self.kbuild("--help"))
            text = self.kbuild(command, "--help")
            self.assertIn(f"Usage: kbuild {command}", text)
            self.assertNotRegex(text, "LLVM|Generic Options|help-list")

    def test_wrong_usage_is_status_2_with_the_next_step(self):
        self.write("a.cu", kernel())
        self.assertIn("did you mean 'build'", self.kbuild("biuld", status=2))
        self.assertIn("--prune", self.build("a.cu", "--prnue", status=2))
        self.assertIn("with -o", self.kbuild("build", "a.cu", "-p", "p", status=2))
        self.assertIn("not an architecture", self.build("a.cu", arch="hopper", status=2))
        self.assertIn("auto, nvrtc or nvcc", self.build("a.cu", "--backend", "clang", status=2))
        self.assertIn("-j", self.build("a.cu", "-j", "many", status=2))
        self.assertIn("no source or folder b.cu", self.build("b.cu", status=1))

    def test_the_default_architectures_are_the_visible_gpus_else_ptx(self):
        command = ("build", self.write("a.cu", kernel()), "-o=out", "-p=p")
        self.kbuild(*command, env=FAKE_GPU)
        self.assertEqual([i["arch"] for i in self.kernels()["a::k"]["images"]], ["sm_90", "sm_80"])
        self.assertIn("note: no GPU is visible", self.kbuild(*command, env=NO_GPU))
        self.assertEqual([i["arch"] for i in self.kernels()["a::k"]["images"]], ["compute_75"])

    def test_only_builds_some_kernels_and_keeps_the_rest(self):
        self.build(self.write("a.cu", kernel("gemm") + kernel("other")), "--only", "gem*")
        self.assertEqual(self.files(), ["a__gemm.bin"])
        self.build("a.cu", "--only", "a::other")
        self.assertEqual(self.files(), ["a__gemm.bin", "a__other.bin"])
        self.assertIn("matches no kernel", self.build("a.cu", "--only", "x", status=1))

    def test_progress_is_redrawn_on_a_terminal_and_plain_elsewhere(self):
        self.write("a.cu", kernel())
        self.assertRegex(
            self.build("a.cu"),
            r"^\[1/1\] a.cu \(nvcc\): 1 kernel\nkbuild: 1 kernel built, 0 cached, 0 sources failed, in [\d.]+ s\n$",
        )
        screen, terminal = pty.openpty()
        self.build("a.cu", "--no-cache", stdout=terminal, env={"TERM": "xterm"})
        self.assertIn(b"[1/1] 0 s left", os.read(screen, 4096))

    def test_a_missing_toolkit_says_where_it_looked(self):
        output = self.build(self.write("a.cu", kernel()), "--cuda-path", "nowhere", status=1)
        self.assertIn("--cuda-path: nowhere", output)

    def test_doctor_checks_everything(self):
        output = self.kbuild("doctor", env=NO_GPU)
        for line in (
            "ok +toolkit +CUDA",
            "ok +host compiler",
            "ok +cache",
            "ok +nvrtc build",
            "ok +nvcc build",
            "note +driver .*sees no GPU",
        ):
            self.assertRegex(output, line)
        # The fake GPU runs nothing.
        self.assertRegex(
            self.kbuild("doctor", env=FAKE_GPU, status=1), "PROBLEM nvcc launch .*wrong answer"
        )
        self.assertIn("--cuda-path or CUDA_HOME", self.kbuild("doctor", "--cuda-path=no", status=1))

    def test_the_jobserver_limits_the_compilers(self):
        for i in range(6):
            self.write(f"src/s{i}.cu", kernel(value=i))
        # Long enough to overlap however busy the machine is.
        self.wrap_toolkit(ptxas='case "$*" in *-arch*) sleep 1;; esac')
        for tokens in (1, 2):
            self.write(
                "Makefile",
                f"all:\n\t+{KBUILD} build src -o out -p p --arch 90 -j6 --no-cache --trace trace.json\n",
            )
            self.run_command("make", f"-j{tokens + 1}")
            spans = [
                (s["ts"], s["ts"] + s["dur"]) for s in self.spans("compile") + self.spans("ptxas")
            ]
            at_once = max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)
            self.assertEqual(at_once, tokens + 1)


class Artifacts(Case):
    def test_an_artifact_begins_as_its_newest_cubin_or_as_ptx(self):
        self.build(self.write("a.cu", kernel()), arch="80,90")
        self.assertIn(b"-arch sm_90", (self.dir / "out/p/a__k.bin").read_bytes()[:2500])
        self.build("a.cu", arch="compute_80")
        self.assertTrue((self.dir / "out/p/a__k.bin").read_bytes().startswith(b".version"))

    def test_inspect_shows_a_table_and_reports_damage(self):
        self.build(SOURCES / "annotated.cu")
        self.write("out/p/annotated__delete.bin", "text")
        output = self.kbuild("inspect", "out", status=1)
        self.assertRegex(
            output,
            r"p::annotated::saxpy\(i32 n, f32 a, const f32\* x, f32\* y\)\n.*\n.*\n  contract .*\n  sm_90 .*registers",
        )
        self.assertIn("annotated__delete.bin: it has no kbuild footer", output)

    def test_a_large_shared_unit_is_stored_once_in_a_folder_and_in_a_pack(self):
        kernels = "".join(kernel(name, "table[*out]") for name in "abc")
        for size in (100_000, 100_001):
            self.build(self.write("m.cu", f"__device__ int table[{size}] = {{1}};\n{kernels}"))
            self.assertEqual(sum(name.endswith(".unit") for name in self.files()), 1)
        self.kbuild("pack", "out/p", "-o", "p.kpack")
        self.assertLess((self.dir / "p.kpack").stat().st_size, 420_000)
        unplaced = [
            {n: {**k, "file": ""} for n, k in self.kernels(p).items()} for p in ("out", "p.kpack")
        ]
        self.assertEqual(*unplaced)
        shutil.copy(self.dir / "out/p/m__a.bin", self.dir)
        self.assertIn(
            "copy the package's whole folder", self.kbuild("inspect", "m__a.bin", status=1)
        )

    def test_a_file_past_the_size_limit_is_refused_unread(self):
        with open(self.dir / "huge.bin", "wb") as huge:
            huge.truncate(3 << 30)
        # A sanitizer needs terabytes of addresses.
        limit = [] if SANITIZED else ["prlimit", f"--as={1 << 30}"]
        output = self.run_command(*limit, KBUILD, "inspect", "huge.bin", status=1)
        self.assertIn("limit of 2.0 GiB", output)

    def test_a_header_changes_only_with_a_signature(self):
        inodes = []
        for text in (kernel(), kernel(value=2), "__global__ void k(float*) {}"):
            self.build(self.write("a.cu", text))
            self.kbuild("header", "out", "-o", "k.hpp")
            inodes.append((self.dir / "k.hpp").stat().st_ino)
        self.assertEqual([inodes[0] == inodes[1], inodes[1] == inodes[2]], [True, False])

    def test_wrong_calls_do_not_compile(self):
        self.build(
            *(
                SOURCES / f"{name}.cu"
                for name in ("annotated", "layouts", "templates", "dispatch", "parameters", "names")
            )
        )
        self.kbuild("header", "out", "-o", "k.hpp")

        def compiled(call, status):
            self.write(
                "use.cpp",
                '#include "k.hpp"\n'
                "namespace grid { struct Cell { double weight; int tag; }; }\n"
                "void f(kbuild::Stream& s, kbuild::Buffer<float>& x, const kbuild::Buffer<float>& c,"
                " kbuild::Buffer<double>& d, std::vector<float>& v, kbuild::Kernel k) {"
                f" using namespace p::annotated; {call}; }}",
            )
            return self.run_command(
                CXX,
                "-std=c++20",
                "-fsyntax-only",
                "-Wall",
                "-Werror",
                f"-I{PROJECT}/loader/include",
                "use.cpp",
                status=status,
            )

        compiled(
            "saxpy(s, 1, 2, c, x); p::annotated::grid::weigh(s, ::grid::Cell{}, nullptr, 1, 1, x, d)",
            0,
        )
        for call in (
            "saxpy(s, 1, c, x)",
            "saxpy(s, 1, 2, d, x)",
            "saxpy(s, 1, 2, x, c)",
            "saxpy(s, 1.5, 2, x, x)",
        ):
            output = compiled(call, 1)
            self.assertEqual(output.count("error:"), 1)
            self.assertNotIn("loader/include", output)
        self.assertIn("cannot take a host array or container", compiled("k.launch(s, v)", 1))


if __name__ == "__main__":
    unittest.main()
