"""Sliced and whole builds of random, valid C++ give the same kernels and the same PTX.

SEEDS=FIRST:END picks other sources. `random_sources.random_source(seed)` gives one's text.
"""

import os
import re
import shutil
import unittest
from collections import Counter

from harness import KBUILD, STRESS, Case
from random_sources import random_source

SOURCES_AT_ONCE = 40


class RandomSources(Case):
    def code(self, folder, seed):
        """By file. Declarations may come in any order, and an artifact's metadata follows a NUL."""
        return {
            path.name: sorted(re.split(rb"\n(?=\.)", path.read_bytes().partition(b"\0")[0].strip()))
            for path in (self.dir / folder / "p").glob(f"s{seed}[_.]*")
        }

    def compare(self, seeds, tally):
        for folder in ("src", "out", "whole"):
            shutil.rmtree(self.dir / folder, ignore_errors=True)
        for seed in seeds:
            self.write(f"src/s{seed}.cu", random_source(seed))
        flags = ("--no-cache", "--", "-std=c++20", "--expt-relaxed-constexpr", "-w")
        self.build("src", "--whole", *flags, out="whole", arch="compute_90")
        command = ("build", "src", "-o=out", "-p=p", "--arch=compute_90", "--explain", *flags)
        output = self.start(KBUILD, *command).communicate()[0]
        for way in ("compiled whole", "one slice"):
            tally[way] += output.count(way)
        for seed in seeds:
            whole = self.code("whole", seed)
            tally["kernels"] += len(whole)
            with self.subTest(seed=seed):
                self.assertGreaterEqual(len(whole), 3)
                self.assertEqual(self.code("out", seed), whole)

    def test_slices_mean_what_the_whole_source_means(self):
        first, end = map(int, os.environ.get("SEEDS", "0:2000" if STRESS else "0:40").split(":"))
        tally = Counter(sources=end - first)
        for start in range(first, end, SOURCES_AT_ONCE):
            self.compare(range(start, min(start + SOURCES_AT_ONCE, end)), tally)
        print(dict(tally))
        # A source that is compiled whole proves nothing.
        self.assertLess(tally["compiled whole"], 0.05 * tally["sources"])
        self.assertLess(tally["one slice"], 0.4 * tally["sources"])


if __name__ == "__main__":
    unittest.main()
