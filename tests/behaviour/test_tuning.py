"""`kbuild tune`, on the fake GPU. tests/fake_driver/tiles.cpp plays the kernel."""

import os
import unittest
from xml.etree import ElementTree

from harness import FAKE_GPU, KBUILD, NO_GPU, Case

TILES = {**FAKE_GPU, "LD_PRELOAD": os.environ["FAKE_DRIVER_DIR"] + "/libfake_tiles.so"}
SIZES = "n=256,4096,65536"


def source(tiles="1024, 16, 64, 256, 512", body="2 * x[0]", more=""):
    return f"""#include <kbuild/kernel.cuh>
template <int Tile> __global__ void scale(int n, const float* x, float* y) {{ y[Tile] = {body}; }}
KBUILD_FAMILY(scale, "(n, x[n], y[n]) block(Tile) grid(ceil_div(n, Tile)) {more}",
              "tune(Tile: {tiles})", scale<Tile>);
"""


class Tuning(Case):
    def make(self, *options, **parts):
        self.write("a.cu", source(**parts))
        return self.build("a.cu", *options, arch="sm_80,sm_90")

    def tune(self, *words, env=TILES, **options):
        return self.kbuild("tune", "out", *words, "-o", "a.tuning", env=env, **options)

    def rows(self):
        """Each variant's line after its code, by its tile."""
        lines = (line.split() for line in (self.dir / "a.tuning").read_text().splitlines())
        return {int(w[0][6:]): " ".join(w[2:]) for w in lines if w and w[0].startswith("scale_")}

    def tiles_in(self, pack):
        return sorted(int(name.rpartition("_")[2]) for name in self.kernels(pack))

    def test_two_commands_give_a_tuned_and_pruned_pack(self):
        self.make()
        output = self.tune(SIZES, "--pack", "a.kpack", "--only-winners")
        self.assertRegex(output, r"n=256 +scale_16 +32.00 +0% +2.12x +32.03x")
        self.assertRegex(output, r"n=65536 +scale_256 +512.0")
        self.assertEqual(self.rows()[64], "68.00~0% 128.0~0% 1088~0%")
        self.assertEqual(self.tiles_in("a.kpack"), [16, 64, 256, 1024])
        chart = ElementTree.parse(self.dir / "a.tuning.svg")
        self.assertLessEqual({"scale_16", "scale_256", "n"}, {e.text for e in chart.iter()})

        self.kbuild("pack", "out", "-o", "b.kpack", "--tuning", "a.tuning", "--only-winners")
        self.assertNotIn("note", self.make("--tuning=a.tuning", "--pack=c.kpack", "--only-winners"))
        self.assertEqual(len({(self.dir / f"{n}.kpack").read_bytes() for n in "abc"}), 1)
        (self.dir / "a.tuning").unlink()
        self.assertIn(
            "1.00x the fastest's time in the median, and at worst 1.00x", self.tune("n=300,50000")
        )

    def test_wrong_variants_are_rejected_by_name_and_the_run_goes_on(self):
        self.make(tiles="3, 16, 1, 2, 4, 5, 6, 64")
        output = self.tune("n=256,4096", "--timeout=2", "--pack=a.kpack", "--only-winners")
        for tile, reason in (
            (1, "y: 1 of 256 elements differ"),
            (2, "wrote past the end"),
            (3, "cannot synchronize"),
            (4, "did not finish within 2 s"),
            (5, "ended its process"),
        ):
            self.assertRegex(output, f"rejected scale_{tile} at n=256: .*{reason}")
        self.assertEqual(self.rows()[6], "1.000~0% 1.000~0%")
        self.assertEqual(self.tiles_in("a.kpack"), [6, 16])

    def test_tolerance_reference_and_scratch_decide_what_is_right(self):
        self.make(tiles="16, 6")
        self.assertIn("rejected scale_6", self.tune("n=64", "--rtol=0"))
        self.make(tiles="1, 16, 64")
        (self.dir / "a.tuning").unlink()
        self.assertIn(
            "most variants disagree with the default, scale_1", self.tune("n=64", status=1)
        )
        self.assertEqual(self.files("."), ["a.cu", "a.tuning.svg", "cache", "out", "tmp"])
        self.tune("n=64", "--reference", "out/p/a__scale_64.bin")
        self.assertEqual([t for t, row in self.rows().items() if "rejected" in row], [1])
        self.assertNotIn("rejected", self.tune("n=64", "--again", "--scratch=y"))
        self.assertIn("only NaN", self.tune("n=2", "x=nan,inf", "y=zeros", status=1))

    def test_a_variant_that_fails_at_an_awkward_size_is_rejected_with_the_clause_it_lacks(self):
        self.make(tiles="16, 8, 9, 10, 64, 32, 128")
        self.tune("n=1024,4096")
        for tile, condition in ((8, "n % 8 == 0"), (9, "n % 4 == 0"), (10, "n >= 3")):
            self.assertIn(f"requires({condition}) would exclude", self.rows()[tile])
        self.make(tiles="16, 8, 9", more="requires(n % 8 == 0)")
        self.assertNotIn("rejected", self.tune())

    def test_tuning_stops_where_an_awkward_size_cannot_be_judged(self):
        for tiles, message in (
            ("9", r"n=1023, and there no variant runs rightly[\s\S]*requires\(n % 4 == 0\)"),
            ("8, 16", r"the default, scale_8, skips elements of y[\s\S]*requires\(n % 8 == 0\)"),
        ):
            self.make(tiles=tiles)
            self.assertRegex(self.tune("n=1024,2048", status=1), message)
            self.assertFalse((self.dir / "a.tuning").exists())
        self.tune("n=1024", "--reference=out/p/a__scale_16.bin")
        self.assertIn("rejected", self.rows()[8])

    def test_masks_do_not_loosen_the_test_of_other_elements(self):
        self.make(tiles="13, 14")
        self.assertIn("rejected scale_14 at n=256: y: 64 of 256", self.tune("n=256"))

    def test_a_default_that_wavers_or_writes_nothing_checks_no_other(self):
        for tile, message in ((11, "differs from itself between runs"), (12, "writes nothing")):
            self.make(tiles=f"{tile}, 16")
            self.assertIn(message, self.tune("n=256", status=1))
            self.assertFalse((self.dir / "a.tuning").exists())

    def test_integers_that_a_kernel_reads_are_asked_for(self):
        text = source(tiles="16, 64", body="1")
        for element in ("const int*", "const uint2*", "const void*"):
            self.build(self.write("a.cu", text.replace("const float*", element)))
            self.assertIn("reads integers from x", self.tune("n=8", env=NO_GPU, status=1))
        self.build(self.write("a.cu", text.replace("const float*", "int*")))
        self.assertIn("reads integers from x", self.tune("n=8", status=1))
        self.tune("n=8", "x=random")
        self.tune("x=ones")
        self.assertIn("shape n=8 x=ones\n", (self.dir / "a.tuning").read_text())
        self.build(self.write("a.cu", text.replace("float* y", "int* y")))
        self.tune("n=8")

    def test_runs_at_once_lose_no_results(self):
        self.make(tiles="16, 64")
        command = (KBUILD, "tune", "out", "-o", "a.tuning")
        runs = [self.start(*command, f"n={n}", env=TILES) for n in range(100, 106)]
        self.assertEqual([(run.communicate(), run.returncode)[1] for run in runs], [0] * 6)
        self.assertEqual((self.dir / "a.tuning").read_text().count("shape n="), 6)

    def test_a_rejection_outlasts_a_new_name(self):
        self.make(tiles="16, 1")
        self.tune("n=64")
        self.write("b.cu", source(tiles="16, 1"))
        self.build("b.cu", "--tuning=a.tuning", out="same")
        self.assertTrue(self.kernels("same")["b::scale_1"]["variant"]["rejected"])
        self.write("b.cu", source(tiles="16, 1", body="x[1]"))
        output = self.build("b.cu", "--tuning=a.tuning", out="edited", status=1)
        self.assertIn("b::scale scale_1 may be that variant under a new name", output)
        self.build("b.cu", out="edited")
        self.kbuild("pack", "edited", "-o=a.kpack", "--tuning=a.tuning", status=1)
        self.build(self.write("c.cu", source(tiles="16, 64")), "--tuning=a.tuning", out="other")

    def test_only_what_is_new_is_measured(self):
        self.make(tiles="16, 64, 256")
        self.tune("n=256")
        path = self.dir / "a.tuning"
        path.write_text(path.read_text().replace("32.00~0%", "33.00~0%"))
        self.assertIn("nothing was measured", self.tune())
        self.assertIn("outdated for scale_32;", self.make("--tuning=a.tuning", tiles="16, 32, 64"))
        self.tune("n=4096")
        self.assertEqual(
            self.rows(), {16: "33.00~0% 272.0~0%", 32: "40.00~0% 160.0~0%", 64: "68.00~0% 128.0~0%"}
        )
        self.assertIn("and 2 more", self.make("--tuning=a.tuning", tiles="16, 32, 64", body="x[1]"))
        self.tune()
        self.assertEqual(self.rows()[16], "32.00~0% 272.0~0%")
        self.tune("--device=2")
        self.assertIn("gpu 80 warm", path.read_text())
        self.assertEqual(path.read_text().count("shape n=4096"), 2)

    def test_a_cold_cache_counts_and_emptying_it_does_not(self):
        self.make(tiles="16")
        self.tune("n=256")
        self.tune("--cold")
        self.assertEqual(self.rows(), {16: "1032~0%"})

    def test_pruning_keeps_a_variant_for_every_call(self):
        self.make(tiles="64, 16, 128", more="requires(n % Tile == 0)")
        self.tune("n=48,256", "--pack=a.kpack", "--only-winners")
        self.assertEqual(self.rows()[128], "- 130.0~0%")
        self.assertEqual(self.tiles_in("a.kpack"), [16, 64, 128])

    def test_recorded_calls_give_the_shapes(self):
        self.make()
        self.write("calls", "".join(f"p::a::scale n={n}\n" for n in (1000, 1001, 1100, 5000)))
        self.tune("--calls", "calls")
        shapes = [
            line
            for line in (self.dir / "a.tuning").read_text().splitlines()
            if line.startswith("shape")
        ]
        self.assertEqual(shapes, ["shape n=1000", "shape n=5000"])

    def test_the_file_may_be_saved_by_any_editor_and_a_fault_names_its_line(self):
        self.make()
        self.tune(SIZES)
        text = (self.dir / "a.tuning").read_text()
        self.make("--tuning=a.tuning")
        self.write("b.tuning", "\ufeff" + text.replace("\n", " \r\n").rstrip())
        self.build("a.cu", "--tuning=b.tuning", arch="sm_80,sm_90", out="other")
        self.assert_same_tree("out", "other")
        for bad, message in (
            (text.encode("utf-16"), "save it as UTF-8"),
            (text.replace("32.00~0%", "32,00"), "a.tuning:10: '32,00' is not a time"),
            (text.replace("shape n=256", "<<<<<<< ours"), "a.tuning:6: it has a merge conflict"),
            (text.replace("tuning 2", "tuning 3"), "a newer kbuild"),
            ("my notes", "not a file that 'kbuild tune' wrote"),
        ):
            path = self.write("a.tuning", bad)
            before = path.read_bytes()
            self.assertIn(message, self.make_fails())
            self.assertIn(message, self.tune(SIZES, status=1))
            self.assertEqual(path.read_bytes(), before)

    def make_fails(self):
        return self.build("a.cu", "--tuning=a.tuning", status=1)

    def test_a_file_that_was_cut_short_is_refused(self):
        self.make(tiles="16, 64, 1")
        self.tune("n=256")
        text = (self.dir / "a.tuning").read_text()
        for size in (i for i in range(1, len(text) - 1) if "\n" in text[i - 1 : i + 2]):
            self.write("cut.tuning", text[:size])
            output = self.kbuild("pack", "out", "-o=a.kpack", "--tuning=cut.tuning", status=1)
            self.assertRegex(output, r"cut.tuning:\d+: ")

    def test_wrong_requests_are_refused_before_a_gpu_is_needed(self):
        self.make()
        for words, status, message in (
            (["scael", "n=1"], 2, "there is p::a::scale"),
            (["m=1"], 2, "no parameter 'm'"),
            (["n=1k"], 2, "n takes whole numbers"),
            ([], 1, "(n): it is missing"),
            (["n=8", "x=ones:4"], 1, "needs n = 8"),
            (["n=8"], 1, "GPU"),
        ):
            self.assertIn(message, self.tune(*words, env=NO_GPU, status=status))
        self.assertIn("does not exist; make it with 'kbuild tune'", self.make_fails())


if __name__ == "__main__":
    unittest.main()
