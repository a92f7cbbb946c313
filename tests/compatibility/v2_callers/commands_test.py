"""The commands and options that release 1.1 added."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1]


class Released(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)

    def kbuild(self, words, *more, status=0):
        run = subprocess.run(
            [os.environ["KBUILD"], *words.split(), *more],
            cwd=self.dir,
            capture_output=True,
            text=True,
        )
        self.assertEqual(run.returncode, status, run.stderr)
        return run.stdout + run.stderr

    def architectures(self, place):
        kernels = json.loads(self.kbuild("inspect --json", place))
        return {one["kernel"]: [image["arch"] for image in one["images"]] for one in kernels}

    def test_sources_take_their_own_flags_and_families(self):
        (self.dir / "a.cu").write_text("template <class T> __global__ void k(T*, Count) {}")
        (self.dir / "b.cu").write_text("__global__ void own(Own) {}")
        self.kbuild(
            "build a.cu b.cu -o out -p p --arch 8.0 --flag -DCount=int --whole --no-cache"
            " --pack p.kpack --compress --header p.pyi",
            "--family=k=k<T> select(T: float, int)",
            *"--for b.cu --arch sm_90 -DOwn=int".split(),
        )
        self.assertEqual(
            self.architectures("p.kpack"),
            {"p::a::k_f32": ["sm_80"], "p::a::k_i32": ["sm_80"], "p::b::own": ["sm_90"]},
        )
        self.assertIn("own: ", (self.dir / "p.pyi").read_text())
        self.kbuild("extract p::b::own --from p.kpack --arch 90 -o k.cubin")
        self.assertEqual((self.dir / "k.cubin").read_bytes()[:4], b"\x7fELF")

    def test_the_options_for_a_remote_are_taken(self):
        (self.dir / "a.cu").write_text("__global__ void k() {}")
        self.kbuild(
            "build a.cu -o out -p p --arch sm_90 --cache-dir cache --remote off --remote-read-only"
            " --remote-exec --remote-platform A=b --remote-instance main --remote-headers headers"
            " --remote-ca ca --remote-cert cert --remote-key key --remote-jobs 4 --remote-timeout 5"
        )
        self.assertEqual(list(self.architectures("out")), ["p::a::k"])

    def test_a_tuning_prunes_a_pack(self):
        folder = FIXTURES / "v2_families"
        self.kbuild(
            "pack -o few.kpack --only-winners --tuning",
            folder / "kernels.tuning",
            folder / "tuned.kpack",
        )
        kept = self.architectures("few.kpack")
        self.assertIn("tuned::kernels::fill_f32_2_64", kept)
        self.assertLess(len(kept), 12)

    def test_the_options_for_tuning_are_taken(self):
        words = (
            "tune absent m=1,2 -o a.tuning --calls calls --reference a.bin --rtol 0.1 --atol 0.1"
            " --scratch s --cold --again --timeout 5 --device 0 --chart a.svg --pack a.kpack"
            " --only-winners"
        )
        # Files that are not there end it with 1, and wrong usage with 2.
        self.kbuild(words, status=1)
        self.kbuild(words, "--no-such-option", status=2)


if __name__ == "__main__":
    unittest.main()
