"""The CMake rule and the Python package need only KBUILD_REMOTE."""

import shutil
import sys
import unittest

from projects import ProjectCase
from remotes import RemoteCase, Server


class WithOnlyTheVariable(RemoteCase, ProjectCase):
    def setUp(self):
        super().setUp()
        self.env["KBUILD_REMOTE"] = Server(self, has_workers=False).url

    def test_the_installed_rule_shares_its_work(self):
        self.write(
            "src/CMakeLists.txt",
            """cmake_minimum_required(VERSION 3.25)
project(app CXX)
find_package(kbuild REQUIRED)
add_device_kernels(p SOURCES a.cu ARCHITECTURES 90-real)
""",
        )
        for summary in ("0 sources and 0 steps found, 0 run, 2 stored", "1 source and 0 steps"):
            self.configure("src")
            self.assertIn(summary, self.make())
            for folder in ("cache", "build"):
                shutil.rmtree(self.dir / folder)

    def test_python_shares_its_work(self):
        build = "kbuild.build('src/a.cu', arch='sm_90', options=['--trace=trace.json'])"
        for found in (0, 1):
            self.run_command(sys.executable, "-c", f"import kbuild; {build}.a.second")
            self.assertEqual(len(self.spans("remote-source-hit")), found)
            shutil.rmtree(self.dir / "cache")


if __name__ == "__main__":
    unittest.main()
