"""The README and the tutorial work as they stand, as far as no GPU is needed."""

import unittest

from harness import NVCC
from manual import ManualCase


class Manual(ManualCase):
    def test_the_readme(self):
        self.assertGreaterEqual(self.follow("README.md", has_gpu=False), 5)

    def test_the_launchers_page(self):
        self.env["KBUILD_NVCC"] = str(NVCC)
        self.assertEqual(self.follow("docs/launcher.md", has_gpu=False), 5)

    def test_the_page_on_replaying(self):
        self.assertEqual(self.follow("docs/replay.md", has_gpu=False), 5)

    def test_the_tutorial(self):
        self.assertGreaterEqual(self.follow("docs/tutorial.md", has_gpu=False), 10)


if __name__ == "__main__":
    unittest.main()
