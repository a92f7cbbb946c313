"""Kills, races, full disks and failing compilers."""

import ctypes
import io
import os
import random
import resource
import shutil
import signal
import struct
import time
import unittest
from pathlib import Path

from harness import KBUILD, STRESS, Case, kernel, tree

BUILD = (KBUILD, "build", "src", "-p=p", "--arch=sm_90")

# A background job ignores Ctrl-C, and its children would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Faults(Case):
    def write_sources(self, version):
        for i in range(4):
            text = kernel("a", f"{version} + {i}") + kernel(f"only_{version}")
            self.write(f"src/s{i}.cu", "#include <cuda_fp16.h>\n" + text)

    def workers(self, argument=b""):
        """The ids of the processes that have this test's environment, and that argument."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                is_ours = bytes(self.dir / "cache") in (process / "environ").read_bytes()
                if is_ours and argument in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
            except OSError:
                pass
        return found

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def assert_no_litter(self):
        self.assertEqual([*(self.dir / "tmp").iterdir(), *self.dir.glob("cache/work/*")], [])

    def test_a_build_killed_at_any_moment(self):
        choose = random.Random(6)
        whole = set()
        for version in (0, 1):
            self.write_sources(version)
            started = time.monotonic()
            self.run_command(*BUILD, f"-o=clean{version}")
            duration = time.monotonic() - started
            whole |= set(tree(self.dir / f"clean{version}").items())
        for trial in range(200 if STRESS else 12):
            self.write_sources(trial % 2)
            is_cold = choose.random() < 0.6
            if is_cold:
                shutil.rmtree(self.dir / "cache")
            build = self.start(*BUILD, "-o=out")
            time.sleep(choose.uniform(0, duration if is_cold else 0.015))
            build.send_signal(choose.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
            build.communicate()
            self.wait_until(lambda: not self.workers())
            left = {item for item in tree(self.dir / "out").items() if item[0].endswith(".bin")}
            self.assertTrue(left <= whole)
            self.run_command(*BUILD, "-o=out")
            self.assert_same_tree("out", f"clean{trial % 2}")
            self.assert_no_litter()

    def test_eight_builds_at_once(self):
        for version in range(20 if STRESS else 2):
            self.write_sources(version)
            for build in [self.start(*BUILD, "-o=out") for _ in range(8)]:
                output = build.communicate()[0]
                self.assertEqual(build.returncode, 0, output)
            self.run_command(*BUILD, f"-o=clean{version}", "--no-cache")
            self.assert_same_tree("out", f"clean{version}")
            self.assert_no_litter()

    def test_a_load_during_a_rebuild_sees_a_whole_artifact(self):
        """That holds if all that ever happens to its name is that a finished file is renamed to it."""
        written, renamed_away, renamed_to, created, deleted = 0x2, 0x40, 0x80, 0x100, 0x200
        self.write_sources(0)
        self.run_command(*BUILD, "-o=out")
        libc = ctypes.CDLL(None)
        watcher = libc.inotify_init1(os.O_NONBLOCK)
        self.addCleanup(os.close, watcher)
        kinds = written | renamed_away | renamed_to | created | deleted
        libc.inotify_add_watch(watcher, bytes(self.dir / "out/p"), kinds)
        self.write_sources(1)
        self.run_command(*BUILD, "-o=out")
        events, by_name = io.BytesIO(os.read(watcher, 1 << 20)), {}
        while header := events.read(16):
            _, kind, _, size = struct.unpack("iIII", header)
            by_name.setdefault(events.read(size).rstrip(b"\0"), []).append(kind)
        self.assertEqual(by_name[b"s3__a.bin"], [renamed_to])

    def test_a_failing_assembler_stops_only_its_source(self):
        self.write("src/good.cu", kernel())
        self.write("src/bad.cu", kernel("doomed"))
        causes = {
            "kill -SEGV $$": "ptxas crashed",
            "kill -KILL $$": "lack of memory",
            "sleep 600": "--timeout",
        }
        for action, cause in causes.items():
            self.wrap_toolkit(ptxas=f"grep -qs doomed unit0.ptx && {action}")
            output = self.build("src", "--timeout", "5", status=1)
            self.assertIn(cause, output)
            self.assertIn("src/bad.cu failed", output)
            self.assertEqual(self.files(), ["bad.failed", "good__k.bin"])
            self.assertEqual(self.workers(), [])

    def start_stuck_build(self, *options):
        """Gives the build, and the worker that is busy with bad.cu."""
        self.write("src/good.cu", kernel())
        doubling = "".join(f"#define M{i + 1} M{i} + M{i}\n" for i in range(40))
        self.write("src/bad.cu", f"#define M0 1\n{doubling}#if M40\n#endif\n")
        build = self.start(*BUILD, "-o=out", "--backend=nvrtc", "-j1", *options)
        self.wait_until(lambda: self.workers(b"--internal-nvrtc"))
        return build, self.workers(b"--internal-nvrtc")[0]

    def test_nvrtc_hangs_or_crashes(self):
        for cause, options in (("--timeout", ["--timeout=3"]), ("NVRTC crashed", [])):
            build, worker = self.start_stuck_build(*options)
            if not options:
                os.kill(worker, signal.SIGABRT)
            output = build.communicate()[0]
            self.assertIn(cause, output)
            self.assertIn("src/bad.cu could not be compiled", output)
            self.assertEqual(self.files(), ["bad.failed", "good__k.bin"])

    def test_an_interrupt_stops_a_busy_worker(self):
        build, _ = self.start_stuck_build()
        build.send_signal(signal.SIGINT)
        build.communicate()
        self.wait_until(lambda: not self.workers())
        self.assertEqual(self.files(), [])
        self.assert_no_litter()

    def test_a_build_that_writes_nothing_still_clears_a_killed_builds_folder(self):
        build, _ = self.start_stuck_build()
        (folder,) = self.dir.glob("cache/work/*")
        build.kill()
        build.communicate()
        self.wait_until(lambda: not self.workers())
        self.build("src/good.cu")
        folder.mkdir()
        self.assertIn("1 cached", self.build("src/good.cu"))
        self.assert_no_litter()

    def test_a_full_disk_names_the_source_and_leaves_nothing_outdated(self):
        self.write("src/small.cu", kernel())
        self.write("src/large.cu", kernel())
        self.build("src")
        self.write(
            "src/large.cu", "__device__ int table[50000] = {1};\n" + kernel(value="table[*out]")
        )

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        for _ in ("while compiling", "while publishing from the cache"):
            self.assertIn("src/large.cu", self.build("src", preexec_fn=limit, status=1))
            self.assertEqual(self.files(), ["large.failed", "small__k.bin"])
            self.build("src", out="roomy")
        self.build("src")
        self.assert_same_tree("out", "roomy")

    def test_a_read_only_output_folder(self):
        self.write("a.cu", kernel())
        (self.dir / "out/p").mkdir(parents=True, mode=0o555)
        # Root may write anywhere, until it gives that up.
        humble = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
        output = self.run_command(
            *humble, KBUILD, "build", "a.cu", "-o=out", "-p=p", "--arch=90", status=1
        )
        self.assertIn("a__k.bin: Permission denied", output)
        self.assertIn("a.cu could not be written", output)


class OtherPeoplesFiles(Case):
    def test_they_are_neither_pruned_nor_overwritten(self):
        self.build(self.write("old.cu", kernel()))
        shutil.copy(self.dir / "out/p/old__k.bin", self.dir / "out/p/old__backup.bin")
        for name in ("a__k.bin", "notes.failed", "0" * 32 + ".unit"):
            self.write(f"out/p/{name}", "mine")
        (self.dir / "out/p/b__k.bin").symlink_to(self.write("precious", "mine"))
        before = tree(self.dir / "out/p")
        output = self.build(
            self.write("a.cu", kernel()), self.write("b.cu", kernel()), "--prune", status=1
        )
        self.assertEqual(output.count("is in the way, and kbuild did not write it"), 2)
        after = tree(self.dir / "out/p")
        self.assertEqual(
            [n for n in before if before[n] != after.get(n) and n[0] != "."], ["old__k.bin"]
        )

    def test_one_put_in_an_artifacts_place_is_not_pruned(self):
        self.build(self.write("a.cu", kernel()))
        theirs = self.write("out/p/a__k.bin", "my notes")
        self.build(self.write("b.cu", kernel()), "--prune")
        self.assertEqual(theirs.read_text(), "my notes")

    def test_a_damaged_artifact_is_rebuilt(self):
        self.build(self.write("a.cu", kernel()))
        artifact = self.dir / "out/p/a__k.bin"
        whole = artifact.read_bytes()
        for damaged in (
            b"",
            whole[:2],
            whole[:100],
            b"x" + whole[1:],
            whole[:-1] + b"x",
            bytes(len(whole)),
        ):
            artifact.write_bytes(damaged)
            self.build("a.cu")
            self.assertEqual(artifact.read_bytes(), whole)

    def test_commands_do_not_write_over_other_files(self):
        self.build(self.write("a.cu", kernel()))
        for command in ("pack", "header"):
            self.assertIn("is in the way", self.kbuild(command, "out", "-o", "a.cu", status=1))
        self.assertIn("is in the way", self.build("a.cu", "--trace", "a.cu", status=1))
        self.build("a.cu", "--stamp", "a.cu")
        self.assertEqual((self.dir / "a.cu").read_text(), kernel())

    def test_no_name_leads_outside_the_package(self):
        self.write(
            "a.cu", f'#include <kbuild/kernel.cuh>\n{kernel()}KBUILD_KERNEL_AS(../../x, "", k);'
        )
        self.build("a.cu")
        self.assertEqual(self.files(), ["a________x.bin"])
        self.assertIn("is one name", self.kbuild("build", "a.cu", "-o=out", "-p=../up", status=2))


if __name__ == "__main__":
    unittest.main()
