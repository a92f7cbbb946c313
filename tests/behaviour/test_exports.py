"""Kernels on their way to other tools, and to users."""

import unittest

from harness import FAKE_GPU, NVCC, Case, kernel


class Extract(Case):
    def setUp(self):
        super().setUp()
        self.build(self.write("a.cu", kernel()), arch="80,90")

    def extract(self, *arguments, **options):
        return self.kbuild("extract", "out/p/a__k.bin", *arguments, **options)

    def test_ptx_assembles_to_the_cubin(self):
        self.assertIn("symbol is _Z1kPi", self.extract("-o", "k.ptx", "--arch=90"))
        self.extract("-o", "k.cubin", "--arch=sm_90")
        self.run_command(NVCC.parent / "ptxas", "-arch=sm_90", "k.ptx", "-o", "again.cubin")
        cubin = (self.dir / "k.cubin").read_bytes()
        self.assertTrue((self.dir / "out/p/a__k.bin").read_bytes().startswith(cubin))
        self.assertIn(b".text._Z1kPi", (self.dir / "again.cubin").read_bytes())

    def test_a_fatbin_holds_every_image_also_from_a_pack(self):
        self.extract("-o", "k.fatbin")
        self.kbuild("pack", "out", "-o", "p.kpack", "--compress")
        self.kbuild("extract", "p::a::k", "--from=p.kpack", "-o", "packed.fatbin")
        fatbin = (self.dir / "k.fatbin").read_bytes()
        self.assertEqual(fatbin, (self.dir / "packed.fatbin").read_bytes())
        for arch in ("80", "90"):
            self.extract("-o", "k.cubin", "--arch", arch)
            self.assertIn((self.dir / "k.cubin").read_bytes(), fatbin)

    def test_a_wrong_request_says_what_there_is(self):
        self.assertIn("sm_90, sm_80; choose one", self.extract("-o", "k.cubin", status=2))
        self.assertIn("no such image", self.extract("-o", "k.cubin", "--arch=75", status=1))
        self.assertIn("ends in .fatbin", self.extract("-o", "k.txt", status=2))
        self.write("mine.ptx", "// written by hand")
        self.assertIn("is in the way", self.extract("-o", "mine.ptx", "--arch=90", status=1))


class Compression(Case):
    def test_a_compressed_pack_is_smaller_and_holds_the_same(self):
        self.build(self.write("a.cu", "".join(kernel(f"k{i}", i) for i in range(40))))
        self.kbuild("pack", "out", "-o", "plain/p.kpack")
        self.build("a.cu", "--pack=small/p.kpack", "--compress")
        plain, small = (self.dir / name / "p.kpack" for name in ("plain", "small"))
        self.assertLess(small.stat().st_size, plain.stat().st_size / 4)
        listings = [self.kbuild("inspect", "p.kpack", cwd=name) for name in ("plain", "small")]
        self.assertEqual(*listings)

        # Damage to one member leaves the others alone.
        small.write_bytes(small.read_bytes()[:-1] + bytes([small.read_bytes()[-1] ^ 1]))
        env = {**FAKE_GPU, "KBUILD_PATH": str(small)}
        call = ("zeros:1", "--grid=1", "--block=1")
        self.kbuild("run", "p::a::k0", *call, env=env)
        self.assertIn("was damaged", self.kbuild("run", "p::a::k9", *call, env=env, status=1))


if __name__ == "__main__":
    unittest.main()
