"""For tests that configure and build projects against an installed kbuild."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import CMAKE, KBUILD, PROJECT, Case

BUILD_DIR = Path(os.environ["BUILD_DIR"])


class ProjectCase(Case):
    generator = "Ninja"

    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp(prefix="kbuild-test-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        install = [CMAKE, "--install", BUILD_DIR, "--prefix", folder / "first"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        cls.prefix = (folder / "first").rename(folder / "moved")

    def configure(self, source, *options, prefix=None, **more):
        if not (self.prefix / "bin/kbuild").exists():
            options = (*options, f"-DKBUILD_EXECUTABLE={KBUILD}")
        return self.run_command(
            CMAKE,
            "-S",
            source,
            "-Bbuild",
            "-G",
            self.generator,
            f"-DCMAKE_PREFIX_PATH={prefix or self.prefix}",
            *options,
            **more,
        )

    def make(self, *options, **more):
        return self.run_command(CMAKE, "--build", "build", "-j2", *options, **more)

    def build_example(self, name, *options, **more):
        self.configure(PROJECT / "examples" / name, *options, **more)
        self.make()

    def install_saxpy_and_move_it(self):
        """Leaves only the installed program, whose path it gives."""
        self.build_example("saxpy")
        self.run_command(CMAKE, "--install", "build", "--prefix", "first")
        shutil.rmtree(self.dir / "build")
        return (self.dir / "first").rename(self.dir / "else where") / "bin/saxpy"

    def build_alone(self, example, program, *options):
        """Leaves only one file of an example's build."""
        self.build_example(example, *options)
        shutil.copy(self.dir / "build" / program, self.dir)
        shutil.rmtree(self.dir / "build")
