"""Does what a page of the manual tells its reader to do.

A block of code that begins with a comment such as `// blas.cu` is that file, or with `, at its end`
an addition to it. In a `console` block each `$` line is run, and must print the lines below it, where
`...` stands for any text. It must fail exactly if they say "error". Blocks of `sh` are not run.
"""

import os
import re
import sys
from pathlib import Path

from harness import CMAKE, FAKE_GPU, PROJECT
from projects import ProjectCase

BLOCK = re.compile(r"(<!-- needs a GPU -->\n)?```(\w+)\n(.*?)```", re.S)
FILE_NAME = re.compile(r"(?://|#) ([\w.]+\.\w+)(, at its end)?\n")


class ManualCase(ProjectCase):
    def follow(self, page, has_gpu):
        """Gives how many commands it has run."""
        programs = (self.prefix / "bin", Path(sys.executable).parent, Path(CMAKE).parent)
        self.env["PATH"] = os.pathsep.join([*map(str, programs), self.env["PATH"]])
        self.env["PKG_CONFIG_PATH"] = str(next(self.prefix.rglob("pkgconfig")))
        self.env.update({} if has_gpu else FAKE_GPU)
        count = 0
        for needs_gpu, language, text in BLOCK.findall((PROJECT / page).read_text()):
            if language == "console" and (has_gpu or not needs_gpu):
                for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
                    self.check(command, shown)
                    count += 1
            elif language not in ("console", "sh"):
                name, is_addition = FILE_NAME.match(text).groups()
                self.write(name, ((self.dir / name).read_text() if is_addition else "") + text)
        return count

    def check(self, command, shown):
        output = self.run_command("bash", "-c", command, status=None if "error" in shown else 0)
        lines = (".*".join(map(re.escape, line.split("..."))) for line in shown.splitlines())
        self.assertRegex(output, "(?m)" + "(?s:.*?)".join(f"^{line}$" for line in lines) + "()")
