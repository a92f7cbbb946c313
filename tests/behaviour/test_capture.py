"""Saving calls, and replaying them. The fake GPU runs the kernels on the CPU."""

import json
import os
import shutil
import stat
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
from harness import FAKE_GPU, PROJECT, SOURCES, Case
from on_cpu import library_for

SAVED = SOURCES / "saved.cu"
KERNELS = "twice smear work leveled mapped lookup<1> lookup<2> lookup<3>".split()
PRELUDE = """import ctypes as c, kbuild, numpy as np
k, one = kbuild.load_package("out").saved, {"grid": 1, "block": 1}
x, y = np.arange(6, dtype="f").reshape(2, 3), np.zeros((2, 3), "f")
cuda, context, address = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_uint64()
cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0), cuda.cuCtxPushCurrent_v2(context)
cuda.cuMemAlloc_v2(c.byref(address), c.c_size_t(64))
"""
# Each launch takes as long as its block is large, give or take 2%, and the clock drifts.
NOISY_CLOCK = """
#include <random>
const bool is_set = [] {
  fake::settings().unspent_microseconds = 0;
  fake::settings().on_launch = [random = std::mt19937(std::atoi(std::getenv("SEED"))), drift = 1.0](const fake::Launch& launch) mutable {
    fake::spend(launch.block[0] * (drift *= 1.00002) * std::normal_distribution(1.0, 0.02)(random));
  };
  return true;
}();
"""


class Capture(Case):
    @classmethod
    def setUpClass(cls):
        cls.shared = Path(tempfile.mkdtemp(prefix="kbuild-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.shared)
        cls.library = library_for([SAVED], KERNELS, cls.shared / "kernels.so")

    def setUp(self):
        super().setUp()
        self.env.update(FAKE_GPU, KBUILD_CACHE_DIR=str(self.shared / "cache"))
        self.build(SAVED, "--", "-w")
        self.env["LD_PRELOAD"] = self.library

    def capture(self, script, pattern="*", **settings):
        env = {"KBUILD_CAPTURE": pattern, "KBUILD_CAPTURE_DIR": "calls"}
        env.update({f"KBUILD_CAPTURE_{name}": value for name, value in settings.items()})
        return self.run_command(sys.executable, "-c", PRELUDE + script, env=env)

    def replay(self, kernel, *options, number=1, **more):
        call = f"calls/saved__{kernel}-{number}"
        return self.kbuild("run", f"out/p/saved__{kernel}.bin", "--call", call, *options, **more)

    def calls(self):
        return sorted(os.listdir(self.dir / "calls")) if (self.dir / "calls").exists() else []

    def index(self, name):
        return json.loads((self.dir / "calls" / name / "call.json").read_text())

    def test_a_call_is_a_private_folder_that_numpy_reads(self):
        self.capture("k.twice(x, y, seed=-5, block=4)")
        folder, call = self.dir / "calls/saved__twice-1", self.index("saved__twice-1")
        self.assertEqual((call["format"], call["kernel"]), (1, "p::saved::twice"))
        self.assertEqual(call["options"], {"block": [4, 1, 1]})
        self.assertEqual([call["arguments"][name] for name in ("rows", "d", "seed")], [2, 3, -5])
        after = np.load(folder / call["arguments"]["y"]["after"])
        self.assertEqual(after.tolist(), [[0, 2, 4], [6, 8, 10]])
        self.assertEqual(np.load(folder / call["arguments"]["y"]["before"]).sum(), 0)
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
        self.assertEqual(modes, {0o700, 0o600})
        self.assertRegex(
            self.replay("twice"), r"block\(4, 1, 1\)[^$]*y: all 6 elements match, bit for bit"
        )

    def test_the_first_call_of_each_shape_is_saved_within_the_budget(self):
        script = "for seed in range(3): k.twice(x, y, seed=seed), k.twice(x[:1], y[:1], seed=seed), k.leveled(np.zeros(1, 'i'))"
        self.capture(script, "nothing, saved::tw*")
        self.assertEqual(self.calls(), ["saved__twice-1", "saved__twice-2"])
        self.capture(script, "twice", COUNT="2")
        self.assertEqual(len(self.calls()), 6)
        output = self.capture(script + "\nprint(y.sum())", "twice", SIZE="17K")
        self.assertEqual((output.count("would pass 17"), len(self.calls())), (1, 6), output)
        self.assertTrue(output.endswith("30.0\n"))
        self.assertIn("KBUILD_CAPTURE_SIZE is 'lots'", self.capture(script, SIZE="lots"))

    def test_an_off_by_one_is_found_though_the_output_held_the_result(self):
        self.capture("k.twice(x, 2 * x, seed=0)")
        self.replay("twice")
        edited = self.write("edited.cu", f'#define SHORT_BY 1\n#include "{SAVED}"')
        env = {"LD_PRELOAD": library_for([edited], ["twice"], self.dir / "edited.so")}
        output = self.replay("twice", status=1, env=env)
        self.assertIn("y: 1 of 6 elements differ; the worst is at 5 (1, 2): ", output)
        self.assertRegex(
            self.replay("twice", "x=ones", "d=2"), r"left aside[^$]*y = f32\[2, 2\] \{2, 2, 2, 2\}"
        )

    def test_buffers_that_overlapped_still_do(self):
        self.capture("a = np.arange(0, 90, 10, dtype='i'); k.smear(a[1:6], a[2:7], 5, **one)")
        self.assertIn("{11, 12, 13, 14, 15}", self.replay("smear"))
        np.save(self.dir / "calls/saved__smear-1/from.npy", np.arange(5, dtype="i"))
        self.assertIn("it overlaps from, but", self.replay("smear", status=1))

    def test_a_struct_comes_back_whole(self):
        self.capture(
            "k.work(dict(in_=[x, x[1]], out=y, big=2**64 - 1, turn='left', small=-3, gain=1e-3), -0.0, **one)"
        )
        arguments = self.index("saved__work-1")["arguments"]
        self.assertEqual((arguments["task.unused"], arguments["task.small"]), (None, -3))
        self.assertIn("task.out = f32[6] {-7, 615.5, 0", self.replay("work"))

    def test_variables_are_restored_unless_they_are_the_sources_own(self):
        self.capture("k.leveled.write_variable('level', b'1234'); k.leveled(np.zeros(1, 'i'))")
        variables = self.index("saved__leveled-1")["variables"]
        self.assertEqual(
            {name: "is_initial" in one for name, one in variables.items()},
            {"level": False, "table": True},
        )
        output = self.replay("leveled")
        self.assertIn("the bytes of level: all 4 elements match", output)
        self.assertNotIn("table", output)

    def test_tensor_maps_are_made_again(self):
        script = """from fake_arrays import SlowArray
tiles = kbuild.TensorMap(SlowArray(np.ones((4, 32), "e")[:, :16]), (2, 16), swizzle=32)
k.mapped(tiles, {"map": tiles, "n": 3}, np.zeros(1, "i"), **one)"""
        self.env["PYTHONPATH"] += ":" + os.path.dirname(os.path.abspath(__file__))
        self.capture(script)
        saved = self.index("saved__mapped-1")["arguments"]["maps.map"]
        self.assertEqual(
            (saved["type"], saved["map"]["strides"], saved["map"]["swizzle"]),
            ("f16", [32, 1], "32"),
        )
        self.assertIn("maps.map: all 112 elements match", self.replay("mapped"))

    def test_what_cannot_be_saved_whole_is_told_once_and_runs(self):
        in_graph = "stream = c.c_void_p(); cuda.cuStreamCreateWithPriority(c.byref(stream), 1, 0); cuda.cuStreamBeginCapture_v2(stream, 0)\n"
        for prelude, call, reason in (
            ("", "k.follow([x], y, **one)", "table_of holds pointers"),
            ("", "k.hidden(np.array([0, address.value]), 0, **one)", "addresses holds an address"),
            ("", "k.hidden(np.zeros(2, 'l'), address.value, **one)", "address holds an address"),
            (
                "",
                "k.work(bytes(address) * 3 + bytes(24), 1, **one)",
                "the extent of task.in[0] is unknown",
            ),
            (
                "",
                "k.mapped(bytes(128), bytes(192), np.zeros(1, 'i'), **one)",
                "map was not made by kbuild",
            ),
            (in_graph, "k.twice(x, y, seed=0, stream=stream.value)", "a graph is being captured"),
        ):
            output = self.capture(f"{prelude}{call}\n{call}\nprint('goes on')")
            self.assertEqual((output.count(reason), self.calls()), (1, []), output)
            self.assertTrue(output.endswith("goes on\n"))

    def test_a_folder_that_cannot_be_written_harms_nothing(self):
        script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)); k.twice(x, y, seed=0); print(y.sum())"
        self.assertRegex(self.capture(script), "not saved: .*too large\n30.0")
        self.assertEqual(self.calls(), [])
        self.write("file", "")
        self.assertRegex(self.capture(script, DIR="file/calls"), "not saved: .*\n30.0")

    def test_a_damaged_call_is_named(self):
        self.capture("k.twice(x, y, seed=0)")
        folder = self.dir / "calls/saved__twice-1"
        text, data = (folder / "call.json").read_text(), (folder / "x.npy").read_bytes()
        for name, contents, message in (
            ("call.json", text[:-20], "cannot read the saved call"),
            ("call.json", text.replace('"format": 1', '"format": 2'), "it has format 2"),
            ("call.json", text.replace('"after"', '"aftr"'), '"aftr", which is not one of'),
            ("call.json", text.replace("y-after", "gone"), "gone.npy"),
            ("call.json", text.replace('"d": 3', '"d": 2'), "with d = 2"),
            ("call.json", "[]", "no saved call"),
            ("x.npy", data[:-1], "truncated"),
        ):
            (folder / "call.json").write_text(text)
            self.write(folder / name, contents)
            self.assertIn(message, self.replay("twice", status=1))
        self.write(folder / "x.npy", data)
        self.write(folder / "call.json", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
        self.replay("twice")

    def test_a_call_can_be_written_by_hand_and_a_stored_one_opens(self):
        call = {
            "format": 1,
            "arguments": {
                "x": {"before": "x.npy"},
                "y": {"before": "x.npy", "after": "y.npy"},
                "seed": 0,
            },
        }
        folder = self.write("calls/saved__twice-1/call.json", json.dumps(call)).parent
        np.save(folder / "x.npy", np.ones((2, 2), "f"))
        np.save(folder / "y.npy", np.full((2, 2), 2.001))
        self.replay("twice", status=1)
        self.replay("twice", "--rtol=1e-3")
        for stored in sorted((PROJECT / "tests/compatibility/calls_1").glob("saved__*")):
            artifact = f"out/p/{stored.name.removesuffix('-1')}.bin"
            self.assertIn("bit for bit", self.kbuild("run", artifact, "--call", stored))
        self.assertEqual(stored.name, "saved__work-1")

    def test_the_tuner_takes_saved_calls_and_arrays(self):
        data = (
            "index, x, y = np.array([5, 77, 9], 'i'), np.arange(100, dtype='f'), np.zeros(3, 'f')\n"
        )
        self.capture(data + "k.lookup(index, x, y)", "lookup")
        self.kbuild("tune", "out", "--calls", "calls", "-o", "saved.tuning")
        tune = "kbuild.tune('out', 'lookup', dict(index=index.reshape(3, 1), x=x), output='own.tuning')"
        self.run_command(sys.executable, "-c", PRELUDE + data + tune)
        for name in ("saved.tuning", "own.tuning"):
            text = (self.dir / name).read_text()
            self.assertRegex(text, r"shape .*n=3")
            self.assertRegex(
                text, r"lookup_2 +\w+ +\d.*\nlookup_3 +\w+ +rejected at n=3: y: 1 of 3"
            )

    def test_two_builds_are_timed_in_turns(self):
        for block in (100, 103):
            self.build(
                SAVED, f"--contract=smear=grid(1) block({block})", "--", "-w", out=str(block)
            )
        clock = library_for([self.write("clock.cpp", NOISY_CLOCK)], [], self.dir / "clock.so")

        def duel(own, seed):
            artifacts = (f"{own}/p/saved__smear.bin", "--against", "100/p/saved__smear.bin")
            env = {"LD_PRELOAD": clock, "SEED": str(seed)}
            return json.loads(
                self.kbuild(
                    "run", *artifacts, "from=1", "to=2", "n=1", "--bench", "--json", env=env
                )
            )["duel"]

        self.assertEqual([duel(100, seed)["differs"] for seed in range(20)], [False] * 20)
        for slower in (duel(103, seed) for seed in range(5)):
            self.assertTrue(slower["differs"])
            self.assertLess(abs(slower["ratio"] - 1.03), 2 * slower["uncertainty"], slower)

    def test_watching_builds_and_replays_on_each_save(self):
        self.capture("k.twice(x, y, seed=0)")
        self.write("extra.cuh", "")
        self.write("saved.cu", '#include "extra.cuh"\n' + SAVED.read_text())
        self.build("saved.cu", "--prune", "--pack=a.kpack", "--", "-w")
        pack = (self.dir / "a.kpack").read_bytes()
        watcher = self.start(
            os.environ["KBUILD"],
            "run",
            "../out/p/saved__twice.bin",
            "--call",
            "../calls/saved__twice-1",
            "--watch",
            cwd="tmp",
        )
        self.addCleanup(watcher.communicate)
        self.addCleanup(watcher.kill)

        def verdict():
            lines = [watcher.stdout.readline()]
            while lines[-1] and "watching" not in lines[-1]:
                lines.append(watcher.stdout.readline())
            return "".join(lines)

        self.assertIn("kbuild: passed", verdict())
        for text, expected in (
            ("nonsense", "the build FAILED"),
            ("#define seed other\n", "kbuild: passed"),
        ):
            time.sleep(0.05)
            self.write("extra.cuh", text)
            self.assertIn(expected, verdict())
        self.write("saved.cu", SAVED.read_text().replace("y[rows, d], rows", "y[d, rows], rows"))
        self.assertRegex(verdict(), r"\[d, rows\][^$]*kbuild: FAILED")
        self.assertEqual((self.dir / "a.kpack").read_bytes(), pack)


if __name__ == "__main__":
    unittest.main()
