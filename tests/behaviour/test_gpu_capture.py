"""Saving and replaying calls on a real GPU, and timing two builds there."""

import importlib.util
import json
import sys
import unittest

from harness import SOURCES
from manual import ManualCase

if (
    not importlib.util.find_spec("torch")
    or not importlib.import_module("torch").cuda.is_available()
):
    print("skipped: there is no GPU, or no PyTorch")
    sys.exit(77)

PROGRAM = """import kbuild, torch
k, one = kbuild.load_package("out").saved, {"grid": 1, "block": 1}
x, y = torch.randn(2, 2, 3, device="cuda")
numbers = 3 * torch.arange(9, dtype=torch.int32, device="cuda")
with torch.cuda.stream(side := torch.cuda.Stream()):
    side.wait_stream(torch.cuda.default_stream())
    torch.cuda._sleep(50_000_000)
    x.add_(1)
    k.twice(x, y, seed=0)
side.synchronize()
k.smear(numbers[1:6], numbers[2:7], 5, **one)
k.work(dict(in_=[x, x[1]], out=y, big=1, turn="left", small=-3, gain=0.5), 1.0, **one)
k.leveled.write_variable("level", b"1234")
k.leveled(numbers[:1])
k.hidden(torch.tensor([x.data_ptr()], device="cuda"), 0, **one)
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    k.twice(x[:1], y[:1], seed=0)
graph.replay()
assert y[0].equal(2 * x[0])
"""
# Its time is in step with PERCENT.
SPIN = """#include <kbuild/kernel.cuh>
__global__ void spin(float* x, int rounds) {
  float value = x[threadIdx.x];
  _Pragma("unroll 1") for (int i = 0; i < rounds * PERCENT; ++i) value = value * 0.5f + 1;
  x[threadIdx.x] = value;
}
KBUILD_KERNEL(spin, "(x[32], rounds) grid(1) block(32)");
"""


class Capture(ManualCase):
    def test_the_manuals_page(self):
        self.assertEqual(self.follow("docs/replay.md", has_gpu=True), 8)

    def test_calls_replay_to_the_same_bits_and_an_off_by_one_does_not(self):
        self.build(SOURCES / "saved.cu", "--", "-w", arch="native")
        output = self.run_command(sys.executable, "-c", PROGRAM, env={"KBUILD_CAPTURE": "*"})
        self.assertRegex(output, "addresses holds an address[^$]*a graph is being captured")
        calls = sorted((self.dir / "kbuild-calls").iterdir())
        self.assertEqual(len(calls), 4, output)
        for call in calls:
            artifact = f"out/p/{call.name.removesuffix('-1')}.bin"
            self.assertIn("bit for bit", self.kbuild("run", artifact, "--call", call))
        self.build(SOURCES / "saved.cu", "-DSHORT_BY=1", "--", "-w", arch="native")
        replay = ("run", "out/p/saved__twice.bin", "--call", "kbuild-calls/saved__twice-1")
        self.assertIn("1 of 6 elements differ", self.kbuild(*replay, status=1))

    def test_a_build_is_as_fast_as_itself_and_three_percent_more_work_shows(self):
        for percent in ("100", "103"):
            self.build(self.write("a.cu", SPIN), f"-DPERCENT={percent}", out=percent, arch="native")

        def differs(own):
            artifacts = (f"{own}/p/a__spin.bin", "--against", "100/p/a__spin.bin")
            report = self.kbuild("run", *artifacts, "x=ones", "rounds=40", "--bench", "--json")
            return json.loads(report)["duel"]["differs"]

        self.assertLessEqual(sum(differs(100) for _ in range(20)), 1)
        self.assertTrue(differs(103))


if __name__ == "__main__":
    unittest.main()
